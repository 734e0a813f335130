"""Choosing names for files, so that they are safe anywhere and replace nothing of the user's."""

from __future__ import annotations

import itertools
import os
import re
import unicodedata
from collections.abc import Container
from pathlib import Path

from fxdraw.errors import warn
from fxdraw.export.signatures import is_own

_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_MAX_STEM_BYTES = 150


class OutputFolder:
    """Hands out paths that differ even where case is ignored. Write them with `write_signed`.

    Args:
        sources: The resolved paths of the files that are being read, which must stay.
    """

    def __init__(self, path: Path, sources: Container[Path] = ()) -> None:
        self._path, self._sources = path, sources
        self._taken: set[str] = set()

    def reserve(self, stem: str) -> None:
        self._taken.add(stem.casefold())

    def claim(self, wish: str, *extensions: str) -> list[Path]:
        """Return a path for each extension, with the first stem that is free for all of them.

        After "net" come "net-2", "net-3" and so on. It warns if a file of the user's is in the way.
        """
        first = safe_stem(wish)
        in_the_way: list[Path] = []
        for stem in itertools.chain([first], (f"{first}-{n}" for n in itertools.count(2))):
            if stem.casefold() in self._taken:
                continue
            self.reserve(stem)
            paths = [self._path / f"{stem}.{extension}" for extension in extensions]
            if any(path.resolve() in self._sources for path in paths):
                continue
            others = [path for path in paths if os.path.lexists(path) and not is_own(path)]
            if not others:
                break
            in_the_way += others
        if in_the_way:
            warn(
                f"{in_the_way[0]} is a file that you made, named or edited, so the name {stem} is "
                "used instead. To replace the file, delete it or name it as the output."
            )
        return paths


def safe_stem(wish: str) -> str:
    """Return a name, without an extension, that any file system takes."""
    stem = re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFC", wish))
    stem = stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore").strip(".-") or "graph"
    return f"_{stem}" if _WINDOWS_DEVICES.match(stem) else stem
