"""Tells apart the runs in a TORCH_TRACE folder, whose files' names end in random letters."""

from __future__ import annotations

import re
from datetime import datetime, timedelta
from pathlib import Path

from fxdraw.readers.decoding import lines_of

_RANK = re.compile(r"_rank_(\d+)_")
_TIME = re.compile(r"[VDIWEC](\d{4} \d\d:\d\d:\d\d\.\d{1,6})")


def newest_run(files: list[Path]) -> tuple[list[Path], list[Path]]:
    """Return the files of the newest run, one for each rank, and all others."""
    starts = {file: _start_of(file) for file in files if file.is_file() and file.stat().st_size}
    newest_first = sorted(starts, key=starts.__getitem__, reverse=True)
    by_rank: dict[str, Path] = {}
    for file in newest_first:
        rank = found[1] if (found := _RANK.search(file.name)) else ""
        if rank in by_rank or (by_rank and "" in (rank, *by_rank)):
            # An earlier run may have had more ranks.
            middle = starts[file] + (starts[newest_first[0]] - starts[file]) / 2
            by_rank = {key: each for key, each in by_rank.items() if starts[each] >= middle}
            break
        by_rank[rank] = file
    own = list(by_rank.values())
    return own, [file for file in newest_first if file not in own]


def _start_of(file: Path) -> datetime:
    """Return the time of a trace's first line, which outlasts copying but has no year."""
    changed = datetime.fromtimestamp(file.stat().st_mtime)
    found = _TIME.search(next(lines_of(file.open("rb", buffering=0)), "")[:200])
    for year in (changed.year, changed.year - 1) if found else ():
        try:
            start = datetime.strptime(f"{year}{found and found[1]}", "%Y%m%d %H:%M:%S.%f")
        except ValueError:
            continue
        if start <= changed + timedelta(days=1):  # the job may have run in another time zone
            return start
    return changed
