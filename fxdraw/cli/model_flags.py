"""Loading and capturing a model as its flags say."""

from __future__ import annotations

import argparse
import contextlib
import gc
import importlib
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from fxdraw.cli.inputs import input_flags, make_inputs, parse_input
from fxdraw.cli.sources import STDIN, SourceSpec
from fxdraw.cli.terminal import progress
from fxdraw.drawing import Capture, draw
from fxdraw.errors import CaptureError, InputError, warn
from fxdraw.loading import load, read_stream
from fxdraw.results.drawing import Drawing, with_notes
from fxdraw.support.garbage import collector_paused

if TYPE_CHECKING:
    from fxdraw.hub.checkpoints import Checkpoint


def add_input_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add(
        "-i",
        "--input",
        type=parse_input,
        action="append",
        default=[],
        metavar="[NAME=]SHAPE[:DTYPE]",
        help="one for each input, as in 1x3x224x224, ids=1x8:int64 or data.ids=8:int64",
    )
    add(
        "--trust-pickle",
        action="store_true",
        help="load pickled models and TorchScript, which runs their code",
    )


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    add_input_flags(parser)
    add = parser.add_argument_group("capture").add_argument
    add(
        "--capture",
        choices=get_args(Capture),
        default="auto",
        help="how to get the graph (default: one recorded run, given inputs)",
    )
    add(
        "--dynamic",
        type=_dynamic,
        action="append",
        default=[],
        metavar="[INPUT:]AXIS=NAME",
        help="a dimension that keeps a name, as in 0=batch or ids:1=seq",
    )
    add("--backward", action="store_true", help="also draw the backward pass")


def _dynamic(text: str) -> tuple[str | None, int, str]:
    if match := re.fullmatch(r"(?:(.+):)?(-?\d+)=(\w+)", text.strip()):
        return match[1], int(match[2]), match[3]
    raise argparse.ArgumentTypeError(f"cannot read {text!r}. Write it as 0=batch or ids:1=seq")


class Loaded(NamedTuple):
    model: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    #: For the caption of a model of the hub.
    notes: tuple[str, ...] = ()
    #: The modules that invented inputs do not reach.
    unreached: tuple[str, ...] = ()
    #: Whether the inputs are invented, and so their sizes get names.
    names_its_sizes: bool = False


def _import_torch() -> None:
    """Import torch and freeze its objects, which the collector would scan many times."""
    if "torch" not in sys.modules:
        with collector_paused():
            importlib.import_module("torch")
            gc.freeze()


@contextlib.contextmanager
def model_and_inputs(source: SourceSpec, options: argparse.Namespace) -> Iterator[Loaded]:
    _import_torch()  # only here: files and --help should not wait for it
    import torch

    from fxdraw.capture.call import weights_of
    from fxdraw.cli.models import loaded

    # What a model prints must not mix with the paths on stdout.
    with contextlib.redirect_stdout(sys.stderr):
        if source.address:
            from fxdraw.hub.checkpoints import build

            with checkpoint_with_inputs(build(source.address), options) as found:
                yield found
            return
        with loaded(source, options) as model:
            if isinstance(model, torch.nn.Module):
                for module in model.modules():
                    module.training = False  # exported modules refuse eval()
            # A model on the meta device takes real inputs too, and may ask for their values.
            devices = (weight.device for weight in weights_of(model) if not weight.is_meta)
            yield Loaded(model, *make_inputs(options.input, next(devices, torch.device("cpu"))))


@contextlib.contextmanager
def checkpoint_with_inputs(checkpoint: Checkpoint, options: argparse.Namespace) -> Iterator[Loaded]:
    import torch

    from fxdraw.hub.confinement import without_kernels
    from fxdraw.hub.inputs import invent_inputs

    model = checkpoint.model.eval()
    with without_kernels():
        if options.input:
            yield Loaded(model, *make_inputs(options.input, torch.device("cpu")), checkpoint.notes)
            return
        invented = invent_inputs(model, checkpoint.image_settings)
        if invented.unreached:
            warn(f"{invented.note} Give your own with --input to draw that too.")
        try:
            notes = (*checkpoint.notes, invented.note)
            yield Loaded(
                model, (), invented.inputs, notes, invented.unreached, names_its_sizes=True
            )
        except CaptureError as error:
            flags = " ".join(input_flags(invented.inputs))
            advice = f"fxdraw invented its inputs as {flags}. If they are wrong, give others."
            error.args = (f"{error}\n({advice})",)
            raise


def drawing_of(source: SourceSpec, options: argparse.Namespace, view: dict[str, Any]) -> Drawing:
    if source.place == STDIN:
        return read_stream(sys.stdin.buffer).view(**view)
    if source.kind == "saved":
        with progress(f"Reading {source}"):
            return load(source.place, **view)
    with progress(f"Capturing {source}"), model_and_inputs(source, options) as loaded:
        return captured(source, options, loaded, view)


def captured(
    source: SourceSpec, options: argparse.Namespace, loaded: Loaded, view: dict[str, Any]
) -> Drawing:
    drawing = draw(
        loaded.model,
        loaded.args,
        loaded.kwargs or None,  # an empty dict would count as inputs
        name=source.name,
        dynamic_shapes=_dynamic_shapes(options, loaded),
        backward=options.backward,
        capture=options.capture,
        **view,
    )
    return with_notes(drawing, loaded.notes) if loaded.notes else drawing


def _dynamic_shapes(
    options: argparse.Namespace, loaded: Loaded
) -> dict[str, dict[int, str]] | None:
    from fxdraw.capture.call import Call
    from fxdraw.hub.size_names import size_names

    names_itself = loaded.names_its_sizes and options.capture in ("auto", "run")
    if not (options.dynamic or names_itself):
        return None
    if not loaded.args and not loaded.kwargs:
        raise InputError("--dynamic needs --input.")
    every = dict(Call.of(loaded.model, loaded.args, loaded.kwargs).tensors())
    if not options.dynamic:
        return size_names(every) or None
    shapes: dict[str, dict[int, str]] = {}
    for chosen, axis, name in options.dynamic:
        for path in [chosen] if chosen else every:
            shapes.setdefault(path, {})[axis] = name
    return shapes
