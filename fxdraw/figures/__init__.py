"""Draws `detail="figure"` from the folded BoxTree: an overview, and a panel per kind of block.

1. omissions: the ops that a figure leaves out.
2. sketches, wires, port_names: each block's sketch, of parts (boxes) and wires (edges).
   `formulas` and `merging` join parts, and `copies` says which copies of a repeat a wire meets.
3. panels: which blocks share a panel. `hierarchy` runs steps 2 and 3 together, since a block's
   sketch needs the panels of its children.
4. overview, stages, scales, conditioning: what is open, what has a frame, a row or a tag.
5. layers, labels, wire_labels, class_names, sharing, caption: the words.
6. fitting: which panels fit the page, in which of their `forms` and which `arrangement`.
   `panel_size` estimates each, and `overflow` cuts a tall overview.
7. panel_picture, compose: the Picture.

A U is a panel with a row for each resolution, such as a U-Net's overview.
"""
