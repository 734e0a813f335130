"""Reading the folders that TORCH_TRACE, TORCH_COMPILE_DEBUG and depyf write."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from fxdraw.errors import InputError
from fxdraw.readers.decoding import lines_of
from fxdraw.readers.text.log import read_lines
from fxdraw.readers.text.log_events import ParsedLog
from fxdraw.readers.text.runs import newest_run

_TRACES = "dedicated_log_torch_trace_*"
_GRAPH = "fx_graph_readable.py"
#: Such as "model__0_backward_7.3": the graph's number, its stage, and the folder's number.
_STAGE_FOLDER = re.compile(r"__(\d+)_(forward|backward|inference)_\d+\.(\d+)$")
_DEPYF = "__compiled_fn_*.py"
#: The function's number, the stage, and its number among those of the function.
_DEPYF_NAME = re.compile(r"__compiled_fn_(\d{1,9})\w*[. ](\D+)[. _](\d{1,9})\.py")
_DEPYF_TITLES = {
    "captured graph": "__compiled_fn",
    "joint graph": "Joint graph",
    "forward graph": "Forward graph",
    "backward graph": "Backward graph",
    "after post grad": "AFTER POST GRAD",
    "kernel": "",
}
_TEXTS = (".py", ".txt", ".log", ".gz", ".out", ".err")
_MAX_NAMED = 5
_MAX_FILE = 256 * 2**20


def is_debug_folder(folder: Path) -> bool:
    return any(folder.glob(_TRACES)) or any(_stage_folders(folder)) or any(folder.glob(_DEPYF))


def read_folder(folder: Path, log: ParsedLog) -> None:
    """Read what torch or depyf wrote into a folder, or else all its texts."""
    traces, others = newest_run(list(folder.glob(_TRACES)))
    for file in sorted(traces, key=_natural):
        read_file(file, log)
    if others:
        names = ", ".join(sorted(file.name for file in others)[:_MAX_NAMED])
        rest = f" and {len(others) - _MAX_NAMED} more" * (len(others) > _MAX_NAMED)
        log.collector.notes.append(f"This is the folder's newest run. Others are in {names}{rest}.")
    for stage in sorted(_stage_folders(folder), key=_in_order_of_making):
        _read_stage(stage, log)
    _read_depyf(folder, log)
    log.is_a_log = True
    if not is_debug_folder(folder):
        files = [each for each in folder.iterdir() if each.suffix in _TEXTS and each.is_file()]
        if not files:
            raise InputError(
                "The folder has no TORCH_TRACE file, no torch_compile_debug run and no text file."
            )
        for file in sorted(files, key=_natural):
            read_file(file, log)


def _read_depyf(folder: Path, log: ParsedLog) -> None:
    """Read files such as "__compiled_fn_1.Forward_graph.0.py", in the order of the stages."""
    files = []
    for file in folder.glob(_DEPYF):
        found = _DEPYF_NAME.match(file.name)
        stage = re.sub(r"[_ ]", " ", found[2]).lower() if found else ""
        if found and stage in _DEPYF_TITLES:
            files.append(
                (int(found[1]), int(found[3]), list(_DEPYF_TITLES).index(stage), stage, file)
            )
    for number, _, _, stage, file in sorted(files):
        if stage == "kernel":
            log.add_code("", str(number), _text_of(file))
        else:
            read_file(file, log, _DEPYF_TITLES[stage], "", str(number))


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
