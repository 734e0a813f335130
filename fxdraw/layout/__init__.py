"""Layout of large graphs: dot arranges bands of rows, and long edges run in lanes beside them.

dot adds a virtual node for each row that an edge crosses, and its time grows much faster than
their number. Here a long edge costs the same as a short one, and dot sees only small problems.

All modules but `bridge` and `measure` think top to bottom: x runs across the flow and y along it.
"""
