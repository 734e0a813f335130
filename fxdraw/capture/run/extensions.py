"""Intercepting compiled kernels, which no torch mode sees: C++, CUDA and Triton."""

from __future__ import annotations

import contextlib
import functools
import importlib.machinery
import re
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch

from fxdraw.capture.isolation.attributes import is_torch_or_python
from fxdraw.capture.isolation.patches import patched
from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.torch_private import unwatched_to_dlpack

#: Takes the kernel's name, the function that launches it, and its arguments and keywords.
Launcher = Callable[[str, Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]

#: pybind11 begins each function's docstring with its signature.
_TAKES_TENSORS = re.compile(r"torch\.Tensor|at::Tensor")
_TRITON_KERNELS = (
    ("triton.runtime.interpreter", "InterpretedFunction"),
    ("triton.runtime.jit", "KernelInterface"),
)
_ENDINGS = tuple(importlib.machinery.EXTENSION_SUFFIXES)


@contextlib.contextmanager
def kernels_intercepted(launch: Launcher, sandbox: Sandbox) -> Iterator[None]:
    """Send the calls of kernels to `launch`, in all threads."""

    def intercepting(function: Any) -> Callable[..., Any]:
        name = f"{function.__module__}.{function.__name__}"
        return functools.wraps(function)(
            lambda *args, **kwargs: launch(name, function, args, kwargs)
        )

    def on_any_grid(launcher: Any) -> Callable[..., Any]:
        def on_grid(kernel: Any, grid: Any) -> Callable[..., Any]:
            run, name = launcher(kernel, grid), _name_of_triton_kernel(kernel)
            return lambda *args, **kwargs: launch(name, run, args, kwargs)

        return on_grid

    to_dlpack = _visible_to_dlpack(sandbox)
    named = sandbox.shared.watched()  # the modules and functions that the model names
    replacements: dict[int, object] = {
        id(each): intercepting(each) for each in named if _is_kernel(each)
    }
    replacements[id(unwatched_to_dlpack)] = to_dlpack
    kernels = [*_imported_kernels(len(sys.modules)), *_kernels_in(named)]
    with contextlib.ExitStack() as stack:
        stack.enter_context(sandbox.shared.replaced(replacements))
        for home in torch, torch.utils.dlpack:
            stack.enter_context(patched(home, "to_dlpack", to_dlpack))
        for module, name in kernels:
            if _is_kernel(kernel := getattr(module, name, None)):
                stack.enter_context(patched(module, name, intercepting(kernel)))
        for path, class_name in _TRITON_KERNELS:
            if kind := getattr(sys.modules.get(path), class_name, None):
                stack.enter_context(patched(kind, "__getitem__", on_any_grid(kind.__getitem__)))
        yield


def _visible_to_dlpack(sandbox: Sandbox) -> Callable[..., Any]:
    """Make a stand-in for `torch.to_dlpack`, whose calls the recorder sees."""

    def to_dlpack(tensor: torch.Tensor, **options: Any) -> Any:
        is_from_the_method = sys._getframe(1).f_code.co_name == "__dlpack__"
        if is_from_the_method or not sandbox.threads.is_inside:
            return unwatched_to_dlpack(tensor, **options)
        return tensor.__dlpack__()  # the function reaches no mode, but the method does

    return to_dlpack


def _is_kernel(value: object) -> bool:
    if type(value) is not types.BuiltinFunctionType or not value.__module__:
        return False
    is_extension = not is_torch_or_python(value.__module__)
    return is_extension and bool(_TAKES_TENSORS.search(value.__doc__ or ""))


@functools.lru_cache(1)
def _imported_kernels(module_count: int) -> list[tuple[types.ModuleType, str]]:
    """List the kernels of all modules. `module_count` is only the cache's key."""
    return _kernels_in(list(sys.modules.values()))


def _kernels_in(objects: list[Any]) -> list[tuple[types.ModuleType, str]]:
    found = []
    for module in (each for each in objects if type(each) is types.ModuleType):
        members = vars(module)
        is_compiled = str(members.get("__file__", _ENDINGS[0])).endswith(_ENDINGS)
        if is_compiled and not is_torch_or_python(members.get("__name__")):
            found += [(module, name) for name, value in members.items() if _is_kernel(value)]
    return found


def _name_of_triton_kernel(kernel: Any) -> str:
    while hasattr(kernel, "fn"):  # an autotuner wraps the kernel, which wraps a function
        kernel = kernel.fn
    return f"{getattr(kernel, '__module__', 'triton')}.{getattr(kernel, '__name__', 'kernel')}"
