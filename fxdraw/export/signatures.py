"""Telling fxdraw's own files from all others, so that a name which it chose replaces only those.

A file under such a name gets a comment with a checksum of the rest. So a picture that someone has
edited, or pasted into a README, is no longer fxdraw's own.
"""

from __future__ import annotations

import re
import zlib
from pathlib import Path
from typing import NamedTuple

from fxdraw.support.files import write_whole

_WORD = b"fxdraw-checksum"
#: A signature lies within this many bytes of its file's start or end.
_MARGIN = 256


class _Comment(NamedTuple):
    """How a format holds a signature."""

    template: bytes
    #: What follows it at the end of the file.
    before: bytes = b""


_MARKUP = _Comment(b"<!-- %s -->\n")
#: By extension. Most other formats take this line, or ignore what follows their data.
_DEFAULT = _Comment(b"# %s\n")
_COMMENTS = {
    **dict.fromkeys(
        ("svg", "svg_inline", "html", "htm", "md", "drawio", "cmapx", "cmapx_np"), _MARKUP
    ),
    **dict.fromkeys(("dot", "gv", "canon", "xdot"), _Comment(b"// %s\n")),
    **dict.fromkeys(("eps", "ps", "ps2"), _Comment(b"%% %s\n", b"%%EOF")),
    **dict.fromkeys(("json0", "dot_json", "xdot_json"), _Comment(b',"comment": "%s"\n', b"}")),
    **dict.fromkeys(("tex", "tikz"), _Comment(b"%% %s\n")),
    "pptx": _Comment(b"%s"),
    "mmd": _Comment(b"%%%% %s\n"),
    "pdf": _Comment(b"%% %s\n", b"startxref"),
    "png": _Comment(b"tEXtComment\0%s", b"\0\0\0\0IEND"),
}
#: These formats name their producer at their start, and nobody edits them.
_PRODUCERS = {
    "json": re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"format":\s*"fxdraw"'),
    "netron": re.compile(rb'\s*\{\s*"signature":\s*"netron:fxdraw"'),
    "onnx": re.compile(rb"\x08.\x12\x06fxdraw", re.DOTALL),
}


def write_signed(path: Path, data: bytes) -> None:
    """Write a file under a name that fxdraw chose. Missing folders are made."""
    extension = _extension(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, data if extension in _PRODUCERS else _signed(data, extension))


def is_own(path: Path) -> bool:
    """Return whether a file is one that fxdraw wrote under a name of its choice, and unchanged."""
    extension = _extension(path)
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            if extension in _PRODUCERS:
                return bool(_PRODUCERS[extension].match(file.read(_MARGIN)))
            file.seek(max(path.stat().st_size - _MARGIN, 0))
            if _WORD not in file.read():
                return False
        data = path.read_bytes()
    except OSError:
        return False
    # git may have changed the line ends.
    return any(_is_signed(each, extension) for each in (data, data.replace(b"\r\n", b"\n")))


def _extension(path: Path) -> str:
    return path.suffix[1:].lower()


def _signed(data: bytes, extension: str) -> bytes:
    if extension == "pptx":  # a zip file ends with the length of its comment, and the comment
        comment = _signature(data[:-2], extension)
        return data[:-2] + len(comment).to_bytes(2, "little") + comment
    at = _place_in(data, extension)
    return data[:at] + _signature(data, extension) + data[at:]


def _is_signed(data: bytes, extension: str) -> bool:
    end = _place_in(data, extension)
    rest = data[: end - len(_signature(b"", extension))] + data[end:]
    return _signed(rest, extension) == data


def _place_in(data: bytes, extension: str) -> int:
    at = data.rfind(_COMMENTS.get(extension, _DEFAULT).before)
    return len(data) if at < 0 else at


def _signature(data: bytes, extension: str) -> bytes:
    template = _COMMENTS.get(extension, _DEFAULT).template
    comment = template % (b"%s %08x" % (_WORD, zlib.crc32(data)))
    if extension == "png":  # a chunk has its length, without its type, and a checksum of its own
        length, checksum = (n.to_bytes(4, "big") for n in (len(comment) - 4, zlib.crc32(comment)))
        return length + comment + checksum
    return comment
