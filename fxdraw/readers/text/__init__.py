"""Reading graphs and logs as torch prints them. Text is parsed, never evaluated. The steps:

1. `log` sorts the lines of a file, or of `folders`, by process, and strips their `prefixes`.
2. `scanner` finds the graphs and `messages` among the lines of one process.
3. `code`, `listing` and `tabular` read the three forms of a graph into a `graph_builder`.
4. `log_events` hands all that was found to a collector.
"""
