"""Results that follow from graphs and their measurements: diffs, faults and metrics."""
