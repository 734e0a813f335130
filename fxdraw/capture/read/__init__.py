"""Reading FX graphs, modules and tensors into graph data.

`program.py` reads whole graphs, through `reader.py` for each node. `shape_propagation.py` runs a
graph in `interpreter.py` to find its shapes. Each other file reads what it is named after.
"""
