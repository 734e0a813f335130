"""From files to graph data, without torch and without running anything in them."""
