"""Runs attention on meta tensors as a real device does, which never saves the whole softmax."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch

from fxdraw.capture.isolation.patches import patched
from fxdraw.capture.isolation.threads import ModelThreads
from fxdraw.capture.torch_private import FLASH_TAKES_GROUPED_HEADS

aten = torch.ops.aten


@contextlib.contextmanager
def attention_fused(threads: ModelThreads, note_use: Callable[[], None]) -> Iterator[None]:
    """Give the op a kernel for meta tensors, so that torch's own layers use it too."""

    def attend(query: Any, key: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
        if not threads.is_inside or query.dim() != 4 or query.is_nested:
            op = aten.scaled_dot_product_attention.default
            return op.decompose(query, key, value, *args, **kwargs)
        note_use()
        return _fused(query, key, value, *args, **kwargs)

    library = torch.library.Library("aten", "IMPL")
    try:
        library.impl("scaled_dot_product_attention", attend, "AutogradMeta")
        yield
    finally:
        library._destroy()


def flex_attention_on_meta() -> contextlib.AbstractContextManager[None]:
    """Let `flex_attention` take meta tensors, which only its check of devices refuses."""
    module = sys.modules.get("torch.nn.attention.flex_attention")
    check = getattr(module, "_validate_device", None)
    if check is None:
        return contextlib.nullcontext()

    def check_if_real(query: torch.Tensor, *others: torch.Tensor) -> None:
        if not query.is_meta:
            check(query, *others)

    return patched(module, "_validate_device", check_if_real)


def _fused(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    mask = attn_mask
    if mask is not None and mask.dtype is torch.bool:
        mask = torch.empty_like(mask, dtype=query.dtype)
    is_flash = query.shape[-1] == value.shape[-1] and not (mask is not None and mask.requires_grad)
    if enable_gqa and not (is_flash and FLASH_TAKES_GROUPED_HEADS):
        key, value = (t.repeat_interleave(query.shape[1] // t.shape[1], 1) for t in (key, value))
    if is_flash:
        flash = aten._scaled_dot_product_flash_attention_for_cpu
        return flash(query, key, value, dropout_p, is_causal, attn_mask=mask, scale=scale)[0]
    # Only this kernel takes values of another width, and gives a bias its gradient.
    bias = None if mask is None else mask.expand(*query.shape[:-1], key.shape[-2])
    efficient = aten._scaled_dot_product_efficient_attention
    return efficient(query, key, value, bias, True, dropout_p, is_causal, scale=scale)[0]
