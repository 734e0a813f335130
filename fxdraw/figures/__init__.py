"""Draws `detail="figure"` from the folded BoxTree: an overview, and a panel per kind of block.

1. omissions: the ops that a figure leaves out.
2. sketches, wires, port_names, merging: each block's sketch, of parts (boxes) and wires (edges).
3. panels: which blocks share a panel. `hierarchy` runs steps 2 and 3 together, since a block's
   sketch needs the panels of its children.
4. layers, labels: what each box says.
5. page, overflow: which panels fit, and their columns.
6. panel_picture, compose: the Picture.
"""
