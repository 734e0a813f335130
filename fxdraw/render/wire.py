"""Messages between fxdraw and its own Graphviz process."""

from __future__ import annotations

import marshal
from typing import IO, Any

_HEADER = 8


def send(pipe: IO[bytes], message: Any) -> None:
    data = marshal.dumps(message)
    write_all(pipe, len(data).to_bytes(_HEADER, "big") + data)


def receive(pipe: IO[bytes]) -> Any:
    """The next message; raises EOFError if the other side has gone."""
    size = int.from_bytes(_read_exactly(pipe, _HEADER), "big")
    return marshal.loads(_read_exactly(pipe, size))


def write_all(pipe: IO[bytes], data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[pipe.write(rest) :]


def _read_exactly(pipe: IO[bytes], size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        chunk = pipe.read(min(size - len(data), 1 << 16))
        if not chunk:
            raise EOFError
        data += chunk
    return data
