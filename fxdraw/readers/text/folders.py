"""Reading the folders that TORCH_TRACE and TORCH_COMPILE_DEBUG write."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from fxdraw.errors import InputError
from fxdraw.readers.decoding import lines_of
from fxdraw.readers.text.log import read_lines
from fxdraw.readers.text.log_events import ParsedLog

_TRACES = "dedicated_log_torch_trace_*"
_GRAPH = "fx_graph_readable.py"
#: Such as "model__0_backward_7.3": the graph's number, its stage, and the folder's number.
_STAGE_FOLDER = re.compile(r"__(\d+)_(forward|backward|inference)_\d+\.(\d+)$")
_MAX_FILE = 256 * 2**20


def is_debug_folder(folder: Path) -> bool:
    return any(folder.glob(_TRACES)) or any(_stage_folders(folder))


def read_folder(folder: Path, log: ParsedLog) -> None:
    if not is_debug_folder(folder):
        raise InputError("The folder is neither a TORCH_TRACE nor a torch_compile_debug folder.")
    for file in sorted(folder.glob(_TRACES), key=_natural):
        read_file(file, log)
    for stage in sorted(_stage_folders(folder), key=_in_order_of_making):
        _read_stage(stage, log)
    log.is_a_log = True


def read_file(
    file: Path, log: ParsedLog, title: str = "", process: str = "", number: str = ""
) -> None:
    with file.open("rb", buffering=0) as stream:
        read_lines(lines_of(stream), log, title, process, number)


def _stage_folders(folder: Path) -> Iterator[Path]:
    """Look only where torch puts its graphs, since `folder` may be any tree."""
    patterns = ("", "*__*/", "torchinductor/*/", "run_*/torchinductor/*/")
    for pattern in *patterns, "torch_compile_debug/run_*/torchinductor/*/":
        yield from (file.parent for file in folder.glob(pattern + _GRAPH) if file.is_file())


def _natural(path: Path) -> list[str]:
    return [part.zfill(20) for part in re.split(r"([0-9]+)", str(path))]


def _in_order_of_making(stage: Path) -> tuple[str, str]:
    found = _STAGE_FOLDER.search(stage.name)
    return str(stage.parent), found[3].zfill(20) if found else ""


def _read_stage(stage: Path, log: ParsedLog) -> None:
    found = _STAGE_FOLDER.search(stage.name)
    number, is_backward = (found[1], found[2] == "backward") if found else (stage.name, False)
    run = re.search(r"pid_(\d+)", stage.parent.parent.name)
    process = f"pid{run[1]}" if run else ""
    title = f"{'Backward' if is_backward else 'Forward'} graph {number}"
    read_file(stage / _GRAPH, log, title, process, number)
    if (after := stage / "fx_graph_transformed.py").is_file():
        read_file(after, log, "AFTER POST GRAD", process, number)
    if (code := stage / "output_code.py").is_file():
        log.add_code(process, number, _text_of(code))
        if (mappings := stage / "inductor_provenance_tracking_node_mappings.json").is_file():
            log.add_provenance(process, _text_of(mappings))


def _text_of(file: Path) -> str:
    if file.stat().st_size > _MAX_FILE:
        raise InputError(
            f"{file.name} is over {_MAX_FILE >> 20} MiB, the limit. Move it out of the folder."
        )
    with file.open("rb", buffering=0) as stream:
        return "\n".join(lines_of(stream))
