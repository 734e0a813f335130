"""The tree of modules and the listing, checked against the model itself."""

import os
import re
from collections import defaultdict
from typing import NamedTuple

import pytest
import torch
import torchvision
from torch import nn

import fxdraw
from fxdraw.results.drawing import with_notes
from fxdraw.support.terminal_text import width_of
from tests.support import hard_graphs, models, workloads
from tests.support.pictures import run_python

X = torch.ones(2, 4)


class Row(NamedTuple):
    type: str
    outputs: list[str]
    count: int
    notes: str


def text(drawing, **view):
    return (drawing.view(**view) if view else drawing).render("txt").decode()


def rows(drawing, **view):
    """The table read back by its headings' positions, with each row under its path."""
    heading, _, *lines = text(drawing, **view).split("\n\n")[0].splitlines()
    types, outputs = heading.index("Type"), heading.index("Output")
    end = heading.find("Parameters") + len("Parameters") if "Parameters" in heading else None
    found, names = {}, []
    for line in lines:
        name = line[:types].lstrip("│├└─ ").rstrip()
        output, count = re.fullmatch(r"(.*?)(?:  ([\d,]+))? *", line[outputs:end]).groups()
        if name:
            names[line.index(name) // 3 :] = [name]
            number, notes = int((count or "0").replace(",", "")), line[end:] if end else ""
            path = ".".join(names if view.get("focus") else names[1:])
            row = found[path] = Row(line[types:outputs].strip(), [], number, notes.strip())
        row.outputs.extend(filter(None, [output.strip()]))
    return found


def size(parameters):
    return sum(parameter.numel() for parameter in parameters)


def hooked_shapes(model, args, kwargs):
    """For each module that is called, the shapes of its tensors in each call."""
    shapes, handles = defaultdict(list), []
    for path, module in model.named_modules():

        def note(module, args, result, path=path):
            leaves = torch.utils._pytree.tree_leaves(result)
            shapes[path].append(["×".join(map(str, t.shape)) for t in leaves if t is not None])

        handles.append(module.register_forward_hook(note))
    model(*args, **kwargs)
    for handle in handles:
        handle.remove()
    return shapes


def shapes_in(row):
    found = (re.match(r"(?:(\d+) × )?\w+ (\S+)", line).groups() for line in row.outputs)
    return [shape for count, shape in found for _ in range(int(count or 1))]


class Awkward(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.stray = nn.Parameter(torch.ones(4)), nn.Parameter(torch.ones(7))
        self.first, self.twin = nn.Linear(4, 4), nn.Linear(4, 4)
        self.twin.weight = self.first.weight
        self.again, self.drop = nn.Linear(4, 4).requires_grad_(False), nn.Dropout()
        self.parts = nn.ModuleDict({"inner": nn.ModuleList([models.Block(5), models.Block(6)])})
        self.borrowed = nn.Linear(4, 3)
        self.spare = nn.Sequential(nn.Linear(9, 9), nn.ReLU())

    def forward(self, x):
        x = self.drop(self.again(self.again(self.twin(self.first(x * self.gain)))))
        for block in self.parts["inner"]:
            x = block(x)
        return nn.functional.linear(x, self.borrowed.weight, self.borrowed.bias)


CASES = {
    "awkward": lambda: (Awkward().eval(), (X,), {}),
    "resnet": lambda: (torchvision.models.resnet18().eval(), (torch.ones(1, 3, 32, 32),), {}),
    "llama": lambda: (workloads.llama_model(2), (), workloads.TOKENS),
}


@pytest.mark.parametrize(
    ("case", "capture"),
    [
        *(("awkward", each) for each in ("symbolic", "export", "run", "dynamo", "make_fx")),
        *(("resnet", each) for each in ("symbolic", "export")),
        *(("llama", each) for each in ("export", "run")),
    ],
)
def test_counts_and_shapes_are_the_models_own(case, capture):
    model, args, kwargs = CASES[case]()
    drawing = fxdraw.draw(model, args, kwargs, capture=capture, fold=False)
    found, calls = rows(drawing), hooked_shapes(model, args, kwargs)
    for path, module in model.named_modules():
        leaves_no_op = capture == "make_fx" and isinstance(module, nn.Dropout)
        if size(module.parameters()) or (path in calls and not leaves_no_op):
            assert found[path].count == size(module.parameters()), path
        if path and path in calls and not leaves_no_op:
            row, each_call = found[path], calls[path]
            assert row.type == type(module).__name__
            assert shapes_in(row) == each_call[0], path
            assert (
                re.findall(r"(\d+) calls", row.notes) == [f"{len(each_call)}"][: len(each_call) - 1]
            )
    trainable = size(each for each in model.parameters() if each.requires_grad)
    totals = f"Parameters: {size(model.parameters()):,}\n  trainable: {trainable:,}\n"
    assert totals in text(drawing)


@pytest.mark.parametrize("capture", ["symbolic", "export", "run"])
def test_what_never_ran_is_tied_or_is_frozen_says_so(capture):
    drawing = fxdraw.draw(Awkward().eval(), X, capture=capture)
    found = rows(drawing)
    assert [path for path, row in found.items() if row.outputs == ["never ran"]] == [
        "spare",
        "spare.0",
    ]
    assert found["borrowed"].outputs == ["used elsewhere"]
    assert found["parts"].outputs == found["parts.inner"].outputs == []
    assert found["twin"].notes == "tied to first.weight"
    assert found["again"].notes == "2 calls; frozen"
    assert (found["gain"], found["stray"].notes) == (Row("parameter 4", [], 4, ""), "unused")
    assert "  frozen: 20\n  tied, and counted once: 16\n  unused: 97\n" in text(drawing)


def test_calls_that_differ_each_have_their_shape():
    model = models.module(
        lambda self, x: self.act(self.wide(self.act(self.act(x)))),
        act=nn.ReLU(),
        wide=nn.Linear(4, 9),
    )
    assert rows(fxdraw.draw(model, X))["act"].outputs == ["f32 2×4 (calls 1-2)", "f32 2×9 (call 3)"]


def test_repeats_fold_only_where_their_rows_are_alike():
    blocks = [models.Block(width) for width in (4, 4, 4, 6, 4, 4, 4)]
    blocks[6].up.bias.requires_grad_(False)
    drawing = fxdraw.draw(models.Stack(blocks), X)
    found = rows(drawing, depth=0)
    assert list(found) == ["", "layers", *(f"layers.{n}" for n in ("0 … 2 ×3", 3, "4 … 5 ×2", 6))]
    each = size(blocks[0].parameters())
    assert found["layers.0 … 2 ×3"] == Row("Block", ["f32 2×4"], 3 * each, f"{each} each")
    assert len(rows(drawing, depth=0, fold=False)) == 2 + len(blocks)


def test_blocks_with_other_ops_or_settings_do_not_fold():
    act = [models.module(forward) for forward in (lambda _, x: x.sin(), lambda _, x: x.cos())]
    model = nn.Sequential(*act, nn.Softmax(0), *(nn.Softmax(1) for _ in range(8)))
    assert list(rows(fxdraw.draw(model, X))) == ["", "0", "1", "2", "3 … 10 ×8"]


def test_blocks_that_are_wired_differently_fold_neither_here_nor_in_the_picture():
    def block(is_skip_first):
        def forward(self, x):
            y = self.fc(x).tanh().exp()
            return x - y if is_skip_first else y - x

        return models.module(forward, fc=nn.Linear(4, 4))

    for pattern, counts in ("yyyyyy", ["×6"]), ("yyyynnn", ["×4", "×3"]):
        drawing = fxdraw.draw(nn.Sequential(*(block(each == "y") for each in pattern)), X)
        for format in "txt", "dot":
            assert re.findall(r"(?<!\d)×\d", drawing.render(format).decode()) == counts


def test_dynamic_shapes_fold_too(drawings):
    assert rows(drawings["llama"])["model.layers.0 … 1 ×2"].outputs == ["f32 1×seq×64"]


def test_copies_that_share_their_weights_count_them_once():
    model = nn.Sequential(*(nn.Linear(4, 4) for _ in range(9)))
    for layer in model[1:]:
        layer.weight = model[0].weight
    assert rows(fxdraw.draw(model, X))["1 … 8 ×8"].count == size(model[1:].parameters()) == 48


def test_the_modules_within_one_of_torchs_layers_are_not_said_to_be_idle():
    model = nn.Sequential(nn.TransformerEncoderLayer(4, 2, 8))
    found = rows(fxdraw.draw(model, X, capture="symbolic"), fold=False)
    for path, module in list(model.named_modules())[2:]:
        assert found[path][:3] == (type(module).__name__, [], size(module.parameters()))


def test_depth_focus_collapse_and_expand(drawings):
    llama = drawings["llama"].view(fold=False)
    assert list(rows(llama, depth=0)) == ["", "model", "lm_head"]
    assert "model.layers.1" in rows(llama, depth=1)
    assert "model.layers.1.mlp" not in rows(llama, depth=1)
    assert "model.layers.1.mlp.up_proj" in rows(llama)
    assert set(rows(llama)) - set(rows(llama, collapse="*.1.mlp")) == {
        f"model.layers.1.mlp.{name}" for name in ("gate_proj", "act_fn", "up_proj", "down_proj")
    }
    assert list(rows(llama, collapse="model.layers")) == list(rows(llama, depth=1))
    opened = rows(llama, depth=0, expand="*.0.mlp")
    assert "model.layers.0.mlp.up_proj" in opened and "model.layers.1.mlp" not in opened
    focused = rows(llama, focus="*.mlp")
    assert {path[:18] for path in focused} == {"model.layers.0.mlp", "model.layers.1.mlp"}
    assert focused["model.layers.0.mlp"].count == 3 * 64 * 128
    assert rows(llama, weights="nodes")["lm_head.weight"].type == "parameter 100×64"
    with pytest.raises(KeyError, match="lists only modules"):
        text(llama, focus="apply_rotary_pos_emb")


def test_where_only_the_graphs_weights_are_known_it_says_so(tmp_path):
    model = models.ConvNet().eval()
    torch.export.save(torch.export.export(model, (torch.ones(2, 3, 8, 8),)), tmp_path / "m.pt2")
    said = text(fxdraw.load(tmp_path / "m.pt2"))
    assert f"Parameters in the graph: {size(model.parameters()):,}" in said
    assert "The model may have more." in said
    whole = fxdraw.draw(model, torch.ones(2, 3, 8, 8))
    assert "in the graph" not in text(whole)
    assert text(whole).endswith("only the path that these inputs took.\n")
    assert text(fxdraw.load(whole.save(tmp_path / "m.json"))) == text(whole)


def test_a_function_lists_its_ops():
    drawing = fxdraw.draw(lambda x: x.relu().sum(0), X)
    assert [row[:2] for row in rows(drawing).values()][1:] == [
        ("relu", ["f32 2×4"]),
        ("sum", ["f32 4"]),
    ]
    assert "Input: x  f32 2×4" in text(drawing)


@pytest.mark.parametrize("detail", ["compact", "full"])
def test_no_control_code_reaches_the_terminal(detail):
    name = "a\x1b[2J\x07\r\n\x9b\u202eb"
    model = nn.Sequential()
    model.add_module(name, type(name, (nn.Linear,), {})(4, 4))
    said = text(with_notes(fxdraw.draw(model, X, name=name, capture="run", detail=detail), [name]))
    assert all(line.isprintable() for line in said.split("\n"))
    assert r"a\x1b[2J\x07\r\n\x9b\u202eb" in said


def test_wide_letters_keep_the_columns_straight():
    model = nn.Sequential()
    model.add_module("层层层", nn.ReLU())
    model.add_module("plain", nn.Tanh())
    wide, plain = text(fxdraw.draw(model, X, capture="run")).splitlines()[3:5]
    assert len(wide) + 3 == len(plain) == width_of(wide)


def test_diffs_profiles_and_recordings():
    before, after = (fxdraw.draw(models.Block(width), X) for width in (4, 6))
    changes = fxdraw.diff(before, after)
    assert re.search(r"up +Linear +f32 2×6 +1 changed", text(changes))
    assert "Parameters" not in text(changes)
    assert re.search(r"^~ %up = .*out_features: 4 -> 6", text(changes, detail="full"), re.M)
    profile = fxdraw.profile(models.Block(), X)
    assert re.search(rf"up +Linear +f32 2×4 +20 +{2 * 2 * 4 * 4}\n", text(profile))
    with fxdraw.record() as recording:
        torch.compile(models.ValueBranch(), backend="eager")(X)
    assert re.search(r"head +Linear +f32 2×2 +10\n", text(recording))
    assert "Nothing was recorded." in text(fxdraw.record())
    with pytest.raises(fxdraw.CaptureError) as raised:
        fxdraw.draw(models.Block(), torch.ones(5))
    assert re.search(r"up +Linear .*fault", text(raised.value.drawing))


@pytest.mark.parametrize("name", [name for name in vars(hard_graphs) if name.startswith("case_")])
def test_hard_graphs(name):
    gm = getattr(hard_graphs, name)().gm
    drawing = fxdraw.draw(gm)
    assert all(line.isprintable() for line in text(drawing).split("\n"))
    first_graph = text(drawing, detail="full").split("\n\ngraph ")[0]
    assert re.findall(r"^  %(\S+) = ", first_graph, re.M) == [node.name for node in gm.graph.nodes]


def test_the_listing_has_every_node_of_every_graph(drawings):
    for name in "cond", "breaks", "backward":
        listed = re.findall(
            r"^graph (.*):$|^  %(\S+) = ", text(drawings[name], detail="full"), re.M
        )
        graphs = drawings[name].graphs.values()
        names = [each.name for graph in graphs for each in (graph, *graph.nodes)]
        assert ["".join(each) for each in listed] == names


def test_a_line_of_the_listing():
    drawing = fxdraw.draw(models.Stack([models.Block(6)]), X, detail="full")
    line = models.Block.forward.__code__.co_firstlineno + 1
    where = f"layers.0, models.py:{line}"
    assert f"  %mul = .mul(%relu, 2) -> f32 2×6  # {where}\n" in text(drawing)
    assert re.findall(r"^  %(\w+)", text(drawing, around="mul", hops=0), re.M) == ["mul"]


def test_the_listing_is_the_same_in_every_process_and_folder(tmp_path):
    model = """
import torch
def helper(x, path, names): return x
graph = torch.fx.Graph()
names = {"a", "b", "c", repr(object())}
graph.output(graph.call_function(helper, (graph.placeholder("x"), __file__, names)))
traced = torch.fx.GraphModule({}, graph)
def function(x): return x.relu()
"""
    code = """
        import fxdraw, model, sys, torch
        for each in model.traced, model.function:
            sys.stdout.buffer.write(fxdraw.draw(each, detail="full").render("txt"))
    """
    listings = set()
    for seed in "1", "2":
        (tmp_path / seed).mkdir()
        (tmp_path / seed / "model.py").write_text(model)
        environment = os.environ | {"PYTHONHASHSEED": seed}
        listings.add(run_python(code, cwd=tmp_path / seed, env=environment).stdout)
    (listing,) = listings
    assert "helper(%x, 'model.py', {'<object object>', 'a', 'b', 'c'})" in listing
    assert ".relu(%x)  # model.py:8" in listing
