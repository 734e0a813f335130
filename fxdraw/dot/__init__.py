"""Builds pydot graphs: `picture_graph`, `figure_graph` and `drawer_graph` make one kind each.

They share `builder`, `escape`, `html_labels` and `records`. The result is a `dot_graph.DotGraph`.
"""
