"""Loading the model in a file from torch.save, pickle or TorchScript."""

from __future__ import annotations

import contextlib
import pickle
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram

from fxdraw.errors import InputError, nearest, one_line, warn
from fxdraw.readers.zipped import advice_on

_MAX_NESTING = 4
_MAX_LISTED = 8
NO_GRAPH = (
    "it holds weights (a state dict) but no graph. Name the model's code instead, "
    "as in file.py:MyModel."
)


def load_model(path: str, key: str, *, is_trusted: bool) -> Any:
    """Load the model under `key`. Without a key, take "model", or else the largest.

    Raises:
        InputError: The key is wrong, or the file would run code and is not trusted.
    """
    content = _load(path, is_trusted)
    entries = dict(_entries(content, "", _MAX_NESTING))
    models = {
        at: each for at, each in entries.items() if isinstance(each, nn.Module | ExportedProgram)
    }
    inner = [each for each in models if each.startswith(f"{key}.")]
    if key and inner:
        listed = ", ".join(map(repr, inner[:_MAX_LISTED]))
        raise InputError(f"{key!r} holds {listed}. Choose one, as in {path}:{inner[0]}.")
    if key and key in entries:
        return entries[key]
    if key:
        hint = f"Nearest: {nearest(key, models or entries)}." if any(entries) else "It has no keys."
        raise InputError(f"it has no model under {key!r}. {hint}")
    if not models:
        return content  # a state dict, or a class or function that makes a model
    chosen = max(models, key=lambda each: (each == "model", _size(models[each])))
    if _size(models[chosen]) == 0 and chosen not in ("", "model") and holds_tensors(content):
        raise InputError(f"{NO_GRAPH} For the module under {chosen!r}, write {path}:{chosen}.")
    if others := [each for each in models if each != chosen]:
        listed = ", ".join(map(repr, others[:_MAX_LISTED]))
        warn(f"{chosen!r} is drawn. It also holds {listed}: choose as in {path}:{others[0]}.")
    elif chosen not in ("", "model"):
        warn(f"The module under {chosen!r} is drawn.")
    return models[chosen]


def holds_tensors(value: object, depth: int = _MAX_NESTING) -> bool:
    if not isinstance(value, Mapping) or depth < 0:
        return False
    return any(
        isinstance(each, torch.Tensor) or holds_tensors(each, depth - 1) for each in value.values()
    )


def _entries(value: object, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    """Yield a value and the modules and containers in it, with their dotted keys."""
    yield path, value
    if depth and isinstance(value, Mapping | list | tuple):
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            if isinstance(inner, nn.Module | ExportedProgram | Mapping | list | tuple):
                yield from _entries(inner, f"{path}.{key}" if path else str(key), depth - 1)


def _size(model: nn.Module | ExportedProgram) -> int:
    lazy = nn.parameter.UninitializedParameter
    return sum(each.numel() for each in model.parameters() if not isinstance(each, lazy))


def _load(path: str, is_trusted: bool) -> Any:
    members = _archive_members(path)
    if any(name.endswith(("/models/model.json", "exported_program.json")) for name in members):
        raise InputError("it is from torch.export.save. Name it .pt2.")
    if any(name.endswith("/.data/extern_modules") for name in members):
        raise InputError(advice_on(members))
    if any(name.endswith("/constants.pkl") for name in members):
        if not is_trusted:
            raise _untrusted("is TorchScript")
        return _load_torchscript(path)
    if not is_trusted:
        return _load_weights(path)
    try:
        return torch.load(path, map_location="cpu", weights_only=False)
    except (ModuleNotFoundError, AttributeError) as error:
        raise InputError(
            f"its model's class was not found ({error}). Put the class's module beside the file or "
            "in the current folder. If it was in the training script, name it as in train.py:Net."
        ) from None
    except RuntimeError as error:
        if "magic number" not in str(error):
            raise
        return pickle.loads(Path(path).read_bytes())  # written by pickle, not by torch.save


def _load_weights(path: str) -> Any:
    try:
        # This unpickler builds tensors and plain containers only, and runs nothing from the file.
        return torch.load(path, map_location="meta", weights_only=True)
    except pickle.UnpicklingError:
        raise _untrusted("may be a pickled model") from None
    except Exception as error:
        raise InputError(f"it is not a whole file from torch.save ({one_line(error)}).") from None


def _untrusted(what: str) -> InputError:
    return InputError(
        f"it {what}, and drawing it runs code from the file. "
        "If you trust the file, add --trust-pickle."
    )


def _load_torchscript(path: str) -> Any:
    """Load through torch's C++ reader, since torch 2.16 has no torch.jit.load."""
    from fxdraw.capture.torch_private import CompilationUnit, import_ir_module, wrap_cpp_module

    return wrap_cpp_module(
        import_ir_module(CompilationUnit(), path, torch.device("cpu"), {}, False)
    )


def _archive_members(path: str) -> list[str]:
    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return archive.namelist()
    return []
