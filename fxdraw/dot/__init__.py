"""From graph data to pydot objects."""
