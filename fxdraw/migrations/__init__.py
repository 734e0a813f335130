"""Reading what earlier releases stored.

Pickles fix a few things elsewhere: the names of the modules at the top and of `graph/model.py`,
`graph/values.py`, `views/options.py` and `views/picture.py`, the order of a node's fields, and the
arguments of `Drawing` and `Diff`.
"""
