"""What changed between two programs. The steps, in order:

0. `wrappers` gives the first side's modules the paths that they have on the second.
1. `flatten` dissolves partitions and other plain calls into the graph around them.
2. `normalization` spells alike what two tracers only spell differently.
3. `matching` gives each node its match: the same node on the other side.
4. `compare` lists what differs, with `fields`, `sizes` and `order`.
5. `rewrites` groups the nodes that came and went in one place.
6. `modules`, `summary` and `expressions` say it in text, and `merge` makes one program to draw.
"""
