"""Says why a text gave no graph, where its first lines show what it is instead."""

from __future__ import annotations

import re

from fxdraw.readers.text.log_events import ParsedLog

_CAUSES = {
    r"\x00|\ufffd{3}": "It is not text.",
    r"(?i)<!doctype html|<html": "It is a web page. Give the log that it was made from.",
    r"graph\(%|= (aten|prim)::": "It is TorchScript's or ONNX's graph, and not FX's.",
    r"(?m)^\s*digraph\b": "It is DOT text, which `fxdraw draw FILE.dot` renders.",
    r"(?m)^\s*\(\w+\): \w+\(": (
        "It is a printed module, which lists layers and no edges. Give the model to fxdraw.draw."
    ),
    r"\\n +(def forward|%\w+ : )": "Its line ends read \\n. Give the string, not its repr.",
    r"(?m)^[VDIWE]\d{4} [\d:.]+ ": (
        "It is a log of torch's without graphs. Add graph_code to TORCH_LOGS, or set TORCH_TRACE."
    ),
}
_WHAT_IS_READ = (
    "fxdraw reads its own .json, a .pt2, and what torch prints: gm.graph, gm.code, "
    "print_readable(), print_tabular(), an ExportedProgram, TORCH_TRACE, and TORCH_LOGS."
)


def why_no_graph(log: ParsedLog) -> str:
    if log.is_a_trace:
        return "It holds no graph: it is a TORCH_TRACE that ends before the first."
    opening = "\n".join(log.opening)
    causes = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, opening))
    return f"It holds no graph. {next(causes, _WHAT_IS_READ)}"
