"""Which modules a recorded run draws as one node."""

from __future__ import annotations

import torch
from torch import nn

from fxdraw.capture.offloading import has_device_hook

_LAYER_PACKAGES = ("torch.nn", "torch.ao.nn", "torch.ao.quantization", "torchao.quantization.pt2e")
_CONTAINERS = (nn.Sequential, nn.DataParallel)
#: These are architectures rather than layers, and a reader wants to see what is in them.
_TRANSFORMERS = (
    nn.Transformer,
    nn.TransformerEncoder,
    nn.TransformerDecoder,
    nn.TransformerEncoderLayer,
    nn.TransformerDecoderLayer,
)


def is_layer(module: nn.Module) -> bool:
    """Return whether a module is torch's own, with nothing of the user's inside."""
    if not type(module).__module__.startswith(_LAYER_PACKAGES):
        return False
    if isinstance(module, _CONTAINERS) and not type(module).__module__.startswith("torch.ao."):
        return False
    return not isinstance(module, _TRANSFORMERS) and all(
        type(each).__module__.startswith(_LAYER_PACKAGES)
        and ("forward" not in vars(each) or has_device_hook(each))
        and (each is module or not (each._forward_hooks or each._forward_pre_hooks))
        for each in (module.modules() if module._modules else [module])
    )


def has_hooks(module: nn.Module) -> bool:
    own, everyones = module._forward_hooks or module._forward_pre_hooks, nn.modules.module
    return bool(own or everyones._global_forward_hooks or everyones._global_forward_pre_hooks)


def held_tensors(layer: nn.Module) -> list[torch.Tensor]:
    """List a layer's weights, and the plain attributes that stand in their place."""
    return [
        value
        for each in (layer.modules() if layer._modules else [layer])
        for value in (*each._parameters.values(), *each._buffers.values(), *vars(each).values())
        if value is not None and issubclass(type(value), torch.Tensor)
    ]
