"""Turns what torch.compile did, live or from a log, into a History.

`collector` gathers the graphs, `stages` and `kernels` annotate them, `history` names them, and
`overview` joins them into one program. A stage is the forward or the backward graph.
"""
