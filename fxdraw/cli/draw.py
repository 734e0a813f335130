"""`fxdraw draw`: its options, and what each source turns into."""

from __future__ import annotations

import argparse
import functools
import os
import re
from pathlib import Path

from fxdraw.cli.batch import Picture, run_batch
from fxdraw.cli.inputs import make_inputs, parse_input
from fxdraw.cli.sources import Source, read_dot
from fxdraw.render.engines import render
from fxdraw.render.request import ENGINES, LAYOUTS, Request, Settings

SUMMARY = "Draw models and .dot files into a folder."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="package.module:name, file.py:name, a .dot file, a pickled model, or a folder",
    )
    add("-o", "--output", default=".", metavar="DIR", help="where to write (default: here)")
    add(
        "-f",
        "--format",
        type=_formats,
        action="extend",
        help="svg (default), png, pdf, dot or another of Graphviz's; several with commas",
    )
    add(
        "-i",
        "--input",
        type=parse_input,
        action="append",
        default=[],
        metavar="[NAME=]SHAPE[:DTYPE]",
        help="one for each input of the model, as in 1x3x224x224 or ids=1x8:int64",
    )
    add("--detail", choices=["full"], default="full", help="full: a record for every FX node")
    add("--split", action="store_true", help="a file for each nested graph")
    add("-j", "--jobs", type=_count, default=min(os.cpu_count() or 1, 4), help="renders at a time")
    add("--open", action="store_true", help="open each source's picture in the default viewer")
    add("--trust-pickle", action="store_true", help="load pickled models, which runs their code")
    add("--engine", choices=ENGINES, help="which Graphviz to use")
    add("--layout", choices=LAYOUTS, help="plain: always dot's own layout, however slow")
    add("--timeout", type=float, metavar="SECONDS", help="the time limit of one render")


def run(options: argparse.Namespace) -> int:
    settings = Settings.resolve(
        engine=options.engine, timeout=options.timeout, layout=options.layout
    )
    return run_batch(
        options.sources,
        functools.partial(_pictures, options, settings),
        folder=Path(options.output).expanduser(),
        formats=list(dict.fromkeys(options.format or ["svg"])),
        jobs=options.jobs,
        open_after=options.open,
    )


def _pictures(options: argparse.Namespace, settings: Settings, source: Source) -> list[Picture]:
    if source.kind == "dot":
        texts = {source.name: read_dot(source.place)}
    else:
        texts = _model_texts(options, source)
    return [Picture(name, functools.partial(_render, dot, settings)) for name, dot in texts.items()]


def _model_texts(options: argparse.Namespace, source: Source) -> dict[str, bytes]:
    # Imported here: .dot files and --help should not wait for torch.
    import torch

    from fxdraw.capture.trace import trace
    from fxdraw.cli.models import loaded
    from fxdraw.drawer import FxGraphDrawer

    with loaded(source, trust_pickle=options.trust_pickle) as model:
        if isinstance(model, torch.nn.Module):
            device = next((p.device for p in model.parameters()), torch.device("cpu"))
            for module in model.modules():
                module.training = False  # exported modules refuse eval()
            model = trace(model, *make_inputs(options.input, device))
        dots = FxGraphDrawer(model, source.name).get_all_dot_graphs()
    return {name: dot.to_string().encode() for name, dot in dots.items()}


def _render(dot: bytes, settings: Settings, format: str) -> bytes:
    return dot if format in ("dot", "gv") else render(Request(dot, format), settings)


def _formats(text: str) -> list[str]:
    formats = [word.lstrip(".") for word in re.split(r"[,;\s]+", text.lower()) if word]
    if not formats or not all(re.fullmatch(r"[a-z][\w-]*", format) for format in formats):
        raise argparse.ArgumentTypeError(f"cannot read {text!r}. Write formats as in svg,png")
    return formats


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of 1 or more, not {text!r}")
    return int(text)
