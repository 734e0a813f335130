"""Judges where a model leaves its reference, from what `measure/comparison` saw of both runs.

`traces` holds the data. `counterparts` proposes pairs from the two graphs, and `rounds` orders the
pairs so that little is held at a time. `choice` keeps one pair for each result, `blame` finds the
first result that is wrong, and `divergence` puts that and the numbers in terms of nodes.
"""
