"""The reasons for which a picture hides a node, and the caption that counts them."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Iterable


class Hidden(str, enum.Enum):
    """A reason. Its value and `plural` are what the caption calls one or several such things."""

    plural: str

    def __new__(cls, singular: str, plural: str = "") -> Hidden:
        member = str.__new__(cls, singular)
        member._value_, member.plural = singular, plural or f"{singular}s"
        return member

    ASSERTION = "runtime assertion"
    BOOKKEEPING = "step of vmap's bookkeeping", "steps of vmap's bookkeeping"
    SIZE = "size computation"
    NO_OP = "cast or slice without effect", "casts or slices without effect"
    NO_DROPOUT = "dropout or identity without effect", "dropouts or identities without effect"
    EMPTY_JOIN = "empty tensor or cat without effect", "empty tensors and cats without effect"
    UNPACKING = "tuple unpacking"
    WEIGHT_PART = "read of a weight's inner tensor", "reads of weights' inner tensors"
    WIRING = (
        "node that only leads into or out of a nested graph",
        "nodes that only lead into or out of nested graphs",
    )
    WEIGHT = "weight"
    UNUSED_WEIGHT = "unused weight"
    BATCH_COUNTER = "batch counter"
    OUTPUT = "output"
    BACKWARD_PASS = "node of the backward pass", "nodes of the backward pass"
    RECOMPUTED = "recomputed node"
    SAVED_VALUE = "backward op on saved values alone", "backward ops on saved values alone"
    BY_OPTION = "node hidden on request", "nodes hidden on request"
    OUTSIDE_FOCUS = "node outside the focus", "nodes outside the focus"
    FAR_AWAY = "node further away", "nodes further away"
    # The nodes of the last three are in some box, which does not show them.
    IN_CLOSED_BOX = "node in a closed box", "nodes in closed boxes"
    IN_FOLDED_COPY = "node in a folded copy", "nodes in folded copies"
    QUANTIZATION = "folded quantize or dequantize node", "folded quantize and dequantize nodes"


def hidden_sentence(reasons: Iterable[Hidden], edges: Iterable[str] = ()) -> str:
    """Count the reasons, as in "Not shown: 3 weights, 1 output.". Return "" for none."""
    counts = sorted(Counter(reasons).items(), key=lambda pair: (-pair[1], _ORDER[pair[0]]))
    parts = [f"{count:,} {why.plural if count > 1 else why.value}" for why, count in counts]
    parts += edges
    return f"Not shown: {', '.join(parts)}." if parts else ""


_ORDER = {reason: index for index, reason in enumerate(Hidden)}
