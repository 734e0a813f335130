"""Opening saved graphs. Nothing here imports torch or runs code from a file."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from fxdraw.drawing import Drawing
from fxdraw.errors import InputError, InputTypeError, MissingFileError
from fxdraw.graph import json_form
from fxdraw.readers.pt2.archive import read_archive


def load(path: str | os.PathLike[str], **view: Any) -> Drawing:
    """Open a .json that fxdraw saved, or a .pt2 from torch.export.save.

    Args:
        path: The file.
        **view: The options in docs/views.md. They overrule those saved in the file.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"load takes the path of a file, not a {type(path).__name__}.")
    file = Path(path).expanduser()
    if not file.exists():
        raise MissingFileError(f"{file}: There is no such file.")
    try:
        drawing = _read(file)
    except InputError as error:
        raise InputError(f"{file}: {' '.join(str(error).split())[:300]}") from None
    return drawing.view(**view) if view else drawing


def _read(file: Path) -> Drawing:
    kind = file.suffix.lower()
    if kind not in (".json", ".pt2") or not file.is_file():
        raise InputError("fxdraw.load reads .json and .pt2 files.")
    with file.open("rb") as stream:
        start = stream.read(2)
    if not start:
        raise InputError("It is empty.")
    if kind == ".pt2":
        if start.startswith(b"{"):
            raise InputError("It is JSON, not an archive. If fxdraw saved it, name it .json.")
        return Drawing(read_archive(file), {})
    if start == b"PK":
        raise InputError("It is an archive, not JSON. If torch.export.save wrote it, name it .pt2.")
    if file.stat().st_size > json_form.MAX_BYTES:
        raise InputError(f"It is over {json_form.MAX_BYTES >> 20} MiB, the limit.")
    return Drawing(*json_form.loads(file.read_bytes()))
