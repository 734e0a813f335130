"""From FX graphs, modules and tensors to graph data."""
