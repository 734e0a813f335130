"""fxdraw.draw and fxdraw.figure: from a model to a Drawing."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from typing_extensions import Unpack

from fxdraw.analysis.profile.faults import fault_marks
from fxdraw.errors import CaptureError, InputError
from fxdraw.results.drawing import UNNAMED, Drawing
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
        capture: How to get the graph. "auto" records one run of a copy of the model, as "run"
            does. Without inputs it traces symbolically, and a graph it takes as it stands.
        dynamic_shapes: Names for sizes, such as `{"x": {0: "batch"}}`. The model then runs at other
            sizes too. With one of torch's `Dim` objects, it is exported instead.
        backward: Also record the backward pass, from ones at the loss or else at the outputs.
        **view: Any of the `ViewOptions`.

    Raises:
        CaptureError: The model fails, and the error's `drawing` shows where. Or the method of
            capture cannot take it.
        InputError: An argument cannot be used.

    Example:
        >>> model = nn.Sequential(nn.Linear(4, 8), nn.ReLU())
        >>> fxdraw.draw(model, torch.ones(1, 4))
        <Drawing of Sequential: 4 nodes (run)>
    """
    from fxdraw.capture.entry_point import capture_program  # saved graphs need no torch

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

    It is `draw` with `detail="figure"`.

    Args:
        model: As for `draw`.
        args: As for `draw`.
        kwargs: As for `draw`.
        name: The figure's heading; by default the model's class.
        capture: As for `draw`. None is "auto".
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
    view.setdefault("detail", "figure")
    return draw(
        model,
        args,
        kwargs,
        name=name,
        capture=capture or "auto",
        dynamic_shapes=dynamic_shapes,
        backward=backward,
        **view,
    )


@contextlib.contextmanager
def _drawn_up_to_failure(view: Mapping[str, Any]) -> Iterator[None]:
    """Give a CaptureError its drawing, if the model itself failed."""
    from fxdraw.capture.failures import ModelFailed
    from fxdraw.capture.read.source_code import with_functions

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
