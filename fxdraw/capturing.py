"""fxdraw.draw and fxdraw.figure: from a model to a Drawing."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from typing_extensions import Unpack

from fxdraw.analysis.profile.faults import fault_marks
from fxdraw.drawing import UNNAMED, Drawing
from fxdraw.errors import CaptureError, InputError
from fxdraw.views.options import View, ViewOptions

Capture = Literal["auto", "symbolic", "export", "run", "dynamo", "make_fx"]


def draw(
    model: Any,
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    capture: Capture = "auto",
    dynamic_shapes: Any = None,
    backward: bool = False,
    **view: Unpack[ViewOptions],
) -> Drawing:
    """Capture a model, without changing it, as a picture that fits a page.

    Args:
        model: A module, a function, a GraphModule or an ExportedProgram.
        args: A tuple of positional inputs, a mapping of keyword inputs, or one input. Without
            any, the picture has no shapes.
        kwargs: More keyword inputs.
        name: The drawing's name; by default the model's class.
        capture: How to get the graph. "auto" tries the other methods in turn, and "run", which
            records one forward pass, is the quickest.
        dynamic_shapes: As torch.export takes it. A dimension may also be just its name.
        backward: Also draw the backward pass.
        **view: Any of the `ViewOptions`.

    Raises:
        CaptureError: No method took the model. If the model itself fails, the error's `drawing`
            shows where.
        InputError: An argument cannot be used.

    Example:
        >>> model = nn.Sequential(nn.Linear(4, 8), nn.ReLU())
        >>> fxdraw.draw(model, torch.ones(1, 4))
        <Drawing of Sequential: 4 nodes (symbolic)>
    """
    from fxdraw.capture.automatic import capture_program  # saved graphs need no torch

    View.of(view)  # before the capture, which may take long
    with _drawn_up_to_failure(view):
        program = capture_program(
            model,
            args,
            kwargs,
            name=name,
            capture=capture,
            dynamic_shapes=dynamic_shapes,
            backward=backward,
        )
    return Drawing(program, view)


def figure(
    model: Any,
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    capture: Capture | None = None,
    dynamic_shapes: Any = None,
    backward: bool = False,
    **view: Unpack[ViewOptions],
) -> Drawing:
    """Make an architecture diagram for a paper: an overview, and a panel for each kind of block.

    It is `draw` with other defaults.

    Args:
        model: As for `draw`.
        args: As for `draw`.
        kwargs: As for `draw`.
        name: The figure's heading; by default the model's class.
        capture: By default "run". It is "auto" for a graph, without inputs, and with
            `dynamic_shapes` or `backward`, which one run cannot give.
        dynamic_shapes: As for `draw`.
        backward: As for `draw`.
        **view: Any of the `ViewOptions`. Here `detail` is "figure" by default.

    Raises:
        CaptureError: The model fails. The error's `drawing` shows where.
        InputError: An argument cannot be used.

    Example:
        >>> model = nn.TransformerEncoderLayer(d_model=64, nhead=4)
        >>> fxdraw.figure(model, torch.ones(8, 1, 64), name="Encoder").save("encoder.pdf").name
        'encoder.pdf'
    """
    if capture is None:
        has_inputs = kwargs is not None or not (isinstance(args, tuple) and not args)
        is_a_graph = hasattr(model, "graph_signature") or hasattr(model, "recompile")
        can_run = has_inputs and dynamic_shapes is None and not backward and not is_a_graph
        capture = "run" if can_run else "auto"
    view.setdefault("detail", "figure")
    return draw(
        model,
        args,
        kwargs,
        name=name,
        capture=capture,
        dynamic_shapes=dynamic_shapes,
        backward=backward,
        **view,
    )


@contextlib.contextmanager
def _drawn_up_to_failure(view: Mapping[str, Any]) -> Iterator[None]:
    """Gives a CaptureError its drawing, if the model itself failed."""
    from fxdraw.capture.attempt import ModelFailed
    from fxdraw.capture.read.functions import with_functions

    try:
        yield
    except CaptureError as error:
        failed = error.__cause__
        if isinstance(failed, ModelFailed):
            marks = fault_marks(failed.program, failed.node, [str(failed)], {})
            notes = (*failed.program.notes, f"It ends at {failed.node}, where the model fails.")
            program = dataclasses.replace(with_functions(failed.program), marks=marks, notes=notes)
            # The view may name what comes after the failure, and a recursion nests too deeply.
            for options in view, {**view, **UNNAMED, "color": "family"}:
                with contextlib.suppress(InputError):
                    error.drawing = error.drawing or Drawing(program, options)
            error.__cause__ = None  # the message says it, and a traceback would say it again
        raise
