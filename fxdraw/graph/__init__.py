"""Graphs as plain data: snapshots that hold no tensor, module or FX node.

`model`, `values` and `history` define the data, `json_io` saves it, and `ops` says what is known of
each op. `steps` puts nested graphs in running order: a use is one run of a graph, and a step is one
node in one use. `effects`, `regions` and `aliasing` find views and writes.
"""
