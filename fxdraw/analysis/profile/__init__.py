"""Turns what the runs of a model measured into its profile.

`measurements` holds the data, and `faults` finds the first NaN. `report` has the words, with
`verdict` for a comparison, and with `gradients`, `budget`, `table` and `wording`.
"""
