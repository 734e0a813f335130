"""Intercepting a running model's calls of modules, functions, ops and kernels."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch.nn.modules.lazy import LazyModuleMixin
from torch.overrides import TorchFunctionMode

from fxdraw.capture import offloading
from fxdraw.capture.containers import tensors_in
from fxdraw.capture.isolation.op_guard import OpGuard
from fxdraw.capture.isolation.patches import patched
from fxdraw.capture.isolation.raw_memory import only_compares_addresses, protect_memory
from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.isolation.storages import Storages
from fxdraw.capture.isolation.threads import by_thread, compiling_switched_off
from fxdraw.capture.read.signatures import positional_names
from fxdraw.capture.run.calls import attribute_of, function_call, kernel_call, layer_call
from fxdraw.capture.run.extensions import kernels_intercepted
from fxdraw.capture.run.higher_order import record_higher_order
from fxdraw.capture.run.layers import has_hooks, held_tensors, is_layer
from fxdraw.capture.run.python_edges import EXITS
from fxdraw.capture.run.python_values import may_carry_data
from fxdraw.capture.run.recorder import Recorder
from fxdraw.capture.run.shape_cache import is_composite
from fxdraw.capture.run.shared_memory import SharedMemory
from fxdraw.capture.run.training import Training
from fxdraw.capture.run.workers import workers_followed
from fxdraw.capture.torch_private import (
    AutoDispatchBelowAutograd,
    DisableTorchFunction,
    HigherOrderOperator,
    StopRecomputation,
    function_modes,
    optimized_execution,
)
from fxdraw.graph.training import AUTOGRAD_FUNCTION, region_of

#: These only ask about a tensor, or show it.
_QUERIES = frozenset(
    "size dim ndimension numel nelement stride is_contiguous is_floating_point is_complex "
    "element_size get_device storage_offset __len__ __hash__ _set_grad_enabled "
    "data_ptr untyped_storage __repr__ __format__ __reduce_ex__".split()
)
_DETACH = torch.ops.aten.detach.default
_SHARE_MEMORY = ("numpy", "__array__", "__dlpack__")
_TENSOR_ATTRIBUTES = frozenset("T mT H mH data real imag grad".split())


class Interceptor:
    """Reports all that a model does to a recorder. Its `guard` replaces the sandbox's own."""

    def __init__(self, recorder: Recorder, sandbox: Sandbox, training: Training) -> None:
        self._recorder, self._sandbox, self._training = recorder, sandbox, training
        self._functions = _FunctionMode(recorder, self._modes, training)
        self.guard = _UnannouncedOps(recorder, sandbox.storages)
        recorder.repeated.guard = self.guard
        self._call_impl: Callable[..., Any] = nn.Module._call_impl
        self._is_layer: dict[nn.Module, bool] = {}
        self._has_workers = False

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        def call_impl(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            return self._call_module(module, args, kwargs)

        def autocast(context: Any, device_type: str, *args: Any, **kwargs: Any) -> None:
            # As in `torch.autocast(x.device.type)`, which refuses the meta device.
            make_autocast(context, "cpu" if device_type == "meta" else device_type, *args, **kwargs)

        def backward(*args: Any, **kwargs: Any) -> Any:
            self._training.gradients.set_aside(self._recorder.paths.weights())
            # torch has taken our mode off, and hooks and checkpoints run the user's code.
            is_off = self._recorder.is_recording and self._functions not in function_modes()
            with self._functions if is_off else contextlib.nullcontext():
                return run_backward(*args, **kwargs)

        run_backward = vars(torch.autograd)["_engine_run_backward"]
        make_autocast, threads = torch.autocast.__init__, self._sandbox.threads
        with (
            patched(torch.autocast, "__init__", by_thread(autocast, make_autocast, threads)),
            patched(
                torch.autograd, "_engine_run_backward", by_thread(backward, run_backward, threads)
            ),
            patched(nn.Module, "_call_impl", call_impl),
            self._weights_kept_from_other_threads(),
            offloading.loading_wrapped(self._unrecorded),
            kernels_intercepted(self._launch, self._sandbox),
            workers_followed(threads, self._hand_over),
            compiling_switched_off(threads, self._note_compiled_call),
            self._training.watching(),
            self._in_this_thread(),
        ):
            try:
                yield
            finally:
                self._recorder.is_over = True
                self._is_layer.clear()  # it holds the copy

    @contextlib.contextmanager
    def _in_this_thread(self) -> Iterator[None]:
        # TorchScript would fuse ops out of sight.
        with optimized_execution(False), self._training.saved.limited(), self._modes():
            yield
            self._recorder.add_unseen_writes(SharedMemory.at_end_of_call)

    @contextlib.contextmanager
    def _modes(self) -> Iterator[None]:
        is_on = self._functions in function_modes()
        with (
            self.guard,
            contextlib.nullcontext() if is_on else self._functions,
            patched(self._recorder.thread, "is_busy", False),
        ):
            yield

    def _note_compiled_call(self) -> None:
        self._sandbox.has_called_compiled_code = True

    def _unrecorded(self) -> contextlib.AbstractContextManager[None]:
        return patched(self._recorder.thread, "is_busy", True)

    def _hand_over(self) -> Callable[[], contextlib.AbstractContextManager[None]]:
        """Return a block within which another thread is watched, as a branch of this one."""
        recorder, threads, self._has_workers = self._recorder, self._sandbox.threads, True
        is_within_a_call = threads.is_inside and not recorder.is_recording
        with recorder.lock:
            go_on = recorder.call_stack.branch()

        @contextlib.contextmanager
        def working() -> Iterator[None]:
            go_on()
            is_unrecorded = is_within_a_call or recorder.is_over
            with (
                patched(threads, "is_inside", True),
                self.guard if is_unrecorded else self._modes(),
            ):
                yield

        return working

    def _weights_kept_from_other_threads(self) -> contextlib.AbstractContextManager[None]:
        """Give a copy of a weight to any thread that fetches it and is not guarded."""
        sandbox, fetch = self._sandbox, nn.Module.__getattr__

        def fetch_safely(module: nn.Module, name: str) -> Any:
            value = fetch(module, name)
            if not sandbox.threads.is_inside and isinstance(value, torch.Tensor):
                protect_memory(value, sandbox.storages, sandbox.threads)
            return value

        if threading.active_count() == 1:
            return contextlib.nullcontext()
        return patched(nn.Module, "__getattr__", fetch_safely)

    def _launch(self, name: str, kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        sandbox = self._sandbox
        if not sandbox.threads.is_inside:
            return kernel(*args, **kwargs)
        self.guard.may_have_drawn, copies = True, sandbox.storages.count_returnable()
        with self._unrecorded():
            for tensor in tensors_in(args, kwargs):
                protect_memory(tensor, sandbox.storages, sandbox.threads)
        run = functools.partial(kernel, *args, **kwargs)
        if not self._recorder.is_recording:
            return run()
        result = self._recorder.record_kernel(kernel_call(name, args, kwargs), run)
        self._return_copies(copies)
        return result

    def _return_copies(self, since: int) -> None:
        if not self._has_workers:  # their kernels may still be running
            self._sandbox.storages.return_to_loans(since)

    def _call_module(self, module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not self._sandbox.threads.is_inside and self._sandbox.is_copy(module):
            watched_as_a_worker = self._hand_over()  # this thread was waiting for work already
            with watched_as_a_worker():
                return self._call_module(module, args, kwargs)
        run = functools.partial(self._call_impl, module)
        if not self._recorder.is_recording:
            return run(*args, **kwargs)
        if isinstance(module, LazyModuleMixin) and "_initialize_hook" in vars(module):
            with self._unrecorded():
                module._infer_parameters(module, args, kwargs)
        if module not in self._is_layer:
            self._is_layer[module] = is_layer(module)
        if not self._is_layer[module]:
            return self._call_scope(module, run, *args, **kwargs)
        if not has_hooks(module):
            return self._call_layer(module, run, *args, **kwargs)
        # What its hooks do gets nodes too, before and after its own.
        own = vars(module).get("forward")
        vars(module)["forward"] = functools.partial(self._call_layer, module, module.forward)
        try:
            return run(*args, **kwargs)
        finally:
            vars(module).pop("forward", None)
            vars(module).update({"forward": own} if own else {})

    def _call_layer(self, layer: nn.Module, run: Any, /, *args: Any, **kwargs: Any) -> Any:
        recorder = self._recorder
        if not recorder.is_recording:
            return run(*args, **kwargs)
        with recorder.lock, DisableTorchFunction():
            others = (each for each in held_tensors(layer) if not recorder.paths.is_weight(each))
            has_computed_weights = any(map(recorder.tape.builder.is_computed, others))
            path = recorder.paths.path_of(layer, recorder.call_stack.modules)
        if has_computed_weights:
            return self._call_scope(layer, run, *args, **kwargs)  # as under weight_norm
        call = layer_call(layer, path, args, kwargs)
        call.frame = sys._getframe(2)
        return recorder.record(call, lambda: run(*args, **kwargs))

    def _call_scope(self, module: nn.Module, run: Any, /, *args: Any, **kwargs: Any) -> Any:
        recorder, call_stack = self._recorder, self._recorder.call_stack
        with recorder.lock, DisableTorchFunction():
            path = recorder.paths.path_of(module, call_stack.modules)
            is_a_function = recorder.paths.is_a_function(module)
            if not is_a_function:
                level = call_stack.enter(module, path, sys._getframe(), (args, kwargs))
                named = [*zip(positional_names(module), args), *kwargs.items()]
                recorder.tape.builder.note_call(level.scopes[-1], named)
        if is_a_function:
            return run(*args, **kwargs)
        copies = self._sandbox.storages.count_returnable()
        try:
            with whole_ops(module, self._training):
                result = run(*args, **kwargs)
            if not recorder.tape.memory.is_idle:
                recorder.add_unseen_writes(SharedMemory.at_end_of_call)
            if isinstance(result, tuple | list):
                with recorder.lock:
                    recorder.tape.builder.note_tuple(level.scopes[-1], len(level.stack), result)
        except StopRecomputation:
            raise
        except Exception as error:
            recorder.failure_behind(error)
            raise
        finally:
            call_stack.leave()
        self._return_copies(copies)
        if not may_carry_data(result):
            recorder.tape.edges.note_tensor_result()
        return result


def whole_ops(model: object, training: Training) -> contextlib.AbstractContextManager[Any]:
    """Run TorchScript below autograd, where its `linear` is not yet `t` and `addmm`."""
    is_script = isinstance(model, torch.jit.ScriptModule | torch.jit.ScriptFunction)
    if is_script and not training.saved.keeps_all:
        training.saved.drop()  # no gradient can pass through it
        return AutoDispatchBelowAutograd()
    return contextlib.nullcontext()


class _FunctionMode(TorchFunctionMode):
    def __init__(self, recorder: Recorder, modes: Callable[[], Any], training: Training) -> None:
        super().__init__()
        self._recorder, self._modes, self._training = recorder, modes, training

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        recorder, kwargs = self._recorder, kwargs or {}
        thread = recorder.thread
        if thread.is_busy or recorder.is_over:
            return function(*args, **kwargs)
        name = getattr(function, "__name__", "")
        if name in ("backward", "grad") and self._training.records(function):
            return self._training.run_backward(function, tuple(args), kwargs)
        if _is_query(function, name) or self._training.is_known_gradient(function, name, args):
            if name == "data_ptr" and not only_compares_addresses(sys._getframe()):
                recorder.add_unseen_writes(lambda memory: memory.note_pointer(args[0]))
            thread.is_busy = True
            try:
                if name == "__set__" and attribute_of(function) == "grad":  # as `zero_grad` does
                    self._training.gradients.set_aside(args[:1])
                if name == "__format__":
                    return recorder.meta.call_function(function, args, kwargs)
                return function(*args, **kwargs)
            finally:
                thread.is_busy = False
        if isinstance(function, HigherOrderOperator):
            return record_higher_order(recorder, self._modes, function, tuple(args), kwargs)
        call = function_call(function, tuple(args), kwargs)
        call.frame = sys._getframe(1)

        def run() -> Any:
            # A model that is only ever called under no_grad may take an array of any result.
            given = (args[0].detach(), *args[1:]) if name in _SHARE_MEMORY else args
            return recorder.meta.call_function(function, given, kwargs)

        return recorder.record(call, run, is_exit=name in EXITS)


def _is_query(function: Any, name: str) -> bool:
    if name == "__get__":
        return attribute_of(function) not in _TENSOR_ATTRIBUTES
    return attribute_of(function) != "data" if name == "__set__" else name in _QUERIES


class _UnannouncedOps(OpGuard):
    """Records the ops that no Python function announced, as those of TorchScript or of C++."""

    def __init__(self, recorder: Recorder, storages: Storages) -> None:
        super().__init__(storages)
        self._recorder = recorder

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Dynamo is off anyway, and skipping it takes time

    def __torch_dispatch__(
        self, op: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        recorder, kwargs = self._recorder, kwargs or {}
        if recorder.is_recording:
            if op is _DETACH and self._is_autograds_own(args[0]):
                return self._detach_for_autograd(args[0])
            if types or isinstance(op, HigherOrderOperator) or is_composite(op):
                with self:
                    return self._record(op, args, kwargs, functools.partial(op, *args, **kwargs))
            return self._record(
                op, args, kwargs, functools.partial(self._run, op, (), args, kwargs)
            )
        return self._run(op, types, args, kwargs)

    def _run(self, op: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        recorder = self._recorder
        if types:  # the subclass's inner ops come back here
            return self.run_op(op, types, args, kwargs)
        with DisableTorchFunction():
            if recorder.meta.is_for(op, args, kwargs):
                self.risky_ops += op._schema.is_mutable
                return recorder.meta.run(op, args, kwargs, self._guarded_op)
            return self.run_op(op, types, args, kwargs)

    def _is_autograds_own(self, tensor: torch.Tensor) -> bool:
        """Return whether a detach only saves a tensor, fetches one or keeps a gradient."""
        builder = self._recorder.tape.builder
        maker = builder.nodes.get(builder.origin(tensor) or "")
        return bool(builder.find_saved or (maker and region_of(maker.scopes, AUTOGRAD_FUNCTION)))

    def _detach_for_autograd(self, tensor: torch.Tensor) -> Any:
        builder = self._recorder.tape.builder
        with self._recorder.lock, DisableTorchFunction():
            result = _DETACH(tensor)
            if name := builder.origin(tensor):
                builder.bind(result, name)
        return result

    def _guarded_op(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.run_op(op, (), args, kwargs)

    def _record(
        self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], run: Callable[[], Any]
    ) -> Any:
        call, builder = function_call(op, args, kwargs), self._recorder.tape.builder
        if op is torch.ops.aten.lift_fresh.default and not builder.origin(args[0]):
            call = function_call(torch.from_numpy, (), {})  # or torch.Tensor(list)
        call.is_one_op = call.callee is op and not isinstance(op, HigherOrderOperator)
        call.frame = sys._getframe(2)
        return self._recorder.record(call, run, is_exit=call.name in EXITS)
