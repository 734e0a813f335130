"""Reading Dynamo's messages on graph breaks and recompilations, logged or live."""

from __future__ import annotations

import re

from fxdraw.graph.model import Break, Source
from fxdraw.readers.stacks import read_stack

_PLACE = re.compile(r"in user code at (.{1,1000}):(\d{1,9})\s*$", re.M)
_REASON = re.compile(r"^(?:Graph Break )?Reason: (.*)", re.M)
#: What only wraps the true reason, which follows.
_PREAMBLE = re.compile(
    r"^(?:Unsupported: |Failed to handle graph break.*|Encountered graph break when.*"
    r"|Encountered graph break that.*|Cannot resume from graph break.*|Graph break: skip: .*)"
)
_BRANCH = ("Data-dependent branching", "Data-dependent jump", "generic_jump")
_SKIPS = re.compile(
    r"Skipping the function|skip(?:ping)? the frame|^Graph break: skip|frame skipped", re.M
)
_SKIPPED_FUNCTION = re.compile(r"frame skipped: (\S+) \(")
_HEADING = re.compile(r"triggered by|guard \d+ failures")
_RESUMED = re.compile(r"^torch_dynamo_resume_in_(.*?)_at_\d+$")
_NOT_USERS = re.compile(
    r"-packages[\\/]torch[\\/]|[\\/]torch[\\/](?:_\w+|nn|autograd)[\\/.]|^<frozen"
)


def function_name(code_name: str) -> str:
    """Strip the name that Dynamo makes up for the code after a break."""
    while found := _RESUMED.match(code_name):
        code_name = found[1]
    return code_name.strip("<>")


def break_in(message: str) -> Break:
    """Read a break, without `after`. `skipped` is "?" if the function is not named."""
    own = message.partition("\nTraceback (most recent")[0]
    trace = own.rpartition("User code traceback:")[2]
    stack = read_stack(trace, _is_users) or read_stack(trace, bool)
    source = stack[-1].source if stack else None
    if source is None and (place := _PLACE.search(own)):
        source = Source(place[1], int(place[2]), "")
    skipped = ""
    if _SKIPS.search(own):
        named = _SKIPPED_FUNCTION.search(own)
        skipped = function_name(named[1]) if named else "?"
    return Break("", _reason(message), source, skipped=skipped)


def _is_users(file: str) -> bool:
    return not _NOT_USERS.search(file)


def _reason(message: str) -> str:
    if found := _REASON.search(message):
        lines = message[found.start(1) :].splitlines()
    else:  # before torch 2.7, the reason for a skipped frame ends its traceback
        lines = re.findall(r"Unsupported: (.*)", message)[-1:] or message.splitlines()
    texts = (_PREAMBLE.sub("", line).strip() for line in lines)
    reason = next((text for text in texts if text), "unknown")
    return "a branch on a tensor's value" if reason.startswith(_BRANCH) else reason[:500]


def guard_in(text: str) -> str:
    """Read the first failed guard, as in "- 2/0: tensor 'x' size mismatch"."""
    lines = (line for line in text.splitlines() if line.strip(" []") and not _HEADING.search(line))
    first = next(lines, "unknown").strip(' ",')
    return re.sub(r"^(?:- )?(?:\d+/\d+: )?", "", first).split("  #")[0].strip()
