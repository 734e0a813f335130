"""Which sizes of invented inputs get a name: `batch`, `seq`, and a decoder's `target`."""

from __future__ import annotations

from collections.abc import Mapping

from torch import Tensor

from fxdraw.hub.text import TOKENS


def size_names(tensors: Mapping[str, Tensor]) -> dict[str, dict[int, str]]:
    """Return `dynamic_shapes` for inputs by their paths."""
    # With a grid, the patches of all pictures lie along the first axis.
    has_a_batch = not any("grid" in path for path in tensors)
    # With placeholders among them, the tokens cannot be cut or repeated.
    is_plain_text = "input_ids" in tensors and tensors["input_ids"].shape[1:] == (TOKENS,)
    names: dict[str, dict[int, str]] = {}
    for path, tensor in tensors.items():
        axes = {0: "batch"} if has_a_batch and tensor.shape[:1] == (1,) else {}
        if tensor.shape[1:2] == (TOKENS,) and not tensor.is_floating_point():
            if path.startswith("decoder_"):
                axes[1] = "target"
            elif is_plain_text:
                axes[1] = "seq"
        if axes:
            names[path] = axes
    return names
