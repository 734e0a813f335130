"""Draws one architecture into its folder, and notes what came of it."""

from __future__ import annotations

import argparse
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

#: It is written after the figure, so a folder without it is drawn again.
RECORD = "entry.json"
FORMATS = ("svg", "html", "drawio", "tex", "pptx")
_QUICK_FORMATS = ("svg", "json")
Outcome = Literal["draws", "draws in part", "fails", "does not build"]


@dataclasses.dataclass
class Entry:
    library: str
    name: str
    #: Whether it has fixed sizes, no FLOPs and fewer formats.
    is_quick: bool = False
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


def make_entry(entry: Entry, atlas: Path) -> None:
    """Draw an architecture as its command does. This changes the working folder."""
    os.chdir(entry.folder(atlas))
    try:
        _draw(entry, atlas)
    except Exception as error:
        entry.reason = with_short_paths(one_line(error, 600))
    entry.save(atlas)


def _draw(entry: Entry, atlas: Path) -> None:
    formats = _QUICK_FORMATS if entry.is_quick else FORMATS
    arguments = LIBRARIES[entry.library].arguments(entry.name, Path.cwd())
    entry.command = shlex.join(["fxdraw", "figure", *arguments, "-f", ",".join(formats)])
    parser = argparse.ArgumentParser()
    figure.add_arguments(parser)
    options = parser.parse_intermixed_args(arguments)
    source = dataclasses.replace(find_sources(arguments[0])[0], name=entry.name)
    if source.address:
        loading = model_flags.checkpoint_with_inputs(build(source.address), options)
        entry.outcome = "fails"  # it builds, though its inputs may not be found
    else:
        loading = model_flags.model_and_inputs(source, options)
    with loading as loaded:
        entry.outcome = "fails"
        entry.parameters = sum(each.numel() for each in loaded.model.parameters())
        given = loaded._replace(names_its_sizes=False) if entry.is_quick else loaded
        drawing = model_flags.captured(source, options, given, {"detail": "figure"})
        for format in formats:
            drawing.save(f"figure.{format}")
            entry.formats.append(format)
        entry.outcome = "draws in part" if loaded.unreached else "draws"
        if loaded.unreached:
            entry.reason = f"Its invented inputs do not reach {', '.join(loaded.unreached)}."
        entry.save(atlas)  # the figure stands, even if counting FLOPs fails or takes too long
        if not entry.is_quick:
            measured = fxdraw.profile(loaded.model, loaded.args, loaded.kwargs or None)
            flops = next(each for each in measured._program.annotations if each.name == "flops")
            entry.flops = sum(measured.values["flops"].values())
            entry.has_more_flops = bool(flops.partial)
