"""What torch.compile did: from the graphs of its stages to a history, live or from a log."""
