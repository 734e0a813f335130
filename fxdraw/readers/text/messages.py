"""Reading Dynamo's messages on graph breaks, recompilations and failures, logged or live."""

from __future__ import annotations

import re

from fxdraw.analysis.compiled.collector import Guard
from fxdraw.graph.model import FAILED, Break, Source, Stack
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
_TORCHS = re.compile(
    r"-packages[\\/]torch[\\/]|[\\/]torch[\\/](?:_\w+|nn|autograd)[\\/.]|^<frozen"
    r"|[\\/]fxdraw[\\/](?:cli[\\/]|__main__)|bin[\\/]fxdraw$"
)
_STANDARD_LIBRARY = re.compile(
    r"[\\/](?:lib(?:64)?[\\/]python3[\d.]*t?|Lib)[\\/](?!site-packages|dist-packages)"
)
#: What follows these words in an error is the user's stack.
_USERS_FRAMES = re.compile(
    r"from user code:|Found from ?:|Original traceback:|User code traceback:|raised this error:"
)
_ADVICE = (
    "consider using",
    "Caused by",
    "For more",
    "For extended",
    "If you suspect",
    "For C++",
    "Set TORCH",
    "Hint:",
    "You can suppress",
    "Developer debug",
)
_GIVING_UP = re.compile(
    "Unsupported|UserError|SkipFrame|LimitExceeded|RestartAnalysis|Observed|KeyboardInterrupt"
)
_GUARD = re.compile(r"(?:- )?(?P<entry>[!\d/]+/\d+: )?(?P<guard>.*?)(?:  (?P<remark>#.*))?")
_PLACE_OF_GUARD = re.compile(r"# (.{0,300}?) +# (\S{1,300}):(\d{1,9}) in ")
#: A guard that is checked later was nearer to passing. Any other guard comes after the first three.
_NEAREST_FIRST = tuple(
    map(
        re.compile,
        (
            "stride mismatch",
            r"size mismatch|\.size\(\)",
            "rank mismatch",
            " == ",
            "requires_grad mismatch",
            "dtype mismatch",
            "dispatch key|device|check_type_id|check_obj_id",
            "GLOBAL_STATE",
        ),
    )
)
_MAX_REASON = 500


def function_name(code_name: str) -> str:
    """Strip the name that Dynamo makes up for the code after a break."""
    while found := _RESUMED.match(code_name):
        code_name = found[1]
    return code_name.strip("<>")


def break_in(message: str) -> Break:
    """Read a break, without `after`. `skipped` is "?" if the function is not named."""
    own = message.partition("\nTraceback (most recent")[0]
    trace = own.rpartition("User code traceback:")[2]
    stack = _stack_in(trace)
    source = _users_line(stack)
    if source is None and (place := _PLACE.search(own)):
        source = Source(place[1], int(place[2]), "")
    skipped = ""
    if _SKIPS.search(own):
        named = _SKIPPED_FUNCTION.search(own)
        skipped = function_name(named[1]) if named else "?"
    return Break("", _reason(message), source, skipped=skipped, stack=stack)


def _stack_in(traceback: str) -> Stack:
    return read_stack(traceback, is_not_torchs) or read_stack(traceback, bool)


def _users_line(stack: Stack) -> Source | None:
    own = [site for site in stack if not _STANDARD_LIBRARY.search(site.source.file)] or stack
    return own[-1].source if own else None


def is_not_torchs(file: str) -> bool:
    return not _TORCHS.search(file)


def _reason(message: str) -> str:
    if found := _REASON.search(message):
        lines = message[found.start(1) :].splitlines()
    else:  # before torch 2.7, the reason for a skipped frame ends its traceback
        lines = re.findall(r"Unsupported: (.*)", message)[-1:] or message.splitlines()
    texts = (_PREAMBLE.sub("", line).strip() for line in lines)
    reason = next((text for text in texts if text), "unknown")
    return "a branch on a tensor's value" if reason.startswith(_BRANCH) else reason[:_MAX_REASON]


def failure_in(error: str, text: str) -> Break:
    """Read a failed compilation from its error's type and its message, or from a traceback."""
    head, *frames = _USERS_FRAMES.split(text)
    lines = (line.strip() for line in head.splitlines())
    said = [line for line in lines if line and not line.startswith(_ADVICE)]
    reason = " ".join(said[:2]).removeprefix(f"{error}: ")
    stack = next(filter(None, map(_stack_in, frames)), ())
    return Break("", f"{error}: {reason}"[:_MAX_REASON], _users_line(stack), FAILED, stack=stack)


def is_a_failure(error: str) -> bool:
    """Return whether an error of this type is a fault, and not Dynamo's way to leave a function."""
    return not _GIVING_UP.search(error)


def guards_in(text: str) -> list[Guard]:
    """Read the failed guards, as in "- 2/0: tensor 'x' size mismatch", the nearest miss first."""
    guards: list[Guard] = []
    for line in text.splitlines():
        line = re.sub(r'^"(.*)",?$', r"\1", line.strip())
        if line.strip("[]") and not _HEADING.search(line):
            found = _GUARD.fullmatch(line)
            if found and (found["entry"] or not guards):
                place = _PLACE_OF_GUARD.search(found["remark"] or "")
                source = Source(place[2], int(place[3]), place[1].strip()) if place else None
                guards.append(Guard(found["guard"].strip(), source))
    return sorted(dict.fromkeys(guards), key=_distance) or [Guard("unknown")]


def _distance(guard: Guard) -> int:
    return next((at for at, words in enumerate(_NEAREST_FIRST) if words.search(guard.text)), 3)
