"""Positions boxes, frames and edges. `solve.solve` runs the steps.

1. rows: the row of each node, and of each cluster's title and foot.
2. levels: each cluster's items, which are what takes room in its rows.
3. strands: the runs of items that stand in one straight line.
4. ordering, sifting: the order of the strands from left to right.
5. placement: their x.
6. ports: where edges meet nodes.
7. heights: the y of each row, and of the channel below it in which edges move sideways.

Steps 3 to 5 run for each cluster, inner ones first. Sizes matter only from step 5 on, so all fonts
give the same arrangement. x runs across the flow, and y along it.

dot adds a virtual node for each row that an edge crosses, and its time grows much faster than their
number. Here an edge's vertical part is one item, a trunk, so a long edge costs no more.

Only figures use `packing`, `panel`, `tracks`, `side_entries`, `scales` and `square_routes`.

viewer/page/layout/ mirrors these steps in JavaScript. Change both:
tests/layout/test_viewer_parity.py compares them.
"""
