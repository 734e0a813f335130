"""Analyses of graphs and of their measurements.

`diff/` compares two programs, `profile/` reports on a measured run, `compiled/` explains a run of
torch.compile, and `disclosure/` limits the source code in a file. `nesting`, `module_calls` and
`module_tree` find the modules around nodes. `memory`, `liveness` and `metrics` give numbers.
"""
