"""From what the runs of a model measured to what its profile says."""
