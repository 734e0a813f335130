"""The three places at which a running model is watched: modules, functions and ops."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch._ops import HigherOrderOperator
from torch.jit._fuser import optimized_execution
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack

from fxdraw.capture.isolation.op_guard import OpGuard
from fxdraw.capture.isolation.storages import Storages
from fxdraw.capture.isolation.threads import compiling_switched_off, patched_for_this_thread
from fxdraw.capture.methods.run.builder import tensors_in
from fxdraw.capture.methods.run.higher_order import record_higher_order
from fxdraw.capture.methods.run.outside import EXITS
from fxdraw.capture.methods.run.recorder import Failure, Recorder
from fxdraw.capture.methods.run.shortcuts import Shortcuts
from fxdraw.capture.methods.run.spelling import (
    Spelled,
    attribute_of,
    spell_function,
    spell_layer,
)
from fxdraw.capture.read.parameters import positional_names

#: These only ask about a tensor, or show it.
_READS_OF_MEMORY = frozenset("data_ptr untyped_storage __repr__ __format__ __reduce_ex__".split())
_QUESTIONS = _READS_OF_MEMORY | frozenset(
    "size dim ndimension numel nelement stride is_contiguous is_floating_point is_complex "
    "element_size get_device storage_offset __len__ __hash__ _set_grad_enabled".split()
)
_SHARE_MEMORY = ("numpy", "__array__", "__dlpack__")
_TENSOR_ATTRIBUTES = frozenset("T mT H mH data real imag grad".split())
_HOMES_OF_LAYERS = ("torch.nn", "torch.ao.nn", "torch.ao.quantization", "torchao.quantization.pt2e")
_CONTAINERS = (nn.Sequential, nn.DataParallel)
#: These are architectures rather than layers, and a reader wants to see what is in them.
_TRANSFORMERS = (
    nn.Transformer,
    nn.TransformerEncoder,
    nn.TransformerDecoder,
    nn.TransformerEncoderLayer,
    nn.TransformerDecoderLayer,
)


class Watcher:
    """Reports all that a model does to a recorder, within `with watcher.watching():`.

    Attributes:
        guard: Takes the place of the sandbox's own.
    """

    def __init__(self, recorder: Recorder, storages: Storages, shortcuts: Shortcuts) -> None:
        self._recorder = recorder
        self._functions = _FunctionMode(recorder, shortcuts, self._modes)
        self.guard = _UnannouncedOps(recorder, shortcuts, storages)
        self._call_impl: Callable[..., Any] = nn.Module._call_impl
        self._is_layer: dict[nn.Module, bool] = {}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        def call_impl(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            return self._call_module(module, args, kwargs)

        def autocast(context: Any, device_type: str, *args: Any, **kwargs: Any) -> None:
            # As in `torch.autocast(x.device.type)`, which refuses the meta device.
            make_autocast(context, "cpu" if device_type == "meta" else device_type, *args, **kwargs)

        make_autocast = torch.autocast.__init__
        with (
            patched_for_this_thread(torch.autocast, "__init__", autocast),
            patched_for_this_thread(nn.Module, "_call_impl", call_impl),
            compiling_switched_off(),
            optimized_execution(False),  # TorchScript would fuse ops out of sight
            self._modes(),
        ):
            yield

    @contextlib.contextmanager
    def _modes(self) -> Iterator[None]:
        is_on = self._functions in _get_current_function_mode_stack()
        with self.guard, contextlib.nullcontext() if is_on else self._functions:
            self._recorder.is_busy = False
            try:
                yield
            finally:
                self._recorder.is_busy = True

    def _call_module(self, module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        run = functools.partial(self._call_impl, module)
        if self._recorder.is_busy:
            return run(*args, **kwargs)
        if module not in self._is_layer:
            self._is_layer[module] = _is_layer(module)
        if not self._is_layer[module]:
            return self._call_scope(module, run, *args, **kwargs)
        if not _has_hooks(module):
            return self._call_layer(module, run, *args, **kwargs)
        # What its hooks do gets nodes too, before and after its own.
        vars(module)["forward"] = functools.partial(self._call_layer, module, module.forward)
        try:
            return run(*args, **kwargs)
        finally:
            vars(module).pop("forward", None)

    def _call_layer(self, layer: nn.Module, run: Any, /, *args: Any, **kwargs: Any) -> Any:
        recorder = self._recorder
        with torch._C.DisableTorchFunction():
            has_computed_weights = any(map(recorder.builder.is_computed, _held_tensors(layer)))
        if has_computed_weights:
            return self._call_scope(layer, run, *args, **kwargs)  # as under weight_norm
        path = recorder.members.path_of(layer, recorder.position.modules)
        return recorder.record(spell_layer(layer, path, args, kwargs), lambda: run(*args, **kwargs))

    def _call_scope(self, module: nn.Module, run: Any, /, *args: Any, **kwargs: Any) -> Any:
        recorder, position = self._recorder, self._recorder.position
        path = recorder.members.path_of(module, position.modules)
        if recorder.members.is_a_function(module):
            return run(*args, **kwargs)
        level = position.enter(module, path, sys._getframe(), (args, kwargs))
        with torch._C.DisableTorchFunction():
            named = [*zip(positional_names(module), args), *kwargs.items()]
            recorder.builder.note_call(level.scopes[-1], named)
        try:
            with whole_ops(module):
                result = run(*args, **kwargs)
        except Exception as error:
            note_failure_in_python(recorder, error)
            raise
        finally:
            position.leave()
        recorder.outside.note_return(level, result)
        return result


def whole_ops(model: object) -> contextlib.AbstractContextManager[Any]:
    """TorchScript runs no Python. Below autograd, its `linear` is not yet `t` and `addmm`."""
    if isinstance(model, torch.jit.ScriptModule | torch.jit.ScriptFunction):
        return torch._C._AutoDispatchBelowAutograd()
    return contextlib.nullcontext()


def note_failure_in_python(recorder: Recorder, error: Exception) -> None:
    """Unless a call is to blame, the running module is, with the inputs that it got."""
    if recorder.failure is None or not _caused(recorder.failure.error, error):
        was_busy, recorder.is_busy = recorder.is_busy, True
        inputs = tuple(tensors_in(recorder.position.levels[-1].inputs))
        node = recorder.node_of(Spelled("call_function", "raise", "raise", None, inputs))
        recorder.failure, recorder.is_busy = Failure(error, node), was_busy


def _caused(cause: Exception, error: BaseException) -> bool:
    """TorchScript raises an error of its own in place of an op's."""
    return cause in (error, error.__cause__) or "TorchScript interpreter" in str(error)


