"""Writing files whole, under names that are safe."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import unicodedata
import uuid
from pathlib import Path
from typing import TypeAlias

from fxdraw.errors import FxDrawError, nearest, one_line

AnyPath: TypeAlias = "str | bytes | os.PathLike[str]"

_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_MAX_STEM_BYTES = 150


def write_whole(path: AnyPath, data: bytes) -> None:
    """Replace the file with `data` in one step; on any failure the old file stays."""
    given = Path(os.fsdecode(path))
    if given.exists() and not given.is_file():
        given.write_bytes(data)  # a pipe or a device cannot be replaced
        return
    target = given.resolve()
    draft = target.with_name(f".fxdraw-{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(data)
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(given)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def nearest_files(missing: Path) -> str:
    """A sentence, after a space, that names the like files beside it. Empty if there are none."""
    try:
        names = os.listdir(missing.parent)
    except (OSError, ValueError):
        return ""
    alike = nearest(missing.name, names, likeness=0.6)
    return f" Nearest: {alike}." if alike else ""


def open_in_viewer(path: Path) -> None:
    import graphviz

    try:
        graphviz.view(path, quiet=True)
    except (OSError, RuntimeError) as error:
        raise FxDrawError(
            f"{path} is written, but no viewer opened it ({one_line(error)})."
        ) from None


class FileNames:
    """Hands out stems that are safe on any file system and differ even where case is ignored."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def claim(self, wish: str) -> str:
        stem = re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFC", wish))
        stem = stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore").strip(".-") or "graph"
        if _WINDOWS_DEVICES.match(stem):
            stem = f"_{stem}"
        name, count = stem, 1
        while name.casefold() in self._taken:
            count += 1
            name = f"{stem}-{count}"
        self._taken.add(name.casefold())
        return name
