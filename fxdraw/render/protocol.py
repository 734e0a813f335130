"""Messages between fxdraw and its own Graphviz process: each is a length, then that many bytes."""

from __future__ import annotations

import io
import marshal
import os
from typing import IO, Any

_HEADER = 8
_CHUNK = 1 << 16


def send(pipe: IO[bytes], message: Any) -> None:
    data = marshal.dumps(message)
    write_all(pipe, len(data).to_bytes(_HEADER, "big") + data)


def send_file(pipe: IO[bytes], file: IO[bytes]) -> None:
    write_all(pipe, os.fstat(file.fileno()).st_size.to_bytes(_HEADER, "big"))
    while chunk := file.read(_CHUNK):
        write_all(pipe, chunk)


def receive(pipe: IO[bytes]) -> Any:
    return marshal.loads(receive_bytes(pipe))


def receive_bytes(pipe: IO[bytes]) -> bytes:
    """Read one message, or raise EOFError if the other side has gone."""
    return _read_exactly(pipe, int.from_bytes(_read_exactly(pipe, _HEADER), "big"))


def write_all(pipe: IO[bytes], data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[pipe.write(rest) :]


def _read_exactly(pipe: IO[bytes], size: int) -> bytes:
    data = io.BytesIO()
    while missing := size - data.tell():
        if not data.write(pipe.read(min(missing, _CHUNK))):
            raise EOFError
    return data.getvalue()
