"""Running a model node by node, and keeping summaries of what each node did.

`measure_model` turns a `request` into a `recorded_run` or a `graph_run`. Either hands each node
that is about to run, a *visit*, to a visitor: `timing`, `comparison` or `inspection`. The last
passes it to *probes*, each of which measures one thing: `ranges`, `flops`, `allocations` and, in
a training step, `gradients` and `step_allocations`.
"""
