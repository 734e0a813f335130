"""The colours that torch's drawer gives to nodes, so that its users recognise them."""

from __future__ import annotations

import hashlib

from fxdraw.graph.model import Node
from fxdraw.graph.ops import op_name

WEIGHT_COLOR = "Salmon"

_BY_OP_CODE = {
    "call_module": "LemonChiffon1",
    "get_attr": "LightGrey",
    "output": "PowderBlue",
    "placeholder": '"AliceBlue"',  # quoted in torch too, and callers compare the strings
}
_BY_TARGET = (
    "CadetBlue1 Coral DarkOliveGreen1 DarkSeaGreen1 GhostWhite Khaki1 LavenderBlush1 LightSkyBlue "
    "MistyRose1 MistyRose2 PaleTurquoise2 PeachPuff1 Salmon Thistle1 Thistle3 Wheat1"
).split()


def op_color(op: str, target: str) -> str:
    if op in _BY_OP_CODE:
        return _BY_OP_CODE[op]
    digest = hashlib.md5(target.encode(errors="backslashreplace"), usedforsecurity=False).digest()
    return _BY_TARGET[int.from_bytes(digest[:4], "big") % len(_BY_TARGET)]


def op_label(node: Node) -> str:
    """Name what a node's colour depends on."""
    return node.op if node.op in _BY_OP_CODE else op_name(node)
