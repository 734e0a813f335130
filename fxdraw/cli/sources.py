"""Parsing SOURCE arguments, without torch and without running the user's code."""

from __future__ import annotations

import contextlib
import os
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fxdraw.errors import InputError, one_line
from fxdraw.hub.address import Address, parse_address
from fxdraw.readers.text.code import BY_FX
from fxdraw.readers.text.folders import is_debug_folder
from fxdraw.readers.zipped import advice_on
from fxdraw.support.files import nearest_files

SourceKind = Literal["code", "hub", "saved", "dot", "pickle"]
STDIN = "-"

#: By extension. These are also the files that a folder stands for.
_KINDS: dict[str, SourceKind] = {
    ".dot": "dot",
    ".gv": "dot",
    ".json": "saved",
    ".pt2": "saved",
    ".pt": "pickle",
    ".pth": "pickle",
    ".pkl": "pickle",
}
_DOTTED = r"[^\W\d]\w*(?:\.\w+)*"
_CODE = re.compile(
    rf"(?P<place>{_DOTTED}|.+?\.(?i:py)):(?P<name>{_DOTTED})\s*(?P<arguments>\(.*)?", re.DOTALL
)
_FORMS = (
    "package.module:name, file.py:name, hf://ORG/NAME, a folder, "
    "a .json, .pt2, .dot or pickle file, a log, or - for stdin"
)


@dataclass(frozen=True)
class SourceSpec:
    """A parsed SOURCE argument."""

    kind: SourceKind
    #: A file's path, a module's name, or what the user wrote for a model of the hub.
    place: str
    #: What to call the picture.
    name: str
    #: The attribute to fetch from code, or the key to take from a checkpoint.
    member: str = ""
    #: For code, what to call it with, as in "(17, bias=False)".
    arguments: str = ""
    #: For the hub, where the model is.
    address: Address | None = None

    def __str__(self) -> str:
        return f"{self.place}:{self.member}{self.arguments}" if self.member else self.place


def find_sources(given: str) -> list[SourceSpec]:
    """Return the source that an argument names, or each source in a folder."""
    if address := parse_address(given):
        return [SourceSpec("hub", given, address.name, address=address)]
    if given == STDIN:
        return [SourceSpec("saved", STDIN, "graph")]
    path = Path(given).expanduser()
    if given and os.path.isdir(path):
        return _in_folder(path)
    if os.path.isfile(path):
        if path.suffix.lower() == ".py" and not _is_printed_by_fx(path):
            raise InputError(f"say which model in the file to draw, as in {given}:MyModel.")
        return [_file(path)]
    file, _, key = given.rpartition(":")
    if os.path.isfile(checkpoint := Path(file).expanduser()) and _kind(checkpoint) == "pickle":
        return [SourceSpec("pickle", str(checkpoint), f"{checkpoint.stem}.{key}", key)]
    if code := _CODE.fullmatch(given):
        return [
            SourceSpec("code", code["place"], code["name"], code["name"], code["arguments"] or "")
        ]
    raise InputError(f"no such file or folder.{nearest_files(path) or _how_to_write(given)}")


@contextlib.contextmanager
def errors_naming(source: SourceSpec | str) -> Iterator[None]:
    """Turn any error, `sys.exit` too, into an InputError that names the source."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise InputError(f"{source}: {one_line(error).removeprefix(f'{source}: ')}") from None


def _how_to_write(given: str) -> str:
    module, _, name = given.rpartition(".")
    if re.fullmatch(_DOTTED, module) and name[:1].isupper():
        return f" For a class, write {module}:{name}."
    return f" A source is {_FORMS}."


def _in_folder(folder: Path) -> list[SourceSpec]:
    if is_debug_folder(folder):
        return [SourceSpec("saved", str(folder), folder.resolve().name)]
    files = sorted(file for file in folder.iterdir() if not file.name.startswith("."))
    found = [_file(file) for file in files if file.is_file() and file.suffix.lower() in _KINDS]
    found = found or [_file(file) for file in files if file.suffix.lower() == ".ckpt"]
    if not found:
        raise InputError(f"the folder holds no {', '.join(_KINDS)} or .ckpt file.")
    return found


def _file(path: Path) -> SourceSpec:
    return SourceSpec(_kind(path), str(path), Path(path.name.removesuffix(".gz")).stem)


def _kind(path: Path) -> SourceKind:
    """Classify a file. An archive of any name may be torch's, and any text may hold graphs."""
    suffix = path.suffix.lower()
    if suffix in _KINDS:
        return _KINDS[suffix]
    return "pickle" if suffix == ".ckpt" or _is_of_torch(path) else "saved"


def _is_of_torch(path: Path) -> bool:
    with contextlib.suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as archive:
        return bool(advice_on(archive.namelist()))
    return False


def _is_printed_by_fx(path: Path) -> bool:
    with path.open(errors="replace") as file:
        return path.name.startswith("fx_graph_") or any(map(BY_FX.search, file.readlines(2**20)))
