"""Stripping what launchers, terminals and torch's logger put before a line."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_COLOR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
#: As in "V1225 19:40:08.145000 26679 torch/_dynamo/guards.py:5621] [2/1] [__recompiles] ".
_GLOG = re.compile(
    r"[VDIWEC]\d{4} (?P<time>[\d:.]{8,15}) +(?P<process>\d+) (?P<place>[^\]]{1,400}:\d+)\]"
    r"(?: \[(?P<compilation>[!\d/_-]{3,40})\])?(?: \[__\w{1,60}\])?(?: |$)"
)
#: Before torch 2.3: "[2023-10-10 12:00:00,123] [0/0] torch._dynamo.output_graph.__graph: [DEBUG] ".
_OLD_LOG = re.compile(
    r"\[\d{4}-\d\d-\d\d (?P<time>[\d:,]{8,15})\](?P<process>)"
    r"(?: \[(?P<compilation>[\d/_]{3,40})\])?"
    r" (?P<place>torch[\w.]{0,200}): \[[A-Z]{4,8}\] ?"
)
#: Each names a process: torchrun's, mpirun's, srun's, Ray's and Docker Compose's.
_PROCESS = (
    r"\[(?:rank|default|trainer|worker) ?\d+\]:?|\[\d+,\d+\]<std\w+>:|\d{1,5}:(?= |$)"
    r"|\(\w+ pid=\d+[^)]{0,60}\)|[\w.-]{1,60}[-_]\d+ +\|"
)
_TIME = (
    r"\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?"
    r"(?: (?:- |\| )?\[?(?:DEBUG|INFO|WARNING)\]?:?(?: [-|])?)?"
)
#: The last two mark a quotation and an error in pytest.
_OUTER = re.compile(rf" {{0,8}}(?:(?P<process>{_PROCESS})|{_TIME}|>|E(?= {{3}}|$)) ?")
_RANK = re.compile(r"\[rank ?(\d+)\]")
_LAST_NUMBER = re.compile(r"(\d+)\D*$")
#: With the file's name, as grep gives it for several files.
_LINE_NUMBER = re.compile(r"^(?:[\w./-]{1,200}\.\w+[:-]| *)(?P<number>\d{1,9})(?:[:\t-]|$)")
_SAMPLE = 300
#: A logger's own prefix is looked for this far into a line.
_REACH = 300


class LogLine(NamedTuple):
    #: What the launcher said of the process that printed it, if anything.
    launcher: str
    text: str
    #: The rest is from torch's logger, and empty without it.
    process: str = ""
    #: Equal for the lines of one message.
    message: str = ""
    #: Such as "0/1", for the second compilation of the first frame.
    compilation: str = ""


def without_line_numbers(lines: Iterable[str]) -> Iterator[str]:
    """Strip the numbers of `grep -n` and `cat -n`. Unlike the ranks of srun, those only grow."""
    lines = iter(lines)
    first = list(itertools.islice(lines, _SAMPLE))
    numbers = [int(found["number"]) for found in map(_LINE_NUMBER.match, first) if found]
    steps = [b - a for a, b in itertools.pairwise(numbers)]
    if steps.count(1) < 2 or min(steps) < 1:
        return itertools.chain(first, lines)
    return (_LINE_NUMBER.sub("", line, count=1) for line in itertools.chain(first, lines))


def split(line: str) -> LogLine:
    line = line.replace("\N{NO-BREAK SPACE}", " ")  # from a web page
    if "\x1b" in line:
        line = _COLOR.sub("", line)
    if "]" in line[:_REACH]:
        found = _GLOG.search(line, 0, 2 * _REACH) or _OLD_LOG.search(line, 0, 2 * _REACH)
        if found and found.start() < _REACH and not line.startswith("\t"):
            before, text = line[: found.start()], line[found.end() :]
            rank = _RANK.search(before)
            launcher = _without_outer(before)[0] or (rank[0] if rank else "")
            compilation = (found["compilation"] or "").partition("_")[0]  # less the attempt
            return LogLine(
                launcher, text, found["process"], found["time"] + found["place"], compilation
            )
    return LogLine(*_without_outer(line))


def _without_outer(line: str) -> tuple[str, str]:
    """Split a line into the launchers' names for its process, and the rest."""
    names, position = "", 0
    for _ in range(4):
        found = _OUTER.match(line, position)
        if found is None:
            break
        names, position = names + (found["process"] or ""), found.end()
    return names, line[position:]


def process_name(launcher: str, process: str) -> str:
    """Return a name such as "rank1" or "pid123", or "" if nothing is known."""
    if "pid=" not in launcher and (number := _LAST_NUMBER.search(launcher)):
        return f"rank{number[1]}"
    number = re.search(r"pid=(\d+)", launcher)
    return f"pid{process or number[1]}" if number else process and f"pid{process}"
