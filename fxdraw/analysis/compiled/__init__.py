"""Turns what torch.compile did, live or from a log, into a History.

`collector` gathers the graphs, `stages` and `kernels` annotate them, `history` names them,
`overview` joins them into one program, and `report` says it in words. A stage is the forward or the
backward graph. `kernels` builds on `kernel_sources`, `wrapper_code` and `kernel_inference`.
"""