class _FunctionMode(TorchFunctionMode):
    def __init__(self, recorder: Recorder, shortcuts: Shortcuts, modes: Callable[[], Any]) -> None:
        super().__init__()
        self._recorder, self._shortcuts, self._modes = recorder, shortcuts, modes

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        recorder, kwargs = self._recorder, kwargs or {}
        if recorder.is_busy:
            return function(*args, **kwargs)
        name = getattr(function, "__name__", "")
        if name in EXITS or name in _READS_OF_MEMORY:
            self._shortcuts.require_values(tensors_in(*args))
        if name in _SHARE_MEMORY:
            self._shortcuts.forbid()  # the array would see later writes
        if _is_question(function, name):
            recorder.is_busy = True
            try:
                return recorder.meta.call_function(function, args, kwargs)
            finally:
                recorder.is_busy = False
        if isinstance(function, HigherOrderOperator):
            return record_higher_order(recorder, self._modes, function, tuple(args), kwargs)
        run = functools.partial(recorder.meta.call_function, function, args, kwargs)
        call = spell_function(function, tuple(args), kwargs)
        return recorder.record(call, run, is_exit=name in EXITS)


def _is_question(function: Any, name: str) -> bool:
    if name == "__get__":
        return attribute_of(function) not in _TENSOR_ATTRIBUTES
    return attribute_of(function) != "data" if name == "__set__" else name in _QUESTIONS


class _UnannouncedOps(OpGuard):
    """Records the ops that no Python function announced, as those of TorchScript or of C++."""

    def __init__(self, recorder: Recorder, shortcuts: Shortcuts, storages: Storages) -> None:
        super().__init__(storages)
        self._recorder, self._shortcuts = recorder, shortcuts

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # it is switched off anyway, and skipping it takes time

    def __torch_dispatch__(
        self, op: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        recorder, kwargs = self._recorder, kwargs or {}
        if not recorder.is_busy:
            self._shortcuts.require_all_values()  # TorchScript and C++ read them without an op
            with self:
                return self._record(op, args, kwargs)
        if not types and recorder.meta.is_for(op, args, kwargs):
            return recorder.meta.run(op, args, kwargs, self._guarded_op)
        run = functools.partial(self.run_op, op, types, args, kwargs)
        if types:  # the subclass's inner ops come back here
            return run()
        with torch._C.DisableTorchFunction():
            return self._shortcuts.run(op, args, kwargs, run)

    def _guarded_op(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.run_op(op, (), args, kwargs)

    def _record(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call = spell_function(op, args, kwargs)
        if op is torch.ops.aten.lift_fresh.default and not self._recorder.builder.origin(args[0]):
            call = spell_function(torch.from_numpy, (), {})  # or torch.Tensor(list)
        return self._recorder.record(call, lambda: op(*args, **kwargs), is_exit=call.name in EXITS)


def _is_layer(module: nn.Module) -> bool:
    """One of torch's own, with nothing of the user's inside."""
    if isinstance(module, _CONTAINERS) and not type(module).__module__.startswith("torch.ao."):
        return False
    return not isinstance(module, _TRANSFORMERS) and all(
        type(each).__module__.startswith(_HOMES_OF_LAYERS)
        and "forward" not in vars(each)
        and (each is module or not (each._forward_hooks or each._forward_pre_hooks))
        for each in module.modules()
    )


def _has_hooks(module: nn.Module) -> bool:
    own, everyones = module._forward_hooks or module._forward_pre_hooks, nn.modules.module
    return bool(own or everyones._global_forward_hooks or everyones._global_forward_pre_hooks)


def _held_tensors(layer: nn.Module) -> Iterator[torch.Tensor]:
    for each in layer.modules() if layer._modules else [layer]:
        for table in each._parameters, each._buffers, vars(each):
            yield from (value for value in table.values() if isinstance(value, torch.Tensor))
