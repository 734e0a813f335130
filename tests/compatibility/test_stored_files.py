"""What users stored with a release opens, whole, in every later one."""

import io
import json
import pickle

import pydot
import pytest

import fxdraw
from fxdraw.graph import json_io
from fxdraw.graph.model import Scope
from tests.support.pictures import all_text, texts
from tests.support.release_samples import FOLDER


@pytest.fixture(params=["release-1", "release-2", "release-3"])
def release(request):
    return FOLDER / request.param


@pytest.fixture
def open_sample(release):
    def open_sample(name):
        file = release / name
        return fxdraw.load(file) if file.suffix == ".json" else pickle.loads(file.read_bytes())

    return open_sample


def node_names(drawing):
    return {name: [node.name for node in graph.nodes] for name, graph in drawing.graphs.items()}


def as_document(drawing):
    document = json.loads(drawing.render("json"))
    return document["view"], document["program"]


@pytest.mark.parametrize("name", ["drawing", "diff", "profile", "recording"])
def test_nothing_in_a_json_file_is_lost(name, open_sample, release):
    stored = json.loads((release / f"{name}.json").read_bytes())
    opened = open_sample(f"{name}.json")
    if stored["version"] >= 3:  # earlier ones hold more code than a file does now
        again = json.loads(opened.render("json"))
        if "recording" in stored:  # its overview gets the functions of its graphs anew
            again["program"]["functions"] = stored["program"]["functions"]
        assert again | {"version": stored["version"]} == stored
        return
    history = opened._history() if "recording" in stored else None
    again = json.loads(json_io.dumps(opened._program, opened._options, history))
    if history:  # the caption of its overview is written anew
        assert set(stored["program"].pop("notes")) <= set(again["program"].pop("notes"))
    assert again | {"version": stored["version"]} == stored


@pytest.mark.parametrize("name", ["drawing", "profile"])
def test_a_pickle_holds_what_its_json_does(name, open_sample):
    assert as_document(open_sample(f"{name}.pkl")) == as_document(open_sample(f"{name}.json"))


@pytest.mark.parametrize("name", ["drawing.json", "drawing.pkl"])
def test_a_drawing_with_annotations_and_nested_graphs(name, open_sample):
    drawing = open_sample(name)
    assert list(drawing.graphs) == ["Gate", "Gate_true_graph_0", "Gate_false_graph_0"]
    boxes = texts(drawing.render())
    assert {"weight 4×5", "f32 2×5", "cost: 80"} <= set(boxes["matmul"])
    assert "cost: 2.5" in boxes["Gate_true_graph_0/sin"]
    assert "owner: zoë" in texts(drawing.view(color="owner").render())["matmul"]
    assert {"chosen", "if true", "if false", "1 - x"} <= set(all_text(drawing.render()).split("\n"))
    assert drawing.render() == drawing.view(theme="dark").render()
    assert b"y = x @ self.weight" in drawing.render("html")


@pytest.mark.parametrize("name", ["diff.json", "diff.pkl"])
def test_a_diff(name, open_sample):
    changes = open_sample(name)
    boxes = texts(changes.render())
    titles = [boxes[node][0] for node in ("add", "relu", "tanh")]
    assert titles == ["~ add", "\N{MINUS SIGN} relu", "+ tanh"]
    assert "argument 1: 1 -> 2" in boxes["add"]
    assert changes.to_pydot().get("rankdir") == "LR"


def test_a_pickled_diff_is_still_a_diff(open_sample):
    changes = open_sample("diff.pkl")
    assert (changes.added, changes.removed, changes.changed) == (["tanh"], ["relu"], ["add"])
    assert str(changes).startswith("1 added, 1 removed, 1 changed")


@pytest.mark.parametrize("name", ["profile.json", "profile.pkl"])
def test_a_profile(name, open_sample):
    found = open_sample(name)
    assert {"! log", "first NaN", "net.py:19"} <= set(texts(found.render())["log"])
    assert "flops: 48" in all_text(found.view(color="flops", around=None).render())


def test_a_pickled_profile_is_still_a_profile(open_sample):
    found = open_sample("profile.pkl")
    assert (found.first_nonfinite, found.failed) == ("log", None)
    assert (found.values["flops"], found.values["params"]) == ({"dense": 48}, {"dense": 15})
    assert str(found).startswith(("At log: first NaN.", "The first NaN is in log"))
    assert found.view(theme="dark").first_nonfinite == "log"


def test_a_training_step_of_release_3():
    step = fxdraw.load(FOLDER / "release-3" / "step.json")
    assert (step.no_gradient, step.memory["weights"]) == (["dense.weight", "dense.bias"], 60)
    assert "no gradient" in all_text(step.view(color="no_gradient").render())


@pytest.mark.parametrize("name", ["recording.json", "recording.pkl"])
def test_a_recording(name, open_sample):
    run = open_sample(name)
    assert node_names(run)["branching_0"] == ["l_x_", "x", "sum_1", "gt", "output"]
    assert node_names(run)["branching_1"] == ["l_x_", "cos", "output"]
    words = all_text(run.render()).split("\n")
    assert {"graph break", "net.py:29", "if x.sum() > 0:"} <= set(words)


def test_a_recording_from_json_does_what_a_drawing_does(open_sample):
    run = open_sample("recording.json").annotate("cost", {"branching_1/cos": 3})
    assert "cost: 3" in all_text(run.view(color="cost").render())
    assert isinstance(run.to_pydot(), pydot.Dot)


def test_a_pickled_recording_keeps_its_breaks_and_steps(open_sample):
    run = open_sample("recording.pkl")
    assert [each.source.code for each in run.breaks] == ["if x.sum() > 0:"]
    assert run.steps["after"].added == ["tanh"]


@pytest.mark.parametrize("name", ["dot-graph.pkl", "drawer.pkl"])
def test_a_dot_graph_keeps_its_edits(name, open_sample):
    stored = open_sample(name)
    dot = stored if isinstance(stored, pydot.Dot) else stored.get_dot_graph()
    svg = dot.configure(layout="plain").create_svg()
    assert list(texts(svg)) == ["x", "add", "relu", "output"]
    assert list(texts(svg, "edge")) == ["x->add", "add->relu", "relu->output"]
    assert b"#123456" in svg


@pytest.mark.parametrize("name", ["drawing.pkl", "diff.pkl", "profile.pkl"])
def test_a_new_pickle_names_only_its_public_class(name, open_sample):
    named = []

    class Watchful(pickle.Unpickler):
        def find_class(self, module, name):
            named.append(super().find_class(module, name))
            return named[-1]

    stored = open_sample(name)
    svg = stored.render()
    again = Watchful(io.BytesIO(pickle.dumps(stored))).load()
    assert named == [type(stored)]
    assert (as_document(again), again.render(), str(again)) == (
        as_document(stored),
        svg,
        str(stored),
    )


def test_a_field_that_is_newer_than_a_pickle_gets_its_default():
    scope = object.__new__(Scope)
    scope.__setstate__(["layers.0", "Block"])
    assert scope == Scope("layers.0", "Block", call=0)
