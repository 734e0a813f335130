"""fxdraw.profile, which measures a run of a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from typing_extensions import Unpack

from fxdraw.analysis.profile.report import report_of
from fxdraw.errors import InputError
from fxdraw.measure.comparison.differences import Tolerance
from fxdraw.measure.measure_model import Reference, measure
from fxdraw.measure.request import ProfileRequest
from fxdraw.results.profile import Profile
from fxdraw.support.garbage import collector_paused
from fxdraw.views.options import View, ViewOptions


def profile(
    model: Any,
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    reference: Any = None,
    rtol: float | None = None,
    atol: float | None = None,
    name: str | None = None,
    capture: Literal["auto", "symbolic", "export", "make_fx", "run"] = "auto",
    backward: bool = False,
    **view: Unpack[ViewOptions],
) -> Profile:
    """Run a model node by node: where it goes wrong, what it costs, where it leaves a reference.

    Args:
        model: As `fxdraw.draw` takes it. It does not change.
        args: Its inputs, as `fxdraw.draw` takes them.
        kwargs: More keyword inputs.
        reference: Any model that should compute the same, such as the original of a port.
        rtol: With `atol`, the tolerance for each element, as in `torch.testing.assert_close`. By
            default, fxdraw measures how far rounding can move each result of the reference.
        atol: See `rtol`.
        name: The profile's name; by default the model's class.
        capture: How to get the nodes. "auto" records the model's own run. A graph runs as it
            stands.
        backward: Also run the backward pass, from ones at the loss or else at the outputs.
        **view: Any of the `ViewOptions`.

    Raises:
        CaptureError: The tracer that was named cannot take the model. A model that fails by itself
            gives a Profile that says where.
        InputError: There are no inputs, or the reference fails.

    Example:
        >>> fxdraw.profile(lambda x: (x - 2).sqrt().sum(), torch.ones(4)).first_nonfinite
        'sqrt'
    """
    View.of(view)  # before the run, which may take long
    request = ProfileRequest.of(model, args, kwargs, name, capture, backward)
    tolerance, other = Tolerance(rtol, atol), None
    if reference is not None:
        other = Reference(
            ProfileRequest.of(reference, args, kwargs, None, "auto", backward), tolerance
        )
    elif tolerance.is_given:
        raise InputError("rtol and atol are for a comparison. Give a reference too.")
    program, found = measure(request, other)
    with collector_paused():
        return Profile(report_of(program, found), view)
