"""Running a graph node by node, and keeping summaries of what each did."""
