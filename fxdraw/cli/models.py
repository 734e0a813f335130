"""Loading the model that a source names."""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import importlib
import importlib.util
import inspect
import pickle
import sys
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram

from fxdraw.cli.sources import Source
from fxdraw.errors import InputError, nearest, one_line
from fxdraw.hub.models import build

_NO_GRAPH = (
    "it holds weights (a state dict) but no graph. Name the model's code instead, "
    "as in file.py:MyModel."
)


@contextlib.contextmanager
def loaded(source: Source, options: argparse.Namespace) -> Iterator[Any]:
    """The model. Its folder stays importable meanwhile, since `forward` may import too."""
    is_file = source.kind == "pickle" or source.place.lower().endswith(".py")
    folder = Path(source.place).expanduser().resolve().parent if is_file else Path.cwd()
    with _importing_from(folder):
        if source.address:
            yield build(source.address)
        elif source.kind == "pickle":
            yield _as_model(_unpickle(source.place, options.trust_pickle), False)
        else:
            yield _as_model(
                _fetch(_import(source.place, is_file), source.name), bool(options.input)
            )


@contextlib.contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    path, argv, before = sys.path[:], sys.argv, set(sys.modules)
    sys.path[:0] = [str(folder), str(Path.cwd())]
    sys.argv = argv[:1]  # a script's own argument parser must not see our flags
    try:
        yield
    finally:
        # Two sources may each have a sibling called `layers.py`.
        new = set(sys.modules) - before
        siblings = {name for name in new if _lies_in(folder, name) and folder != Path.cwd()}
        for name in new:
            if name.partition(".")[0] in siblings:
                del sys.modules[name]
        sys.path[:], sys.argv = path, argv


def _lies_in(folder: Path, module_name: str) -> bool:
    spec = getattr(sys.modules[module_name], "__dict__", {}).get("__spec__")
    places = spec and [spec.origin, *(spec.submodule_search_locations or ())]
    return any(place and Path(place).parent == folder for place in places or ())


def _import(place: str, is_file: bool) -> Any:
    try:
        return _import_file(Path(place).expanduser()) if is_file else importlib.import_module(place)
    except ModuleNotFoundError as error:
        raise InputError(f"{error}. Check the name, or install the package.") from None


def _import_file(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"there is no file {path}.")
    path = path.resolve()
    packages: list[str] = []
    root = path.parent
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        packages.insert(0, root.name)
        root = root.parent
    if packages and path.stem.isidentifier():  # as part of its package, for relative imports
        sys.path.insert(0, str(root))
        return importlib.import_module(".".join([*packages, path.stem]))
    name = path.stem
    if not name.isidentifier() or name in sys.modules or name in sys.stdlib_module_names:
        name = f"source_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    spec = importlib.util.spec_from_file_location(name, path)
    if not spec or not spec.loader:
        raise InputError("Python does not import this file. Name it with a lower-case .py.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _fetch(owner: Any, dotted_name: str) -> Any:
    for name in dotted_name.split("."):
        if not hasattr(owner, name):
            public = (known for known in dir(owner) if not known.startswith("_"))
            raise InputError(f"it has no {name!r}. Nearest: {nearest(name, public) or 'none'}.")
        owner = getattr(owner, name)
    return owner


def _as_model(value: Any, has_inputs: bool) -> Any:
    if callable(value) and not isinstance(value, nn.Module | ExportedProgram):
        try:
            inspect.signature(value).bind()
        except TypeError as error:
            if has_inputs and not isinstance(value, type):
                return value  # the function is the model
            raise InputError(
                f"it cannot be called without arguments ({error}). Name a function that takes "
                "none and returns the model or, to draw a function of tensors, give --input."
            ) from None
        value = value()
    if isinstance(value, nn.Module | ExportedProgram):
        return value
    if _holds_tensors(value):
        raise InputError(_NO_GRAPH)
    raise InputError(
        f"it gives a {type(value).__name__}. Name a module, or a class or function that makes one."
    )


def _holds_tensors(value: object) -> bool:
    return isinstance(value, Mapping) and any(
        isinstance(item, torch.Tensor) or _holds_tensors(item) for item in value.values()
    )


def _unpickle(path: str, trusted: bool) -> Any:
    members = _archive_members(path)
    if any(name.endswith(("/models/model.json", "exported_program.json")) for name in members):
        raise InputError("it is from torch.export.save. Name it .pt2.")
    if any(name.endswith("/constants.pkl") for name in members):
        raise InputError("it is TorchScript, which has no FX graph. Name the model's code instead.")
    if trusted:
        try:
            return torch.load(path, map_location="cpu", weights_only=False)
        except RuntimeError as error:
            if "magic number" not in str(error):
                raise
            return pickle.loads(Path(path).read_bytes())  # written by pickle, not by torch.save
    try:
        # This unpickler builds tensors and plain containers only, and runs nothing from the file.
        return torch.load(path, map_location="meta", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            "it may be a pickled model, and loading one runs code from the file. "
            "If you trust the file, add --trust-pickle."
        ) from None
    except Exception as error:
        raise InputError(f"it is not a whole file from torch.save ({one_line(error)}).") from None


def _archive_members(path: str) -> list[str]:
    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return archive.namelist()
    return []
