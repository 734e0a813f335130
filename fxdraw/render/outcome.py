"""The result of a run of Graphviz, and whether to trust it."""

from __future__ import annotations

import math
import re
import signal
from dataclasses import dataclass

from fxdraw.errors import RenderError

BITMAPS = ("png", "jpg", "jpeg", "jpe", "gif", "bmp", "tif", "tiff", "webp")
#: How the Graphviz process begins a line that explains, should time run out, why it was slow.
SLOW_NOTE = "The fast layout was not used"
#: Graphviz reports most faults only on stderr, and draws on. A message of its own begins so.
#: Other lines are notes of system libraries, such as Fontconfig, Pango and CoreText.
_MESSAGE = re.compile(r"(Error|Warning):")
_HARMLESS = re.compile(
    r"^Fontconfig |^\(.*\): (Pango|GLib[\w-]*)-(WARNING|CRITICAL)|^\s*$"
    r"|^[^\"]*(may take a long time|graph is too large for .* Scaling by|no hard-coded metrics)"
    r"|^Warning: Orthogonal edges do not currently handle edge labels"
    rf"|^{SLOW_NOTE}"
)
_SCALED = re.compile(r"graph is too large for .* Scaling by ([\d.e-]+)")
_MAX_QUOTE = 600


@dataclass(frozen=True)
class Outcome:
    data: bytes
    stderr: str
    #: Why it stopped, if it did not finish.
    failure: str = ""

    @property
    def faults(self) -> list[str]:
        """Graphviz's errors and warnings, each once."""
        return [line for line in self._lines() if _MESSAGE.match(line)]

    def _lines(self) -> list[str]:
        lines = dict.fromkeys(self.stderr.splitlines())
        return [line for line in lines if not _HARMLESS.search(line)]

    @property
    def scale(self) -> float:
        """The factor by which a bitmap was shrunk to fit, or 1."""
        return math.prod(map(float, _SCALED.findall(self.stderr)))

    def picture(self, *, tolerates_warnings: bool = False) -> bytes:
        """Return the data, or raise RenderError if Graphviz failed or found a fault."""
        faults = self.faults
        if tolerates_warnings:
            faults = [fault for fault in faults if not fault.startswith("Warning")]
        if not self.failure and not faults:
            return self.data
        said = "\n".join(self._lines())
        said = said if len(said) <= _MAX_QUOTE else said[:_MAX_QUOTE] + "…"
        reason = self.failure or "it found a fault, so the picture would be wrong"
        raise RenderError(f"Graphviz drew nothing: {reason}." + (said and f" It said:\n{said}"))


def exit_reason(status: int) -> str:
    if status < 0:
        return f"it crashed or was killed ({signal.strsignal(-status)})"
    return f"it ended with status {status}"
