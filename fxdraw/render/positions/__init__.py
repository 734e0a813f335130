"""Runs our layout on a graph that Graphviz parsed: `bridge` reads, measures and writes it."""
