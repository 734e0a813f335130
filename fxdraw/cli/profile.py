"""`fxdraw profile`."""

from __future__ import annotations

import argparse
import contextlib
from typing import Any

import fxdraw
from fxdraw.cli.destinations import add_source_flag, saver
from fxdraw.cli.model_flags import add_input_flags, model_and_inputs
from fxdraw.cli.sources import SourceSpec, errors_naming, find_sources
from fxdraw.cli.terminal import progress, say, warnings_as_lines
from fxdraw.cli.view_flags import add_view_flags, view_of
from fxdraw.errors import InputError

SUMMARY = "Run a model node by node. Exits with 1 on an error, a NaN or a divergence, 2 on trouble."
_METHODS = ("auto", "symbolic", "export", "make_fx", "run")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", help="a model, as `fxdraw draw` takes it")
    parser.add_argument("--reference", metavar="SOURCE", help="a model to compare each result with")
    for name, kind in ("rtol", "relative"), ("atol", "absolute"):
        text = f"the {kind} tolerance of the comparison; by default, what rounding can do"
        parser.add_argument(f"--{name}", type=float, metavar="NUMBER", help=text)
    parser.add_argument("--backward", action="store_true", help="also run the backward pass")
    parser.add_argument("--capture", default="auto", choices=_METHODS, help="how to get its nodes")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="also draw it, as in profile.html; - for text"
    )
    add_source_flag(parser)
    add_input_flags(parser)
    add_view_flags(parser)


def run(options: argparse.Namespace) -> int:
    view = view_of(options)
    sources = [_source(options.source)]
    if options.reference:
        sources.append(_source(options.reference))
    with warnings_as_lines(), saver(options, sources) as save:
        with progress(f"Profiling {options.source}"), contextlib.ExitStack() as stack:
            model, args, kwargs = _open(stack, sources[0], options)
            reference = _open(stack, sources[1], options)[0] if options.reference else None
            how = {name: getattr(options, name) for name in ("rtol", "atol", "backward", "capture")}
            found = fxdraw.profile(model, args, kwargs, reference=reference, **how, **view)
        say(str(found))
        save(found)
    if found.failed or found.first_nonfinite or found.first_divergent:
        return 1
    if options.reference and not found.values.get("error"):
        raise InputError("Nothing could be compared with the reference.")
    return 0


def _source(given: str) -> SourceSpec:
    with errors_naming(given):
        source, *others = find_sources(given)
        if others or source.kind in ("dot", "saved"):
            raise InputError("this cannot run. Name one model's code, as in file.py:MyModel.")
        return source


def _open(
    stack: contextlib.ExitStack, source: SourceSpec, options: argparse.Namespace
) -> tuple[Any, Any, Any]:
    import torch

    from fxdraw.capture.containers import tensors_in

    with errors_naming(source):
        torch.manual_seed(0)  # so that two models with random weights get the same ones
        model, args, kwargs, *_ = stack.enter_context(model_and_inputs(source, options))
    for tensor in tensors_in(args, kwargs):
        if tensor.is_floating_point():
            tensor.normal_()  # zeros would hide most numerical trouble
        elif options.reference and not tensor.any():
            tensor.random_(2)  # equal tokens would hide a wrong mask or wrong positions
    return model, args, kwargs
