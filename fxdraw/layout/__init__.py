"""Positions for boxes, frames and edges. `solve.solve` runs the steps.

| Step | Module | Decides |
|---|---|---|
| 1 | rows | The row of each node, and of each cluster's title and foot |
| 2 | levels | What lies directly in each cluster, with the edges cut at its border |
| 3 | strands | Which of those things stand in one straight line |
| 4 | ordering, sifting | The order of the strands from left to right |
| 5 | placement | Their x |
| 6 | ports | Where edges meet nodes |
| 7 | heights | The y of each row |

Steps 3 to 5 run for each cluster, inner ones first. Sizes matter only from step 5 on, so all fonts
give the same arrangement. All of it thinks top to bottom: x runs across the flow, and y along it.

dot adds a virtual node for each row that an edge crosses, and its time grows much faster than their
number. Here an edge is one straight trunk, so a long one costs the same as a short one.

The viewer has the same algorithm in export/viewer/layout/, file for file. Change both:
tests/layout/test_viewer_parity.py compares them.
"""
