"""The diff of two models, which speaks of their modules."""

import copy
import pickle

import pytest
import torch
import torchvision
import transformers
from torch import nn

import fxdraw
from tests.support.pictures import all_text

IDS = torch.arange(32).view(2, 16)


def tiny(kind="llama", **sizes):
    small = {"vocab_size": 100, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 3}
    small |= {"num_attention_heads": 4, "head_dim": 8, "use_cache": False}
    config = transformers.AutoConfig.for_model(kind, num_key_value_heads=2, **small | sizes)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def diff(before, after, inputs=IDS):
    return fxdraw.diff(fxdraw.draw(before, inputs), fxdraw.draw(after, inputs))


@pytest.fixture(scope="module")
def to_qwen():
    if not hasattr(transformers, "Qwen3Config"):
        pytest.skip("this transformers has no Qwen3")
    return diff(tiny(), tiny("qwen3", num_hidden_layers=5, intermediate_size=96))


def test_two_architectures(to_qwen):
    assert str(to_qwen).splitlines()[:-2] == [
        "LlamaForCausalLM -> Qwen3ForCausalLM, 34.3k -> 68.3k parameters.",
        "  ~ model.layers: 3 -> 5 × Qwen3DecoderLayer",
        "  + model.layers.*.self_attn.q_norm: Qwen3RMSNorm",
        "  + model.layers.*.self_attn.k_norm: Qwen3RMSNorm",
        "  ~ the names of classes: Llama… -> Qwen3…",
        "  ~ 64 -> 96: out_features of mlp.gate_proj, mlp.up_proj; in_features of mlp.down_proj",
    ]


def test_the_figure_has_old_and_new_values(to_qwen):
    text = all_text(to_qwen.view(detail="figure").render())
    assert "out_features: 64 → 96" in text
    assert (text.count("added"), "shape:" in text) == (5, False)  # with the legend and the caption


def test_added_layers_are_one_box_and_none_of_their_ops_is_odd():
    changes = diff(tiny(), tiny("qwen3", num_hidden_layers=7))
    boxes = changes.view(detail="figure")._picture.boxes
    assert [box.repeat for box in boxes if (box.kind, box.value) == ("block", "added")] == ["×4"]
    assert "odd one out" not in all_text(changes.render())


def test_an_edge_that_is_gone_is_dashed_in_a_figure():
    before = nn.Sequential(nn.Linear(4, 4), nn.Conv1d(4, 4, 1), nn.Tanh())
    after = copy.deepcopy(before)
    del after._modules["1"]
    dot = diff(before, after, torch.ones(4, 4)).view(detail="figure").to_pydot()
    assert sum("dashed" in (edge.get("style") or "") for edge in dot.get_edges()) == 2


def test_markdown_begins_with_the_summary(to_qwen):
    text = to_qwen.render("md").decode()
    assert text.startswith("```diff\nLlamaForCausalLM -> Qwen3ForCausalLM")
    assert "\n+ model.layers.*.self_attn.q_norm" in text and "```mermaid" in text


def test_a_saved_diff_is_a_diff(to_qwen, tmp_path):
    for loaded in (
        fxdraw.load(to_qwen.save(tmp_path / "d.json")),
        pickle.loads(pickle.dumps(to_qwen)),
    ):
        assert isinstance(loaded, fxdraw.Diff)
        assert (loaded.added, loaded.changed) == (to_qwen.added, to_qwen.changed)
        assert str(loaded) == str(to_qwen)


def test_lora_adds_adapters_and_removes_nothing():
    peft = pytest.importorskip("peft")
    base = tiny()
    tuned = peft.get_peft_model(copy.deepcopy(base), peft.LoraConfig(target_modules=["q_proj"]))
    there, back = diff(base, tuned), diff(tuned, base)
    assert (there.removed, back.added) == ([], [])
    assert "  + model.layers.*.self_attn.q_proj.lora_A: Linear" in str(there).splitlines()
    assert "do not explain" not in str(there)


def test_a_wrappers_prefix_is_no_difference():
    model = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 2))
    wrapper = nn.Sequential()
    wrapper.add_module("module", model)
    assert not diff(model, wrapper, torch.ones(4))


def test_repeat_counts():
    models = torchvision.models.resnet18().eval(), torchvision.models.resnet34().eval()
    lines = str(diff(*models, torch.ones(1, 3, 32, 32))).splitlines()
    assert lines[1:5] == [
        f"  ~ layer{stage}: 2 -> {count} × BasicBlock"
        for stage, count in enumerate((3, 4, 6, 3), 1)
    ]


def test_a_setting_of_one_copy_is_named_by_its_path():
    before, after = tiny(), tiny()
    after.model.layers[1].input_layernorm.variance_epsilon = 0.1
    assert "  ~ add: 1e-06 -> 0.1, in model.layers.1.input_layernorm" in str(diff(before, after))


def test_a_buffer_that_is_a_setting_counts_and_statistics_do_not():
    assert "inv_freq: other values, in model.rotary_emb" in str(diff(tiny(), tiny(rope_theta=5e5)))
    norms = [torchvision.ops.FrozenBatchNorm2d(3) for _ in range(2)]
    norms[1].running_mean.add_(1)
    norms[1].bias.add_(1)
    assert not diff(*norms, torch.ones(1, 3, 2, 2))


def test_a_decomposition_has_no_odd_layer():
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    model = nn.TransformerEncoder(layer, 4, enable_nested_tensor=False).eval()
    program = torch.export.export(model, (torch.ones(2, 8, 32),), strict=False)
    changes = fxdraw.diff(program, program.run_decompositions())
    assert (changes.changed, "layers.3" in str(changes)) == ([], False)
