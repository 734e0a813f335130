import copy
import pickle

import pytest
import torch
import torchvision
from torch import fx, nn
from torch.ao.quantization import get_default_qconfig_mapping, quantize_fx
from torch.utils.flop_counter import FlopCounterMode

import fxdraw
from fxdraw.cli import main
from tests.capture.test_capture import Restless, state
from tests.support import models, workloads
from tests.support.pictures import all_text, texts


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_resnet_totals(device):
    with torch.device(device):
        model, x = torchvision.models.resnet18().eval(), torch.randn(1, 3, 64, 64)
    with FlopCounterMode(display=False) as counter:
        model(x)
    found = fxdraw.profile(model, x)
    assert sum(found.values["flops"].values()) == counter.get_total_flops()
    assert sum(found.values["params"].values()) == sum(p.numel() for p in model.parameters())
    assert found.values["bytes"]["conv1"] == 64 * 32 * 32 * 4
    assert "relu" not in found.values["flops"]
    assert ("conv1" in found.values["time"]) == (device == "cpu")
    assert (found.first_nonfinite, found.failed) == (None, None)
    assert "flops: 75.5M in all" in texts(found.view(depth=0).render())["layer1"]
    assert "11.7M" in str(found).splitlines()[-1]


@pytest.mark.parametrize("export", [False, True])
def test_a_tied_weight_counts_once(export):
    model, x = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4)), torch.ones(4)
    model[1].weight = model[0].weight
    found = fxdraw.profile(torch.export.export(model, (x,)) if export else model, x)
    assert sum(found.values["params"].values()) == 24


def test_a_nan_in_a_deep_model():
    model = models.Stack([models.Block() for _ in range(32)])
    model.layers[17].down.weight.data[0, 0] = float("nan")
    found = fxdraw.profile(model, torch.ones(2, 4))
    assert found.first_nonfinite == "layers_17_down"
    boxes = texts(found.render())
    assert boxes["layers_17_down"][0] == "! Linear"
    assert {"first NaN", "y = self.down(self.up(x).relu() * self.scale)"} <= set(
        boxes["layers_17_down"]
    )
    assert any(line.startswith("range ") for line in boxes["relu_17"])
    assert "add_17" not in boxes
    assert "x" in texts(found.view(around=None).render())
    assert (
        fxdraw.profile(torch.export.export(model, (torch.ones(4),)), torch.ones(4)).first_nonfinite
        == "linear_35"
    )


def test_a_nan_in_a_cond_branch():
    def gate(x):
        return torch.cond(x.sum() > 0, lambda v: v.sin(), lambda v: v.log(), (x,))

    assert fxdraw.profile(gate, torch.ones(2)).first_nonfinite is None
    found = fxdraw.profile(gate, -torch.ones(2))
    assert found.first_nonfinite == "gate_false_graph_0/log"
    assert "first NaN" in all_text(found.render())


def test_which_infinities_are_faults():
    def attend(scores, hidden):
        return (scores.masked_fill(hidden, float("-inf")) * 2).softmax(-1)

    scores, hidden = torch.ones(2, 2), torch.eye(2, dtype=torch.bool)
    assert fxdraw.profile(attend, (scores, hidden)).first_nonfinite is None
    assert fxdraw.profile(attend, (scores, hidden | True)).first_nonfinite == "softmax"
    assert fxdraw.profile(lambda x: (x * 999).exp(), scores).first_nonfinite == "exp"
    overflow = fxdraw.profile(
        lambda x: x.masked_fill(x < 0, -torch.inf).exp(), torch.tensor([100.0, -1])
    )
    assert overflow.first_nonfinite == "exp"
    assert "input x already holds NaN" in str(fxdraw.profile(lambda x: x + 1, scores * torch.nan))


def test_an_augmented_assignment_reaches_the_tensor_that_it_views():
    def model(x):
        y = x * 1
        head = y[:1]
        head -= 10
        return y.log()

    assert fxdraw.profile(model, torch.ones(2)).first_nonfinite == "log"


