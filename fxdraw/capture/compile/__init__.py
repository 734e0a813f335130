"""Watching torch.compile: `hooks` wraps it, and `listener` keeps a `snapshot` of each graph."""
