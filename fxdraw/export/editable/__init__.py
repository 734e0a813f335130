"""Files that another program can edit, with native boxes and attached arrows.

`geometry` reads the finished picture from Graphviz, so that all three have the SVG's layout.
`drawio`, `tikz` and `slides` each write one format.
"""