def test_healthy_masked_transformers_report_nothing():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    mask = nn.Transformer.generate_square_subsequent_mask(5)
    padded = {**workloads.TOKENS, "attention_mask": (torch.arange(8) < 6).long()[None]}
    for model, inputs in (layer, (torch.randn(2, 5, 8), mask)), (workloads.llama_model(2), padded):
        found = fxdraw.profile(model, inputs)
        assert (found.first_nonfinite, found.failed, bool(found.values["flops"])) == (
            None,
            None,
            True,
        )


def test_a_shape_error():
    gm = fx.symbolic_trace(nn.Sequential(nn.Linear(4, 7), nn.ReLU(), nn.Linear(5, 2)))
    found = fxdraw.profile(gm, torch.ones(3, 4))
    box = " ".join(texts(found.render())["_2"])
    assert "test_profile.py" not in all_text(
        fxdraw.profile(nn.Sequential(nn.Linear(4, 4), nn.Linear(5, 2)), torch.ones(4)).render()
    )
    assert (found.failed, "given f32 3×7" in box, "cannot be multiplied" in box) == (
        "_2",
        True,
        True,
    )


@pytest.mark.parametrize("convert", [quantize_fx.convert_fx, quantize_fx.convert_to_reference_fx])
def test_the_badly_scaled_layer(convert):
    torch.manual_seed(0)
    model = nn.Sequential(
        *(layer for _ in range(4) for layer in (nn.Linear(16, 16), nn.ReLU()))
    ).eval()
    x = torch.randn(64, 16)
    prepared = quantize_fx.prepare_fx(copy.deepcopy(model), get_default_qconfig_mapping(), (x,))
    prepared(x)
    spoiled = next(node for node in prepared.graph.nodes if node.target == "4").next
    prepared.get_submodule(spoiled.target).calculate_qparams = lambda: (
        torch.tensor([9.0]),
        torch.tensor([0]),
    )
    found = fxdraw.profile(convert(prepared), x, reference=model)
    sqnr = found.values["sqnr"]
    assert (min(sqnr["_0"], sqnr["_2"]) > 25, sqnr["_4"] < 3) == (True, True)
    assert str(found).startswith("Most noise is added by 4 (")


def test_nothing_changes_and_values_are_saved(tmp_path):
    model, inputs = Restless(), (torch.randn(3, 4), torch.tensor([0, 1, 2]))
    before = state(model, *inputs)
    found = fxdraw.profile(model, inputs)
    assert state(model, *inputs) == before
    assert fxdraw.load(found.save(tmp_path / "p.json")).render() == found.render()
    assert pickle.loads(pickle.dumps(found)).values == found.values
    assert b'"flops"' in found.render("html")


def test_the_command(in_tmp, capsys):
    (in_tmp / "m.py").write_text("def good(x): return x @ x\ndef bad(x): return x.log()")
    lines = "m.py:good -i 4x4 -o p.svg --reference m.py:good", "m.py:bad -i 99", "m.py:good"
    assert [main(["profile", *line.split()]) for line in lines] == [0, 1, 2]
    assert "The first NaN is in log, at m.py" in capsys.readouterr().out
    assert "sqnr: 150" in all_text((in_tmp / "p.svg").read_bytes())


@pytest.mark.parametrize("capture", ["auto", "export"])
def test_every_turn_of_a_loop_is_measured(capture):
    if capture == "export" and torch.__version__ < "2.8":
        pytest.skip("it cannot export this loop")

    def function(x):
        def body(turn, v):
            return turn + 1, (v @ x - 9 * turn).sqrt()

        return torch.while_loop(lambda turn, v: turn < 3, body, (torch.tensor(0), x))

    found = fxdraw.profile(function, torch.ones(4, 4), capture=capture)
    assert found.first_nonfinite == "function_while_loop_body_graph_0/sqrt"
    assert sum(found.values["flops"].values()) == 3 * 2 * 4**3


def test_a_saved_profile_is_a_profile(tmp_path):
    def model(x):
        return (x - 5).log()  # a remark

    found = fxdraw.profile(model, torch.ones(2), reference=torch.log)
    loaded = fxdraw.load(found.save(tmp_path / "found.json"))
    assert isinstance(loaded, fxdraw.Profile)
    for name in "values", "memory", "first_nonfinite", "first_divergent", "no_gradient":
        assert getattr(loaded, name) == getattr(found, name)
    assert (str(loaded), loaded.table()) == (str(found), found.table())
    assert b"(x - 5)" not in found.render("json", source="none")
