"""Turns what the runs of a model measured into its profile.

`measurements` holds the data. `counterparts` finds the reference's node that each node should
equal, `divergence` and `faults` the node to blame. `report` has the words,
with `gradients`, `budget`, `table` and `wording`.
"""
