"""Compares a model with a reference by running both. `compare` takes these steps:

1. `tracing` runs each `side` alone, and keeps a few numbers of each result, from `summaries`.
2. `rounding` runs the reference with noise, to learn how far rounding may move each result.
3. `similar` proposes pairs by their summaries, and `analysis/comparison` by the graphs.
4. `side_by_side` runs both at once, in `lockstep`, and compares those pairs with `differences`.
5. `outputs` compares what the two return, which for a compiled model is what `compiled` gives.
"""
