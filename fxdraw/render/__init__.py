"""Turns DOT into bytes, always in a child process. `engines.render` is the way in.

It picks the `bundled` or an `installed` Graphviz. The bundled one runs `worker`, which alone
imports `cgraph`, `bitmaps` and `positions/`.
"""
