"""Restoring the modes, flags and environment variables that a forward pass leaves changed.

A model that sets one and resets it later never gets to the reset when its trace gives up.
"""

from __future__ import annotations

import contextlib
import operator
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from fxdraw.capture.isolation.patches import patched
from fxdraw.capture.isolation.threads import ModelThreads
from fxdraw.capture.torch_private import (
    backend_function,
    custom_backend_name,
    default_device_context,
    default_device_module,
    function_modes,
    is_any_autocast_enabled,
    pop_function_mode,
    push_function_mode,
    set_grad_mode,
)
from fxdraw.capture.user_code import frames_of_model

#: Flags that torch._C reads with _get_NAME and writes with _set_NAME. Older versions lack some.
_BACKEND_FLAGS = (
    "float32_matmul_precision",
    "cublas_allow_fp16_accumulation",
    "cublas_allow_fp16_reduced_precision_reduction",
    "cublas_allow_bf16_reduced_precision_reduction",
    "blas_preferred_backend",
    "linalg_preferred_backend",
    "cudnn_enabled",
    "cudnn_benchmark",
    "cudnn_deterministic",
    "cudnn_allow_tf32",
    "mkldnn_enabled",
    "mkldnn_deterministic",
    "onednn_allow_tf32",
    "miopen_immediate",
    "nnpack_enabled",
    "qengine",
    "deterministic_fill_uninitialized_memory",
    "math_sdp_allow_fp16_bf16_reduction",
    "sdp_priority_order",
    "warnAlways",
)
#: Parents come first, since an op without a precision of its own reports its parent's.
_FLOAT32_PRECISIONS = (
    ("generic", "all"),
    *(("cuda", op) for op in ("all", "matmul", "conv", "rnn")),
    *(("mkldnn", op) for op in ("all", "matmul", "conv", "rnn")),
)
_ATTENTION_KERNELS = ("flash", "mem_efficient", "math", "cudnn")
ACCELERATORS = ("cuda", "xpu", "mps", "mtia", "hpu")
_ABSENT = object()


@dataclass(frozen=True)
class Setting:
    read: Callable[[], Any]
    write: Callable[[Any], object]
    equal: Callable[[Any, Any], bool] = operator.eq

    def restore(self, value: Any) -> None:
        """Write only what changed, since some flags warn or change others when they are set."""
        with contextlib.suppress(RuntimeError):  # torch refuses to report contradictory flags
            if self.equal(self.read(), value):
                return
        self.write(value)


@contextlib.contextmanager
def process_state_restored(threads: ModelThreads) -> Iterator[None]:
    saved = read_all([*_modes(), *_autocast(), *_backend_flags()])
    with _environment_restored(threads), contextlib.ExitStack() as stack:
        for setting, value in reversed(saved):
            stack.callback(setting.restore, value)
        yield


def thread_settings() -> Callable[[], None]:
    """Return a function that gives another thread this one's autocast, modes and stream."""
    settings = [*_autocast(), Setting(function_modes, _write_function_modes)]
    if torch.cuda.is_initialized():
        settings.append(Setting(torch.cuda.current_stream, torch.cuda.set_stream))
    saved = read_all(settings)

    def adopt() -> None:
        for setting, value in saved:
            setting.restore(value)

    return adopt


def read_all(settings: Iterable[Setting]) -> list[tuple[Setting, Any]]:
    saved = []
    for setting in settings:
        # This version of torch lacks the setting, or this build the device.
        with contextlib.suppress(AttributeError, RuntimeError):
            saved.append((setting, setting.read()))
    return saved


def _modes() -> Iterator[Setting]:
    yield Setting(torch.is_grad_enabled, set_grad_mode)
    yield Setting(torch.get_default_dtype, torch.set_default_dtype)
    yield Setting(torch.get_num_threads, torch.set_num_threads)
    yield Setting(lambda: torch.distributions.Distribution._validate_args, _write_validation)
    yield Setting(
        lambda: (torch.is_anomaly_enabled(), torch.is_anomaly_check_nan_enabled()),
        lambda flags: torch.set_anomaly_enabled(*flags),
    )
    # The default device is a torch function mode, which two variables also refer to.
    yield Setting(function_modes, _write_function_modes)
    yield _attribute(default_device_context, "device_context")
    yield _attribute(default_device_module, "CURRENT_DEVICE")


