"""Graphs and logs as torch prints them. Text is parsed, and never evaluated. The steps, in order:

1. `lines` decodes a file, and `prefixes` takes off what loggers and launchers put before each line.
2. `log` sorts the lines by process and message.
3. `scanner` finds the graphs and messages among the lines of one process.
4. `code` and `listing` read the two forms of a graph, into a `draft`.
5. `assembly` hands all that was found to a collector, as a live recording does.
"""
