"""What the text and the picture of a diff say."""

import operator
import pickle

import networkx
import torch
import torchvision
from torch import fx, nn
from torch.fx.experimental.optimization import fuse
from torch.fx.passes.split_module import split_module

import fxdraw
from fxdraw.analysis.diff import matching
from tests.support import llama_passes, models
from tests.support.pictures import all_text, texts

X = torch.ones(2, 4)


def test_the_one_wrong_qkv_fusion_is_named():
    program, _ = llama_passes.exported_llama(3)
    right = str(fxdraw.diff(program, llama_passes.fuse_qkv(program.module(), 3)))
    assert "linear(x, k_proj.weight) -> s[1]" in right
    assert "once" not in right
    wrong = fxdraw.diff(program, llama_passes.fuse_qkv(program.module(), 3, wrong_layer=1))
    assert [line.strip() for line in str(wrong).splitlines()[-4:-1]] == [
        "once, at getitem_5 in model.layers.1.self_attn:",
        "linear(x, k_proj.weight) -> s[2]",
        "linear(x, v_proj.weight) -> s[1]",
    ]


def test_the_one_wrong_eps_is_named():
    program, _ = llama_passes.exported_llama(3)
    norm = "model.layers.2.input_layernorm"
    changes = fxdraw.diff(program, llama_passes.replace_norms(program.module(), norm))
    assert [line.strip() for line in str(changes).splitlines()[-3:-1]] == [
        f"once, at rms_norm_default_4 in {norm}:",
        "mul(weight, s) -> llama_passes::rms_norm(x, weight, 0.001)",
    ]
    assert "eps=0.001" in texts(changes.render())["rms_norm_default_4"]


def test_the_odd_setting_among_replaced_layers():
    def stack(kind, odd):
        return fx.symbolic_trace(
            nn.Sequential(*(kind(4, 0.1 if at == odd else 1e-5) for at in range(8)))
        )

    text = str(fxdraw.diff(stack(nn.LayerNorm, None), stack(nn.RMSNorm, 5)))
    assert "class: LayerNorm -> RMSNorm ×8" in text
    assert "eps: 1e-05 -> 0.1, at _5" in text


def test_a_changed_tuple_index():
    def attend(order):
        def function(x):
            pieces = x.chunk(3)
            q, k, v = (pieces[index].transpose(0, 1) for index in order)
            return (q @ k.t()).softmax(-1) @ v

        return fx.symbolic_trace(function)

    changes = fxdraw.diff(attend((0, 1, 2)), attend((0, 2, 1)))
    assert changes.changed == ["getitem_1", "getitem_2"]
    assert "1 -> 2, at getitem_1" in str(changes)


def test_a_fused_trace_keeps_its_frames_and_folds():
    traced = fx.symbolic_trace(torchvision.models.resnet34().eval())
    before = fxdraw.draw(traced)
    svg = fxdraw.diff(before, fuse(traced)).render()
    assert texts(svg)["layer3_1_conv1"][:2] == ["~ Conv2d", "conv1"]
    assert "×5" in all_text(svg)


def test_no_unchanged_box_holds_the_start_and_the_end():
    """The module `both` has its first op before the change, and its last one after it."""

    class Both(nn.Module):
        def forward(self, x, middle):
            return middle(x.sin().cos().tan()).exp().log().abs()

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.both = Both()

        def forward(self, x):
            return self.both(x.neg().relu().tanh(), lambda h: h.square().sigmoid().sqrt())

    before, after = fx.symbolic_trace(Net()), fx.symbolic_trace(Net())
    for gm in before, after:
        for node in gm.graph.nodes:
            if node.name in ("square", "sigmoid", "sqrt"):
                del node.meta["nn_module_stack"]
                node.meta["nn_module_stack"] = {"other": ("other", nn.Module)}
    next(node for node in after.graph.nodes if node.name == "sigmoid").target = "erf"
    svg = fxdraw.diff(before, after).render()
    members = {box.title: box.members for box in fxdraw.diff(before, after)._picture.boxes}
    assert not {"neg", "abs_1"} <= set(members.get("unchanged", ()))
    assert "+ erf" in all_text(svg)


