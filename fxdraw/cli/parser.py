"""An argument parser that helps with a mistyped command or flag."""

from __future__ import annotations

import argparse
import re
from typing import NoReturn

from fxdraw.errors import nearest
from fxdraw.support.terminal_text import visible


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if alike := self._nearest(message):
            message += f". Nearest: {alike}."
        super().error(visible(message))

    def _nearest(self, message: str) -> str:
        if unknown := re.match(r"unrecognized arguments:.*? (--?[\w-]+)", message):
            flags = re.findall(r"(?<= )--[a-z][\w-]*", self.format_help())
            return nearest(unknown[1], set(flags), likeness=0.6)
        if wrong := re.search(r"invalid choice: '(.*)' \(choose from (.*)\)", message):
            return nearest(wrong[1], re.findall(r"\w+", wrong[2]), likeness=0.6)
        return ""
