"""What the words on the command line stand for. Nothing here imports torch or runs user code."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass
from pathlib import Path

from fxdraw.errors import InputError
from fxdraw.hub.address import Address, parse_address
from fxdraw.readers.text.code import BY_FX
from fxdraw.readers.text.folders import is_of_torch

_KINDS = {".dot": "dot", ".gv": "dot", ".json": "saved", ".pt2": "saved"}
_KINDS |= {".pt": "pickle", ".pth": "pickle", ".pkl": "pickle"}
_DOTTED = r"[^\W\d]\w*(?:\.\w+)*"
_CODE = re.compile(rf"(?P<place>.+\.(?i:py)|{_DOTTED}):(?P<name>{_DOTTED})", re.DOTALL)
_FORMS = "package.module:name, file.py:name, hf://ORG/NAME, a folder, "
_FORMS += "a .json, .pt2, .dot or pickle file, a log, or - for stdin"
STDIN = "-"


@dataclass(frozen=True)
class Source:
    #: "code", "hub", "saved", "dot" or "pickle".
    kind: str
    #: A file's path, a module's name, or what the user wrote for a model of the hub.
    place: str
    #: What to call the picture; for code, also the attribute to fetch.
    name: str
    #: For "hub", where the model is.
    address: Address | None = None

    def __str__(self) -> str:
        return f"{self.place}:{self.name}" if self.kind == "code" else self.place


def find_sources(word: str) -> list[Source]:
    if address := parse_address(word):
        return [Source("hub", word, address.name, address)]
    path = Path(word).expanduser()
    if word == STDIN or (word and path.is_dir() and is_of_torch(path)):
        return [
            Source(
                "saved",
                word if word == STDIN else str(path),
                "graph" if word == STDIN else path.resolve().name,
            )
        ]
    if word and path.is_dir():
        files = sorted(file for file in path.iterdir() if not file.name.startswith("."))
        found = [_file(file) for file in files if file.is_file() and file.suffix.lower() in _KINDS]
        if not found:
            raise InputError(f"the folder holds no {', '.join(_KINDS)} file.")
        return found
    if path.is_file():
        if path.suffix.lower() == ".py" and not _is_printed_by_fx(path):
            raise InputError(f"say which model in the file to draw, as in {word}:MyModel.")
        return [_file(path)]
    if match := _CODE.fullmatch(word):
        return [Source("code", match["place"], match["name"])]
    raise InputError(f"no such file or folder. A source is {_FORMS}.")


def _file(path: Path) -> Source:
    """Any other kind of file may be a text with graphs."""
    name = Path(path.name.removesuffix(".gz")).stem
    return Source(_KINDS.get(path.suffix.lower(), "saved"), str(path), name)


def _is_printed_by_fx(path: Path) -> bool:
    with path.open(errors="replace") as file:
        return path.name.startswith("fx_graph_") or any(map(BY_FX.search, file.readlines(2**20)))


def read_dot(path: str) -> bytes:
    """The file's DOT as Graphviz wants it, however an editor or a shell saved it."""
    data = Path(path).read_bytes()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", errors="replace").encode()
    data = re.sub(rb"\r\n?", b"\n", data.removeprefix(codecs.BOM_UTF8))
    try:
        data.decode()
    except UnicodeDecodeError as error:
        if not re.search(rb"\bcharset\s*=", data):
            line = data.count(b"\n", 0, error.start) + 1
            raise InputError(f"line {line} is not UTF-8 text. Save the file as UTF-8.") from None
    return data
