"""Between Graphviz and the layout: sizes from a parsed graph, and positions back into it."""
