"""Draws one architecture into its folder, and notes what came of it."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import json
import os
import shlex
from pathlib import Path
from typing import Literal

import fxdraw
from fxdraw.cli import figure, model_flags
from fxdraw.cli.sources import find_sources
from fxdraw.errors import one_line
from fxdraw.graph.file_paths import with_short_paths
from fxdraw.hub.checkpoints import build
from scripts.atlas.architectures import LIBRARIES

#: It is written last, so a folder without it is drawn again.
RECORD = "entry.json"
FORMATS = ("svg", "html", "drawio", "tex", "pptx")
Outcome = Literal["draws", "draws in part", "fails", "does not build"]


@dataclasses.dataclass
class Entry:
    library: str
    name: str
    outcome: Outcome = "does not build"
    #: Why it fails, or what its inputs do not reach.
    reason: str = ""
    command: str = ""
    parameters: int | None = None
    flops: float | None = None
    #: Whether some of its ops have no formula for FLOPs.
    has_more_flops: bool = False
    formats: list[str] = dataclasses.field(default_factory=list)

    def folder(self, atlas: Path) -> Path:
        return atlas / self.library / self.name

    def save(self, atlas: Path) -> None:
        draft = self.folder(atlas) / f"{RECORD}.part"
        draft.write_text(json.dumps(dataclasses.asdict(self)), encoding="utf-8")
        draft.replace(draft.with_suffix(""))


def entries_in(atlas: Path) -> list[Entry]:
    return [Entry(**json.loads(file.read_bytes())) for file in sorted(atlas.glob(f"*/*/{RECORD}"))]


def make_entry(entry: Entry, atlas: Path, *, is_quick: bool) -> None:
    """Draw an architecture as its command does. This changes the working folder."""
    os.chdir(entry.folder(atlas))
    try:
        _draw(entry, is_quick=is_quick)
    except Exception as error:
        entry.reason = with_short_paths(one_line(error, 600))
    entry.save(atlas)


def _draw(entry: Entry, *, is_quick: bool) -> None:
    arguments = LIBRARIES[entry.library].arguments(entry.name, Path.cwd())
    entry.command = shlex.join(["fxdraw", "figure", *arguments, "-f", ",".join(FORMATS)])
    parser = argparse.ArgumentParser()
    figure.add_arguments(parser)
    options = parser.parse_intermixed_args(arguments)
    source = dataclasses.replace(find_sources(arguments[0])[0], name=entry.name)
    if source.address:
        build(source.address)
    entry.outcome = "fails"
    with model_flags.model_and_inputs(source, options) as loaded:
        model, args, kwargs, notes = loaded
        entry.parameters = sum(each.numel() for each in model.parameters())
        # With --input, the command leaves sizes as they are.
        options.input = options.input or is_quick
        drawing = model_flags.captured(source, options, loaded, {"detail": "figure"})
        if not is_quick:
            with contextlib.suppress(fxdraw.FxDrawError):  # the figure stands without FLOPs
                measured = fxdraw.profile(model, args, kwargs or None)
                entry.flops = sum(measured.values["flops"].values())
                entry.has_more_flops = "FLOPs are at least" in str(measured)
    for format in ("svg", "json") if is_quick else FORMATS:
        drawing.save(f"figure.{format}")
        entry.formats.append(format)
    entry.reason = "".join(note for note in notes if "do not reach" in note)
    entry.outcome = "draws in part" if entry.reason else "draws"
