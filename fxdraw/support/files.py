"""Writing files whole or not at all."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import tempfile
import uuid
from pathlib import Path
from typing import TypeAlias

from fxdraw.errors import FxDrawError, nearest, one_line

AnyPath: TypeAlias = "str | bytes | os.PathLike[str]"


def write_whole(path: AnyPath, data: bytes) -> None:
    """Replace the file with `data` in one step; on any failure the old file stays."""
    given = Path(os.fsdecode(path))
    if given.exists() and not given.is_file():
        given.write_bytes(data)  # a pipe or a device cannot be replaced
        return
    _refuse_read_only(given)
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


def check_writable(path: Path, *, is_folder: bool = False) -> None:
    """Find out before long work whether a path can be written. It leaves nothing behind.

    Raises:
        OSError: It cannot.
    """
    if not is_folder:
        _refuse_read_only(path)
        if path.exists() and not path.is_file():
            return
    folder = path.resolve() if is_folder else path.resolve().parent
    try:
        tempfile.TemporaryFile(dir=next(filter(Path.exists, [folder, *folder.parents]))).close()
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None


def _refuse_read_only(path: Path) -> None:
    """Raise as `open` would. Replacing a file needs no right to it, and root has every right."""
    if path.is_file() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        reason = "The file is read-only. Make it writable, or give another name"
        raise PermissionError(errno.EACCES, reason, str(path))


def nearest_files(missing: Path) -> str:
    """Return a space and a sentence that names similar files beside a path, if there are any."""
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
