"""Running a model node by node, and keeping summaries of what each did.

`running` gets something that can run: a `recorded_run`, or a `graph_run`. `inspection` looks
at one run with the probes `ranges`, `flops` (from `formulas`) and `allocations`. `timing` and
`comparison` have runs of their own.
"""
