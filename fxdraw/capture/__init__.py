"""From models and FX graphs to plain graph data.

`entry_point` picks one of the `methods`: a recorded `run`, or one of the `tracers`. Each calls a
copy of the model, from `isolation`. `read` converts FX graphs, and `compile` watches torch.compile.
"""