def test_changes_within_partitions():
    model = models.Stack([models.Block() for _ in range(3)])
    whole, edited = fx.symbolic_trace(model), fx.symbolic_trace(model)
    relu = next(node for node in edited.graph.nodes if node.name == "relu_1")
    relu.replace_all_uses_with(relu.args[0])
    edited.graph.erase_node(relu)
    places = {node: position for position, node in enumerate(edited.graph.nodes)}
    for cut in 5, 6, 7:  # before the removed node's operand, after it, and after its user
        parts = split_module(edited, model, lambda node: places[node] > cut)  # noqa: B023
        changes = fxdraw.diff(whole, parts)
        assert (changes.added, changes.removed, changes.changed) == ([], ["relu_1"], [])
        assert len(changes.moved) == 14
        assert "> into submod_False: Linear, relu" in str(changes)
        svg = changes.view(depth=None, fold=False).render()
        links = networkx.DiGraph(name.split("->") for name in texts(svg, "edge"))
        (removed,) = (name for name, box in texts(svg).items() if box[0][0] == "\N{MINUS SIGN}")
        assert (links.in_degree(removed), links.out_degree(removed)) == (1, 1)
        assert networkx.is_directed_acyclic_graph(links)


def test_an_unflattened_program_has_only_moves():
    program = torch.export.export(models.Stack([models.Block(), models.Block()]), (X,))
    changes = fxdraw.diff(program, torch.export.unflatten(program))
    assert (changes.added, changes.removed, changes.changed) == ([], [], [])
    assert len(changes.moved) == 10


def test_view_and_annotate_keep_the_results_and_compare_nothing(monkeypatch):
    changes = fxdraw.diff(fxdraw.draw(models.Block(scale=2)), fxdraw.draw(models.Block(scale=3)))
    with monkeypatch.context() as patch:
        patch.delattr(fxdraw.results.diff, "compare")
        other = changes.annotate("cost", {"mul": 7}).view(color="cost", theme="dark")
    for each in other, pickle.loads(pickle.dumps(other)):
        assert (type(each), each.changed, str(each)) == (fxdraw.Diff, ["mul"], str(changes))
        assert each.render() == other.render() != changes.render()


def test_the_work_on_parallel_branches_is_linear(monkeypatch):
    def branches(count, op, offset):
        graph = fx.Graph()
        x = graph.placeholder("x")
        products = [graph.call_function(operator.mul, (x, at + offset)) for at in range(count)]
        graph.output([graph.call_function(op, (each,)) for each in products])
        return fx.GraphModule(nn.Module(), graph)

    looks, kind = [], matching._Side.kind
    monkeypatch.setattr(matching._Side, "kind", lambda *args: looks.append(0) or kind(*args))
    counts = []
    for count in 200, 800:
        looks.clear()
        changes = fxdraw.diff(branches(count, torch.sin, 0), branches(count, torch.cos, 0.5))
        assert len(changes.changed) == len(changes.added) == count
        counts.append(len(looks))
    assert counts[1] < 5 * counts[0]


def test_a_dequantize_that_does_not_match_its_quantize():
    def rounded(wrong):
        def function(x):
            for layer in range(12):
                x = x.sin()
                scale = 0.5 + layer / 64
                x = (
                    x
                    if wrong is None
                    else (x / scale).round() * (0.25 if layer == wrong else scale)
                )
            return x

        return fx.symbolic_trace(function)

    assert "once, at mul_7 after sin_7:" in str(fxdraw.diff(rounded(None), rounded(7)))
    assert "once" not in str(fxdraw.diff(rounded(None), rounded(-1)))


def test_a_new_hook():
    gm = fx.symbolic_trace(nn.Sequential(nn.ReLU()))
    before = fxdraw.draw(gm)
    gm.get_submodule("0").register_forward_hook(lambda module, inputs, output: output * 2)
    assert "forward hooks: none -> 1" in str(fxdraw.diff(before, gm))


def test_sides_that_were_captured_in_two_ways_say_so():
    model = nn.Sequential(nn.Linear(4, 2))
    traced, exported = (fxdraw.draw(model, X, capture=each) for each in ("symbolic", "export"))
    assert "capture both alike" in str(fxdraw.diff(traced, exported))
    assert "capture both alike" in str(fxdraw.diff(exported, traced))
    assert "capture both alike" not in str(fxdraw.diff(exported, exported))
