"""Pictures of random models against real runs, in which NaNs show what depends on what."""

import functools
import re

import pytest
import torch

import fxdraw
from tests.support.random_models import example_inputs, random_model
from tests.support.truth import drawn_dependencies, true_dependencies

SEEDS = range(12)
VIEWS = ({"fold": False}, {"fold": True}, {"weights": "nodes"}, {"scopes": False})


def captured(method):
    """Symbolic tracing refuses a model that assigns to items or, in old torch, joins chunks."""
    for seed in SEEDS:
        make = functools.partial(random_model, seed, depth=1 + seed % 2)
        try:
            yield make, fxdraw.draw(make(), example_inputs(), capture=method, depth=None)
        except fxdraw.CaptureError as error:
            assert method == "symbolic" and re.search("item assignment|not _Proxy", str(error))


@pytest.mark.parametrize("method", ["auto", "symbolic", "export", "run", "dynamo", "make_fx"])
def test_the_edges_are_those_of_a_real_run(method):
    torch.manual_seed(0)
    checked, kinds = 0, set()
    for make, drawing in captured(method):
        true = true_dependencies(make, example_inputs())
        for options in VIEWS:
            assert drawn_dependencies(drawing.view(**options)) == true, (make, options)
        checked += 1
        kinds |= {frame.kind for frame in drawing._picture.frames}
        kinds |= {"folded" for frame in drawing._picture.frames if frame.repeat}
    assert checked > len(SEEDS) / 2
    assert {"folded", "utility", "repeat"} <= kinds
