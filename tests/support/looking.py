"""Every way in which fxdraw runs a user's model."""

import contextlib
import functools

import pytest
from torch import nn

import fxdraw

LOOKS = {
    "auto": fxdraw.draw,
    "symbolic": functools.partial(fxdraw.draw, capture="symbolic"),
    "export": functools.partial(fxdraw.draw, capture="export"),
    "run": functools.partial(fxdraw.draw, capture="run"),
    "dynamo": functools.partial(fxdraw.draw, capture="dynamo"),
    "make_fx": functools.partial(fxdraw.draw, capture="make_fx"),
    "backward": functools.partial(fxdraw.draw, backward=True),
    "profile": fxdraw.profile,
}
every_look = pytest.mark.parametrize("look", LOOKS)


def look_at(look, model, *args):
    """A tracer may refuse a model, but `auto`, make_fx and `profile` take whatever runs."""
    may_refuse = look not in ("auto", "make_fx", "profile")
    with contextlib.suppress(*[fxdraw.CaptureError] if may_refuse else []):
        result = LOOKS[look](model, args)
        assert getattr(result, "failed", None) is None, str(result)
        return result


def module(forward, **members):
    """An instance of a new class with this forward."""
    model = type("Net", (nn.Module,), {"forward": forward})()
    for name, member in members.items():
        setattr(model, name, member)
    return model
