"""Unpacks a zipped folder of traces or logs, as a bug report has one."""

from __future__ import annotations

import contextlib
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from fxdraw.errors import InputError
from fxdraw.readers.decoding import MAX_TEXT

_MAX_MEMBERS = 100_000
#: By the end of a member's name: what the archive is instead, and what to do with it.
_OF_TORCH = {
    ("/.data/extern_modules",): (
        "It is from torch.package. Load its model with torch.package.PackageImporter, and give "
        "that to fxdraw.draw."
    ),
    ("/models/model.json", "exported_program.json"): "It is from torch.export.save. Name it .pt2.",
    (
        "/data.pkl",
    ): "It is from torch.save. Load its model with torch, and give that to fxdraw.draw.",
}


def advice_on(names: list[str]) -> str:
    """Say what to do with an archive of torch's own, or return "" for any other."""
    found = (text for ends, text in _OF_TORCH.items() if any(n.endswith(ends) for n in names))
    return next(found, "")


@contextlib.contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """Give the innermost folder that holds all of an archive, or its only file."""
    with tempfile.TemporaryDirectory(prefix="fxdraw-") as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                members = [m for m in archive.infolist() if not m.filename.startswith("__MACOSX")]
                if advice := advice_on(archive.namelist()):
                    raise InputError(advice)
                if len(members) > _MAX_MEMBERS or sum(m.file_size for m in members) > MAX_TEXT:
                    raise InputError(
                        f"It has over {_MAX_MEMBERS:,} files or {MAX_TEXT >> 30} GiB, the limit. "
                        "Unpack the part that you need."
                    )
                archive.extractall(folder, members)
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
            raise InputError("It is a zip file that is cut short, or has a password.") from None
        inner = Path(folder)
        while inner.is_dir() and len(own := [e for e in inner.iterdir() if e.name[0] != "."]) == 1:
            inner = own[0]
        yield inner
