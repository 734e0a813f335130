"""From a Program to a Picture: what to show, what to tuck away, and in which words."""
