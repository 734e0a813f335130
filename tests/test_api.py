"""The types, the render settings, and the help with unknown names."""

import dataclasses
import pickle
import random
import typing

import pytest
import torch

import fxdraw
from fxdraw.capture.methods import METHODS
from fxdraw.views.options import View


def gate(x):
    return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))


def tangle(x):
    """So many crossing edges that dot needs minutes for them."""
    values, chance = [x], random.Random(0)
    for _ in range(500):
        values.append(torch.cat(chance.choices(values, k=8)))
    return values[-1]


@pytest.fixture(scope="module")
def drawing():
    return fxdraw.draw(gate, torch.ones(4))


def test_the_types_list_what_the_code_takes():
    assert [*fxdraw.ViewOptions.__annotations__] == [each.name for each in dataclasses.fields(View)]
    assert typing.get_args(typing.get_type_hints(fxdraw.draw)["capture"]) == ("auto", *METHODS)


def test_graphs_are_read_only(drawing):
    graph = drawing.graphs["gate"]
    assert isinstance(graph, fxdraw.Graph) and isinstance(graph.nodes[0], fxdraw.Node)
    with pytest.raises(AttributeError):
        graph.nodes[0].name = "other"


def test_render_and_save_take_the_settings(drawing, no_dot, tmp_path):
    assert drawing.render(layout="plain") != drawing.render()
    assert drawing.save(tmp_path / "m.svg", layout="plain").read_bytes() == drawing.render(
        layout="plain"
    )
    with pytest.raises(fxdraw.RenderError, match="installed"):
        drawing.save(tmp_path / "folder", engine="installed")


def test_render_and_save_take_a_time_limit(tmp_path):
    # A small graph will not do: its picture may be there before the clock is first read.
    slow = fxdraw.draw(torch.fx.symbolic_trace(tangle))
    with pytest.raises(fxdraw.RenderTimeout, match=r"limit of 0\.2 s"):
        slow.render(layout="plain", timeout=0.2)
    with pytest.raises(fxdraw.RenderTimeout, match=r"limit of 0\.2 s"):
        slow.save(tmp_path / "slow.svg", layout="plain", timeout=0.2)
    assert not (tmp_path / "slow.svg").exists()


def test_a_part_is_one_graph(drawing):
    part = drawing.split()["gate_true_graph_0"]
    assert b">sin<" in part.render() and b">cos<" not in part.render()
    assert repr(part).startswith("<Drawing of gate_true_graph_0: 3 nodes (")


def test_an_unknown_key_gets_the_nearest(drawing):
    values = fxdraw.profile(torch.nn.Linear(2, 2), torch.ones(2)).values
    for table, key in (drawing.graphs, "gate"), (drawing.split(), "gate"), (values, "flops"):
        with pytest.raises(KeyError, match=f"Nearest: '{key}'"):
            table[key[:-1]]
    assert b"fxdraw" not in pickle.dumps(values)
