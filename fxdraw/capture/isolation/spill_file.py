"""Copies of large data in a temporary file, where they take no memory while unused."""

from __future__ import annotations

import mmap
import tempfile
from typing import IO

from fxdraw.errors import InputError

#: Each mapping holds a file open, so many copies share one.
_FILE_BYTES = 2**30


class SpillFile:
    """Hands out writable copies of bytes. A file goes with its last copy."""

    def __init__(self) -> None:
        self._mappings: list[mmap.mmap] = []
        self._file: IO[bytes] | None = None
        self._used = 0

    def copy_of(self, data: memoryview) -> memoryview:
        """Return a copy of contiguous data, at an address that stays valid."""
        try:
            if not self._mappings or self._used + data.nbytes > len(self._mappings[-1]):
                self._add_file(max(data.nbytes, _FILE_BYTES))
            assert self._file
            # A write reports a full disk, where a store to the mapping would crash.
            self._file.seek(self._used)
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"fxdraw keeps a copy of the model's large arrays in {tempfile.gettempdir()}, "
                f"which failed: {error.strerror}. Set TMPDIR to a folder with more room."
            ) from None
        start = self._used
        self._used += -(-data.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
        self._page_out()
        return memoryview(self._mappings[-1])[start : start + data.nbytes]

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._mappings = None, []

    def _add_file(self, size: int) -> None:
        if self._file:
            self._file.close()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._file.truncate(size)
        self._mappings.append(mmap.mmap(self._file.fileno(), size))
        self._used = 0

    def _page_out(self) -> None:
        """Let the system take back the memory of earlier copies. Their content stays."""
        if hasattr(mmap, "MADV_DONTNEED"):
            for mapping in self._mappings:
                mapping.madvise(mmap.MADV_DONTNEED)
