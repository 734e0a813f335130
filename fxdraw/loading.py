"""Opening saved graphs, printed ones and logs. Nothing here imports torch or runs their code."""

from __future__ import annotations

import gzip
import io
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from typing_extensions import Unpack

from fxdraw.analysis.compiled.history import history_of
from fxdraw.errors import InputError, InputTypeError, MissingFileError, warn
from fxdraw.graph import json_io
from fxdraw.graph.findings import DiffFindings
from fxdraw.graph.history import History
from fxdraw.graph.renaming import renamed
from fxdraw.graph.validation import DRAW_A_PART
from fxdraw.readers.decoding import GZIP, gzip_errors_explained, lines_of
from fxdraw.readers.pt2.archive import read_archive
from fxdraw.readers.text.causes import why_no_graph
from fxdraw.readers.text.folders import read_folder
from fxdraw.readers.text.log import read_lines
from fxdraw.readers.text.log_events import ParsedLog, graph_name
from fxdraw.readers.zipped import unpacked
from fxdraw.results.diff import Diff
from fxdraw.results.drawing import Drawing
from fxdraw.results.profile import Profile
from fxdraw.results.recording import Recording
from fxdraw.support.files import nearest_files
from fxdraw.views.options import ViewOptions

_MAX_WARNINGS = 5


def load(
    path: str | os.PathLike[str], **view: Unpack[ViewOptions]
) -> Drawing | Diff | Profile | Recording:
    """Open a saved graph, a printed graph or a log. It needs no torch, and runs no code of theirs.

    Args:
        path: A .json that fxdraw saved; a .pt2 from torch.export.save; a text with printed graphs
            or TORCH_LOGS output; a TORCH_TRACE file or folder; a torch_compile_debug or depyf
            folder. Any of these may be zipped, and a file gzipped.
        **view: Any of the `ViewOptions`. They overrule those saved in the file.

    Returns:
        Whichever was saved as .json. Otherwise a `Drawing` for one graph, and a `Recording` for
        several or for a log.

    Raises:
        InputError: It is missing, holds no graph, is damaged, or is past a limit.

    Example:
        >>> program = torch.export.export(nn.Linear(4, 2), (torch.ones(4),))
        >>> torch.export.save(program, "linear.pt2")
        >>> fxdraw.load("linear.pt2").save("linear.svg").name
        'linear.svg'
    """
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"load takes the path of a file, not a {type(path).__name__}.")
    if isinstance(path, str) and "\n" in path:
        raise InputError("load takes a path. For a text, use fxdraw.loads.")
    file = Path(path).expanduser()
    if not file.exists():
        raise MissingFileError(f"{file}: There is no such file.{nearest_files(file)}")
    try:
        drawing = _read_path(file)
    except InputError as error:
        raise InputError(f"{file}: {' '.join(str(error).split())[:400]}") from None
    return drawing.view(**view) if view else drawing


def loads(text: str | bytes, **view: Unpack[ViewOptions]) -> Drawing | Diff | Profile | Recording:
    """Read a printed graph, a log or fxdraw's JSON from a string. Otherwise it is as `load`.

    Args:
        text: What torch printed. It may lie amid other text, as in a bug report.
        **view: Any of the `ViewOptions`.

    Raises:
        InputError: It holds no graph, or is past a limit.

    Example:
        >>> gm = torch.fx.symbolic_trace(lambda x: x.relu() + 1)
        >>> (graph,) = fxdraw.loads(str(gm.graph)).graphs.values()
        >>> [node.name for node in graph.nodes]
        ['x', 'relu', 'add', 'output']
    """
    if not isinstance(text, str | bytes):
        raise InputTypeError(f"loads takes a text, not a {type(text).__name__}. Give str() of it.")
    data = text.encode(errors="replace") if isinstance(text, str) else text
    drawing = read_stream(io.BytesIO(data))
    return drawing.view(**view) if view else drawing


def read_stream(stream: IO[bytes], name: str = "") -> Drawing:
    """Read a stream by its content. `name` is for a graph that has none."""
    source: Any = io.BufferedReader(stream)
    start = _start_of(source)
    if start[257:262] == b"ustar":
        raise InputError("It is a tar archive. Unpack it, and give the folder.")
    if start.startswith(b"PK\x03\x04"):
        raise InputError(
            "It is an archive. If torch.export.save wrote it, name it .pt2. If it holds a model, "
            "load that with torch and give it to fxdraw.draw."
        )
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and b'"format"' in start[:64]:
        return _from_json(_whole(source))
    return _from_text(lambda log: read_lines(lines_of(source), log), name)


def _start_of(source: Any) -> bytes:
    """Return the first bytes of a stream, unpacked, and leave them in it."""
    start = bytes(source.peek(512))
    if start.startswith(GZIP):
        with gzip_errors_explained():
            start = zlib.decompressobj(wbits=31).decompress(start, 512)
    return start[:512]


def _whole(source: Any) -> bytes:
    with gzip_errors_explained():
        plain = gzip.open(source) if source.peek(2).startswith(GZIP) else source  # noqa: SIM115
        return bytes(plain.read(json_io.MAX_BYTES + 1))
    raise InputError("It is a gzip file that is cut short.")


def _read_path(file: Path, *, may_be_zipped: bool = True) -> Drawing:
    if file.is_dir():
        return _from_text(lambda log: read_folder(file, log), "")
    kind = file.suffix.lower()
    with file.open("rb") as stream:
        start = stream.peek(2)[:2]
        if not start:
            raise InputError("It is empty.")
        if kind == ".json":
            if start == b"PK":
                raise InputError(
                    "It is an archive, not JSON. If torch.export.save wrote it, name it .pt2."
                )
            _check_size(file.stat().st_size)
            return _from_json(stream.read())
        if kind != ".pt2" and start == b"PK" and may_be_zipped:
            with unpacked(file) as content:
                return _read_path(content, may_be_zipped=False)
        if kind != ".pt2":
            return read_stream(stream, Path(file.name.removesuffix(".gz")).stem)
    if start.startswith(b"{"):
        raise InputError("It is JSON, not an archive. If fxdraw saved it, name it .json.")
    return Drawing(read_archive(file), {})


def _check_size(size: int) -> None:
    if size > json_io.MAX_BYTES:
        raise InputError(f"It is over {json_io.MAX_BYTES >> 20} MiB, the limit. {DRAW_A_PART}")


def _from_json(data: bytes) -> Drawing:
    _check_size(len(data))
    saved = json_io.loads_document(data)
    if saved.history is not None:
        return Recording._of(saved.history, saved.view, saved.own_annotations)
    if saved.findings:
        return (Diff if isinstance(saved.findings, DiffFindings) else Profile)._restored(saved)
    return Drawing(saved.program, saved.view)


def _from_text(read: Callable[[ParsedLog], None], name: str) -> Drawing:
    log = ParsedLog()
    read(log)
    log.finish()
    history = history_of(log.collector, History())
    if not (history.programs or history.cards or history.recompilations):
        raise InputError(why_no_graph(log))
    if log.warnings:
        warn(" ".join(log.warnings[:_MAX_WARNINGS]))
    if log.is_a_log or len(history.programs) > 1:
        return Recording._of(history, {})
    (program,) = history.programs
    own = graph_name(log.untitled[0])
    return Drawing(renamed(program, name if name and own in ("graph", "Repro") else own), {})
