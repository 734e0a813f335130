"""All that fxdraw takes from torch's private parts, and all that differs between its versions.

tests/capture/test_torch_private.py names whatever a new torch lacks, and keeps such imports out of
the other modules.
"""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

import torch
from torch._C import (
    DisableTorchFunction,
    DispatchKey,
    StorageBase,
    TensorBase,
    _are_functorch_transforms_active as are_functorch_transforms_active,
    _AutoDispatchBelowAutograd as AutoDispatchBelowAutograd,
    _autograd as autograd_engine,
    _current_autograd_node as current_autograd_node,
    _DisableTorchDispatch as DisableTorchDispatch,
    _EnableTorchFunction as EnableTorchFunction,
    _get_dispatch_stack_at as dispatch_mode_at,
    _get_privateuse1_backend_name as custom_backend_name,
    _has_storage as has_storage,
    _is_any_autocast_enabled as is_any_autocast_enabled,
    _is_fwd_grad_enabled as is_forward_grad_enabled,
    _len_torch_dispatch_stack as dispatch_mode_count,
    _len_torch_function_stack as function_mode_count,
    _pop_torch_dispatch_stack as pop_dispatch_stack,
    _push_on_torch_dispatch_stack as push_dispatch_stack,
    _set_grad_enabled as set_grad_mode,
    _swap_tensor_impl as swap_tensor_impl,
    _to_dlpack as unwatched_to_dlpack,
)
from torch._C._functorch import get_unwrapped, is_functorch_wrapped_tensor
from torch._ops import (
    HigherOrderOperator,
    OperatorBase,
    OpOverload,
    OpOverloadPacket,
    _higher_order_ops as higher_order_ops,
    _len_torch_dispatch_stack_pre_dispatch as pre_dispatch_mode_count,
)
from torch._subclasses.fake_tensor import (
    FakeTensor,
    FakeTensorMode,
    is_fake,
    unset_fake_temporarily,
)
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.fx import _symbolic_trace as symbolic_trace_module
from torch.fx._symbolic_trace import _Patcher as Patcher
from torch.fx.node import _get_qualified_name as qualified_name
from torch.jit._fuser import optimized_execution
from torch.nn.utils.stateless import _reparametrize_module as reparametrize_module
from torch.overrides import (
    _get_current_function_mode_stack as function_modes,
    _pop_mode as pop_function_mode,
    _push_mode as push_function_mode,
)
from torch.utils import _device as default_device_module
from torch.utils._python_dispatch import (
    TorchDispatchMode,
    _disable_current_modes as disable_current_modes,
    _get_current_dispatch_mode as current_dispatch_mode,
    _pop_mode as pop_dispatch_mode,
    _pop_mode_temporarily as pop_dispatch_mode_temporarily,
    _push_mode as push_dispatch_mode,
    is_traceable_wrapper_subclass,
)
from torch.utils._pytree import tree_unflatten
from torch.utils.checkpoint import _StopRecomputationError as StopRecomputation

#: These are imported on first use, by their key. Most take long, and some builds lack others.
ON_FIRST_USE = {
    "dynamo_config": "torch._dynamo.config",
    "dynamo_counters": "torch._dynamo.utils:counters",
    "dynamo_errors": "torch._dynamo.exc",
    "convert_frame": "torch._dynamo.convert_frame",
    "InstructionTranslator": "torch._dynamo.symbolic_convert:InstructionTranslator",
    "OutputGraph": "torch._dynamo.output_graph:OutputGraph",
    "SubmodCompiler": "torch._dynamo.backends.distributed:SubmodCompiler",
    "aot_backend": "torch._dynamo.backends.common",
    "cache_entries": "torch._C._dynamo.eval_frame:_debug_get_cache_entry_list",
    "reset_code": "torch._C._dynamo.eval_frame:reset_code",
    "functorch_config": "torch._functorch.config",
    "inductor_config": "torch._inductor.config",
    "inductor_debug": "torch._inductor.debug",
    "torch_logging": "torch._logging",
    "work_from_future": "torch._C._distributed_c10d:_create_work_from_future",
    "CompilationUnit": "torch._C:CompilationUnit",
    "import_ir_module": "torch._C:import_ir_module",
    "wrap_cpp_module": "torch.jit._recursive:wrap_cpp_module",
    "sequence_number": "torch.autograd:_get_sequence_nr",
    "storage_address": "torch._C:_storage_address",
    "default_device_context": "torch:_GLOBAL_DEVICE_CONTEXT",
}
#: Other modules patch these, or read them from torch's objects. They stand here for the test.
USED_IN_PLACE = {
    "torch:Tensor": "_version _is_view _fix_weakref _make_subclass _make_wrapper_subclass "
    "_backward_hooks _post_accumulate_grad_hooks _base",
    "torch.library:Library": "_destroy",
    "torch:UntypedStorage": "_cdata",
    "torch.autograd": "_engine_run_backward",
    "torch._C._autograd": "_saved_tensors_hooks_disable _saved_tensors_hooks_is_enabled",
    "torch.ops.aten.add.Tensor": "_schema _opname",
    "torch.nn:Module": "_call_impl",
    "torch.nn.modules.module": "_global_forward_hooks _global_forward_pre_hooks",
    "torch.nn.modules.lazy:LazyModuleMixin": "_infer_parameters",
    "torch.nn.attention.flex_attention": "_validate_device",
    "torch.distributions:Distribution": "_validate_args",
    "torch.export:ExportedProgram": "_graph_module_flat_inputs",
    "torch.fx._symbolic_trace:_Patcher": "patch_method",
    "torch._dynamo.eval_frame": "_stance _callback_from_stance TorchPatcher",
    "torch._dynamo.convert_frame": "input_codes",
    "torch.distributed._composable_state": "_module_state_mapping",
}

#: Before torch 2.8, each higher-order op must be told of each dispatch mode.
MODES_TAKE_HIGHER_ORDER_OPS = hasattr(TorchDispatchMode, "supports_higher_order_operators")
#: Before, the backward pass of the CPU's fused attention needs as many keys' heads as queries'.
FLASH_TAKES_GROUPED_HEADS = torch.__version__ >= "2.9"
#: In older versions, a compiled model refuses to run while any thread traces.
TRACING_FLAG_IS_GLOBAL = hasattr(symbolic_trace_module, "_is_fx_tracing_flag")
CAN_ISOLATE_RECOMPILES = "isolate_recompiles" in inspect.signature(torch.compile).parameters


def __getattr__(name: str) -> Any:
    if name not in ON_FIRST_USE:
        raise AttributeError(name)
    return pkgutil.resolve_name(ON_FIRST_USE[name])


def recompilation_hook() -> str:
    """Return the name of the function in `convert_frame` that says why a frame is recompiled."""
    old = "get_and_maybe_log_recompilation_reason"
    return old if hasattr(__getattr__("convert_frame"), old) else f"{old}s"


def keeps_provenance() -> bool:
    """Return whether Inductor can note which nodes go into each kernel."""
    return hasattr(__getattr__("inductor_debug"), "dump_inductor_provenance_info")


def provenance_level() -> int | None:
    """Return Inductor's level of provenance tracking, or None if it has no such setting."""
    return getattr(__getattr__("inductor_config").trace, "provenance_tracking_level", None)


def kernel_provenance() -> Any:
    return __getattr__("inductor_debug")._inductor_triton_kernel_to_post_grad_node_info


def backend_function(name: str) -> Callable[..., Any]:
    """Return the getter or setter of a backend's flag. Older versions raise AttributeError."""
    return getattr(torch._C, f"_{name}")  # type: ignore[no-any-return]