def _attribute(owner: object, name: str) -> Setting:
    def write(value: Any) -> None:
        if value is _ABSENT:
            delattr(owner, name)
        else:
            setattr(owner, name, value)

    return Setting(lambda: getattr(owner, name, _ABSENT), write)


@contextlib.contextmanager
def _environment_restored(threads: ModelThreads) -> Iterator[None]:
    """Undo what the model sets. What another thread or an import sets must stay."""
    before: dict[str, str | None] = {}

    def noting(change: Callable[..., None]) -> Callable[..., None]:
        def noted(key: Any, *value: Any) -> None:
            if threads.is_inside and not _is_importing():
                name = os.fsdecode(key)
                before.setdefault(name, os.environ.get(name))
            change(key, *value)

        return noted

    try:
        with patched(os, "putenv", noting(os.putenv)), patched(os, "unsetenv", noting(os.unsetenv)):
            yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _is_importing() -> bool:
    frames = frames_of_model(sys._getframe())
    return any(frame.f_code.co_name == "_find_and_load" for frame in frames)


def _write_validation(is_on: bool) -> None:
    """Set argument validation, and let Dynamo switch it off again at its next use."""
    torch.distributions.Distribution.set_default_validate_args(is_on)
    if eval_frame := sys.modules.get("torch._dynamo.eval_frame"):
        eval_frame.TorchPatcher.patch.cache_clear()


def _write_function_modes(modes: list[Any]) -> None:
    for _ in function_modes():
        pop_function_mode()
    for mode in modes:
        push_function_mode(mode)


def is_autocast_on() -> bool:
    """Return whether autocast is on for any device. torch's own test forgets MPS."""
    return is_any_autocast_enabled() or torch.is_autocast_enabled("mps")


def _autocast() -> Iterator[Setting]:
    yield Setting(_read_autocast_nesting, _write_autocast_nesting)
    yield Setting(torch.is_autocast_cache_enabled, torch.set_autocast_cache_enabled)
    for device in "cpu", *ACCELERATORS, "xla", custom_backend_name():
        yield _for(device, torch.is_autocast_enabled, torch.set_autocast_enabled)
        yield _for(device, torch.get_autocast_dtype, torch.set_autocast_dtype)


def _for(key: str, read: Callable[..., Any], write: Callable[..., Any]) -> Setting:
    return Setting(lambda: read(key), lambda value: write(key, value))


def _read_autocast_nesting() -> int:
    torch.autocast_increment_nesting()
    return torch.autocast_decrement_nesting()


def _write_autocast_nesting(depth: int) -> None:
    """Set the depth. Left above zero, autocast would keep its casts of old weights."""
    while _read_autocast_nesting() > depth:
        torch.autocast_decrement_nesting()
    while _read_autocast_nesting() < depth:
        torch.autocast_increment_nesting()
    torch.clear_autocast_cache()


def _backend_flags() -> Iterator[Setting]:
    yield Setting(torch.get_deterministic_debug_mode, torch.set_deterministic_debug_mode)
    yield Setting(torch.backends.mha.get_fastpath_enabled, torch.backends.mha.set_fastpath_enabled)
    for kernel in _ATTENTION_KERNELS:
        read = getattr(torch.backends.cuda, f"{kernel}_sdp_enabled")
        yield Setting(read, getattr(torch.backends.cuda, f"enable_{kernel}_sdp"))
    for name in _BACKEND_FLAGS:
        yield _backend_flag(name)
    for backend, op in _FLOAT32_PRECISIONS:
        yield _float32_precision(backend, op)


def _backend_flag(name: str) -> Setting:
    def write(value: Any) -> None:
        values = value if isinstance(value, tuple) else (value,)
        backend_function(f"set_{name}")(*values)

    return Setting(lambda: backend_function(f"get_{name}")(), write)


def _float32_precision(backend: str, op: str) -> Setting:
    return Setting(
        lambda: backend_function("get_fp32_precision_getter")(backend, op),
        lambda value: backend_function("set_fp32_precision_setter")(backend, op, value),
    )
