"""Watching torch.compile."""
