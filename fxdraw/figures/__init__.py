"""`detail="figure"`: an overview, and a panel for each kind of block. It reads the folded BoxTree.

| Step | Module | Gives |
|---|---|---|
| 1 | omissions | The ops that a figure leaves out |
| 2 | sketches, wires, merging | Each block's parts and wires, with chains and runs as one |
| 3 | panels | Which blocks share a panel, and which parts only some of them have |
| 4 | layers, labels | What each box says |
| 5 | page, continuing | The panels that fit, and their columns |
| 6 | panel_picture, compose | The Picture |

`outline.py` runs steps 2 and 3 together, since a block's sketch needs the panels of its children.
"""
