"""Loading the model that a source names."""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torch import nn
from torch.export import ExportedProgram

from fxdraw.cli.checkpoints import NO_GRAPH, holds_tensors, load_model
from fxdraw.cli.constructors import example_call, made_by, missing_arguments, parse_arguments
from fxdraw.cli.sources import SourceSpec
from fxdraw.errors import CaptureError, InputError, nearest
from fxdraw.support.files import nearest_files


@contextlib.contextmanager
def loaded(source: SourceSpec, options: argparse.Namespace) -> Iterator[Any]:
    """Load the model, and keep its folder importable, since `forward` may import too."""
    is_file = source.kind == "pickle" or source.place.lower().endswith(".py")
    folder = Path(source.place).expanduser().resolve().parent if is_file else Path.cwd()
    with _importing_from(folder):
        if source.kind == "pickle":
            model = load_model(source.place, source.member, is_trusted=options.trust_pickle)
            yield _as_model(model, source, has_inputs=False)
        else:
            parse_arguments(source.arguments)  # before the import, which may take long
            value = _fetch(_import(source.place, is_file), source.member)
            model = _as_model(value, source, has_inputs=bool(options.input))
            with _advising_arguments(model, source):
                yield model


@contextlib.contextmanager
def _advising_arguments(model: Any, source: SourceSpec) -> Iterator[None]:
    """Hint that a function which fails on tensors may be meant to make the model."""
    try:
        yield
    except CaptureError as error:
        if not isinstance(model, nn.Module | ExportedProgram):
            example = example_call(source, missing_arguments(model, [], {}))
            error.args = (f"{error}\n(If the function makes the model, write {example}.)",)
        raise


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
        hint = _nearest_modules(error.name or "")
        raise InputError(f"{error}.{hint} Check the name, or install the package.") from None


def _nearest_modules(missing: str) -> str:
    package, _, name = missing.rpartition(".")
    folders = getattr(sys.modules.get(package), "__path__", []) if package else None
    alike = nearest(name, (each.name for each in pkgutil.iter_modules(folders)), likeness=0.75)
    return f" Nearest: {alike}." if alike else ""


def _import_file(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"there is no file {path}.{nearest_files(path)}")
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


def _as_model(value: Any, source: SourceSpec, *, has_inputs: bool) -> Any:
    if callable(value) and not isinstance(value, nn.Module | ExportedProgram):
        maker, value = value, made_by(value, source, has_inputs=has_inputs)
        if value is maker:
            return value
    elif source.arguments:
        raise InputError("it is no class or function, so it takes no arguments. Leave them out.")
    if isinstance(value, nn.Module | ExportedProgram):
        return value
    if holds_tensors(value):
        raise InputError(NO_GRAPH)
    raise InputError(
        f"it gives a {type(value).__name__}. Name a module, or a class or function that makes one."
    )
