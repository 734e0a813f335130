"""A checkpoint is drawn as the model that it is, or refused."""

import json
import re
from pathlib import Path

import pytest
import torch

import fxdraw
from fxdraw.cli import main
from fxdraw.hub.address import Address
from fxdraw.hub.checkpoints import build
from fxdraw.hub.sentence_encoders import Pooling
from tests.support.pictures import words

transformers = pytest.importorskip("transformers", "5", reason="older ones have other settings")

SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
SIZES |= {"intermediate_size": 8, "vocab_size": 50}
LLAMA = SIZES | {"model_type": "llama", "architectures": ["LlamaForCausalLM"]}
BERT = SIZES | {"model_type": "bert"}
TIMM = {"architecture": "resnet10t", "num_classes": 7, "pretrained_cfg": {}}


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(content))


def built(config):
    write("model/config.json", config)
    return build(Address("model", is_local=True))


@pytest.mark.parametrize(
    "config",
    [
        {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}},
        LLAMA | {"auto_map": {"AutoModelForCausalLM": "own.LlamaForCausalLM"}},
        {"model_type": "llava", "text_config": LLAMA | {"auto_map": {"AutoModel": "own.Model"}}},
        {"_class_name": "OwnTransformer"},
    ],
)
def test_a_repository_with_code_of_its_own_is_refused(config, draw):
    status, _, errors = draw(config)
    assert (status, "which fxdraw does not run" in errors, "Python" in errors) == (1, True, True)


@pytest.mark.parametrize(
    ("config", "named", "kind"),
    [
        (LLAMA, "LLaMAForCausalLM", "LlamaForCausalLM"),
        (LLAMA, "YiForCausalLM", "LlamaForCausalLM"),
        ({"model_type": "t5", "num_layers": 1}, "T5WithLMHeadModel", "T5ForConditionalGeneration"),
        (BERT | {"auto_map": {"AutoTokenizer": ["own.Tokenizer"]}}, "BertModel", "BertModel"),
    ],
)
def test_the_class_that_a_name_stands_for(config, named, kind, in_tmp):
    checkpoint = built(config | {"architectures": [named]})
    assert type(checkpoint.model).__name__ == kind
    assert bool(checkpoint.notes) == (named.lower() != kind.lower())


def test_an_unknown_head_is_not_left_off(in_tmp):
    with pytest.raises(fxdraw.InputError, match="LlamaForRewards"):
        built(LLAMA | {"architectures": ["LlamaForRewards"]})


def test_a_figure_says_that_its_checkpoint_is_quantized(draw):
    quantized = LLAMA | {"quantization_config": {"quant_method": "awq", "bits": 4}}
    drawing = draw(quantized, "--detail", "figure")[1]
    assert "quantized by awq to 4 bits" in " ".join(words(drawing).split())


@pytest.mark.parametrize(
    ("settings", "how"),
    [
        ({"load_in_4bit": False, "load_in_8bit": True}, " to 8 bits."),
        ({"config_groups": {"a": {"weights": {"num_bits": 4}}, "W8A8": ["Linear"]}}, " to 4 bits."),
        ({"config_groups": {n: {"weights": {"num_bits": n}} for n in (8, 4)}}, " to 4 and 8 bits."),
        ({"quant_method": "fp8"}, " by fp8."),
    ],
)
def test_the_bits_as_each_method_states_them(settings, how, in_tmp):
    assert f"is quantized{how}" in built(LLAMA | {"quantization_config": settings}).notes[0]


@pytest.mark.parametrize("kind", ["lora", "classifier", "no task", "prompt"])
def test_an_adapter_has_the_weights_that_peft_gives_it(kind, in_tmp, capsys):
    peft = pytest.importorskip("peft")
    config = transformers.LlamaConfig(**LLAMA | {"pad_token_id": 0})
    config.save_pretrained("base")
    config.num_labels = 5
    head, settings = {
        "lora": ("CausalLM", peft.LoraConfig(task_type="CAUSAL_LM", r=3, use_dora=True)),
        "classifier": ("SequenceClassification", peft.LoraConfig(task_type="SEQ_CLS")),
        "no task": ("SequenceClassification", peft.LoraConfig(modules_to_save=["score"])),
        "prompt": (
            "CausalLM",
            peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=5),
        ),
    }[kind]
    base = getattr(transformers, f"LlamaFor{head}")(config)
    base.name_or_path = "base"
    real = peft.get_peft_model(base, settings)
    real.save_pretrained("adapter")
    sizes = [
        sorted(each.shape for each in m.parameters())
        for m in (build(Address("adapter", is_local=True)).model, real)
    ]
    assert sizes[0] == sizes[1]
    assert main(["draw", "adapter", "-f", "json"]) == 0
    assert "do not reach" not in capsys.readouterr().err


def saved_classifier(hub):
    """Put an adapter on the hub that has more labels and tokens than its base model."""
    peft = pytest.importorskip("peft")
    config = transformers.LlamaConfig(**LLAMA | {"pad_token_id": 0})
    config.save_pretrained(hub.folder / "org/base")
    config.num_labels, config.vocab_size = 5, 9000
    base = transformers.LlamaForSequenceClassification(config)
    base.name_or_path = "org/base"
    real = peft.get_peft_model(base, peft.LoraConfig(task_type="SEQ_CLS"))
    real.save_pretrained(hub.folder / "org/adapter", save_embedding_layers=True)
    return real, hub.folder / "org/adapter/adapter_model.safetensors"


def test_an_adapter_on_the_hub_has_its_own_labels_and_tokens(hub):
    real, weights = saved_classifier(hub)
    drawn = build(Address("org/adapter")).model
    assert [each.shape for each in drawn.parameters()] == [each.shape for each in real.parameters()]
    assert hub.bytes_sent < weights.stat().st_size / 5


def test_an_adapter_whose_sizes_cannot_be_had_is_refused(hub, monkeypatch):
    from safetensors.torch import save_file

    _, weights = saved_classifier(hub)
    save_file({"base_model.model.model.norm.weight": torch.ones(7)}, weights)
    with pytest.raises(fxdraw.InputError, match=r"norm.weight, of the shape \[7\], has no place"):
        build(Address("org/adapter"))
    weights.write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(fxdraw.InputError, match="git lfs pull"):
        build(Address(str(weights.parent), is_local=True))
    weights.unlink()
    with pytest.raises(fxdraw.InputError, match=r"no adapter_model\.safetensors"):
        build(Address("org/adapter"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(fxdraw.InputError, match="the hub cannot be reached"):
        build(Address("org/adapter"))


@pytest.mark.parametrize(
    ("saved_as", "trained_as"),
    [
        ("BertForMaskedLM", "BertModel"),
        ("BertForMaskedLM", "BertForMaskedLM"),
        ("T5ForConditionalGeneration", "T5EncoderModel"),
    ],
)
def test_an_adapter_for_features_is_on_the_class_that_its_weights_name(
    saved_as, trained_as, in_tmp
):
    peft, kind = pytest.importorskip("peft"), getattr(transformers, trained_as)
    config = kind.config_class(**SIZES)
    kind.config_class(**SIZES, architectures=[saved_as]).save_pretrained("base")
    base = kind(config)
    base.name_or_path = "base"
    real = peft.get_peft_model(base, peft.LoraConfig(task_type="FEATURE_EXTRACTION"))
    real.save_pretrained("adapter")
    assert type(build(Address("adapter", is_local=True)).model) is kind


def test_a_head_of_the_users_own_make_is_refused(in_tmp):
    peft = pytest.importorskip("peft")
    base = transformers.BertForSequenceClassification(transformers.BertConfig(**SIZES))
    base.config.save_pretrained("base")
    base.name_or_path, base.classifier = "base", torch.nn.Sequential(torch.nn.Linear(32, 8))
    peft.get_peft_model(base, peft.LoraConfig(task_type="SEQ_CLS")).save_pretrained("adapter")
    with pytest.raises(fxdraw.InputError, match="no weight for its base model's classifier"):
        build(Address("adapter", is_local=True))


def test_a_pickled_adapter_tells_its_sizes_and_runs_no_code(hub):
    real, _ = saved_classifier(hub)
    real.save_pretrained("adapter", save_embedding_layers=True, safe_serialization=False)
    drawn = build(Address("adapter", is_local=True)).model
    assert [each.shape for each in drawn.parameters()] == [each.shape for each in real.parameters()]

    class Opens:
        def __reduce__(self):
            return open, ("ran", "w")

    torch.save({"a": Opens()}, "adapter/adapter_model.bin")
    with pytest.raises(fxdraw.InputError, match="not a file of plain weights"):
        build(Address("adapter", is_local=True))
    assert not Path("ran").exists()


def test_a_sentence_encoder_has_its_own_steps(draw):
    kinds = {"": "Transformer", "1_Pooling": "Pooling", "2_Dense": "Dense", "3": "Normalize"}
    steps = [{"path": at, "type": f"sentence_transformers.models.{k}"} for at, k in kinds.items()]
    write("org/model/modules.json", steps)
    modes = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": True}
    write("org/model/1_Pooling/config.json", modes)
    write("org/model/2_Dense/config.json", {"in_features": 64, "out_features": 5})
    (graph,) = draw(BERT | {"architectures": ["BertForMaskedLM"]})[1].graphs.values()
    assert graph.nodes[-2].shapes == (("batch", 5),)
    write("org/model/adapter_config.json", {"peft_type": "LORA", "target_modules": ["query"]})
    said = words(draw(BERT, "--depth", "all")[1])
    assert ("lora_A" in said, "ClsMeanPooling" in said) == (True, True)
    assert not [node for node in graph.nodes if "pooler" in node.module or "cls" in node.module]
    write("org/model/modules.json", [*steps, {"path": "4", "type": "own.Step"}])
    assert "cannot build: own.Step" in draw(BERT)[2]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("cls", 1),
        ("max", 4),
        ("mean", 2.5),
        ("lasttoken", 4),
        ("weightedmean", 3),
        ("mean_sqrt_len_tokens", 5 / 2**0.5),
    ],
)
def test_pooling_skips_the_padding(mode, expected):
    pooled = Pooling([mode])(torch.tensor([[[1.0], [4.0], [9.0]]]), torch.tensor([[1, 1, 0]]))
    assert pooled.item() == pytest.approx(expected)


def test_a_configuration_loads_no_file(in_tmp):
    Path("private.pth").write_text("Loading this would fail.")
    options = {"checkpoint_path": "private.pth", "pretrained_cfg_overlay": {"file": "private.pth"}}
    assert (
        built(TIMM | {"model_args": options | {"in_chans": 5}})
        .model.timm_model.conv1[0]
        .in_channels
        == 5
    )
    with pytest.raises(fxdraw.InputError, match="takes its layers from"):
        built(TIMM | {"architecture": "local-dir:."})


def test_a_configuration_fetches_no_kernel(in_tmp, monkeypatch):
    from transformers.integrations import hub_kernels
    from transformers.models.rwkv import modeling_rwkv

    asked = []
    monkeypatch.setattr(hub_kernels, "get_kernel_hub", lambda *a, **_: asked.append(a), False)
    monkeypatch.setattr(hub_kernels, "is_kernels_available", lambda: True)
    for name in "is_torch_cuda_available", "is_ninja_available", "is_kernels_available":
        monkeypatch.setattr(modeling_rwkv, name, lambda: True, False)
    monkeypatch.setattr(modeling_rwkv, "rwkv_cuda_kernel", None)
    built(SIZES | {"model_type": "rwkv", "num_hidden_layers": 2})
    built(LLAMA | {"attn_implementation": "some-org/some-kernel"})
    assert asked == []
    with pytest.raises(AttributeError):  # by itself it does ask, and gets our None
        modeling_rwkv.load_wkv_cuda_kernel(8)
    assert len(asked) == 1


@pytest.mark.parametrize(
    ("name", "cure"),
    [
        ("gated", "Accept its terms"),
        ("private", "missing or private"),
        ("missing", "missing or private"),
        ("moved", "no branch, tag or commit"),
        ("empty", "has no config.json"),
        ("denied", "denies access"),
    ],
)
def test_a_refusal_of_the_hub_has_its_cause_and_cure(name, cure, hub, capsys):
    assert main(["draw", f"hf://org/{name}"]) == 1
    assert cure in capsys.readouterr().err


def test_a_configuration_with_a_byte_order_mark_or_without_a_type(in_tmp):
    Path("config.json").write_text(json.dumps(BERT), encoding="utf-8-sig")
    assert type(build(Address(".", is_local=True)).model).__name__ == "BertModel"
    with pytest.raises(fxdraw.InputError, match="names no model_type"):
        built({"architectures": ["BertModel"]})


def test_a_local_folder_never_stands_in_for_the_hub(hub):
    write("org/name/config.json", BERT)
    write(hub.folder / "org/name/config.json", LLAMA)
    assert type(build(Address("org/name")).model).__name__ == "LlamaForCausalLM"


def test_an_absent_part_of_a_pipeline_is_not_its_denoiser(in_tmp):
    write("pipe/model_index.json", {"transformer": [None, None], "unet": ["transformers", "Bert"]})
    write("pipe/unet/config.json", BERT)
    assert type(build(Address("pipe", is_local=True)).model).__name__ == "BertModel"


def test_a_step_without_its_sizes(in_tmp):
    write("model/modules.json", [{"type": "sentence_transformers.models.Dense", "path": "dense"}])
    write("model/dense/config.json", {})
    with pytest.raises(fxdraw.InputError, match="Dense step lacks 'in_features'"):
        built(BERT)


@pytest.mark.parametrize("kind", ["plain", "pipeline"])
def test_a_model_that_was_drawn_once_is_drawn_offline(kind, hub, monkeypatch):
    write(hub.folder / "org/plain/config.json", BERT)
    write(hub.folder / "org/pipeline/model_index.json", {"unet": ["transformers", "BertModel"]})
    write(hub.folder / "org/pipeline/unet/config.json", BERT)
    build(Address(f"org/{kind}"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert type(build(Address(f"org/{kind}")).model).__name__ == "BertModel"


def test_a_cached_configuration_alone_does_not_tell_the_model(hub, monkeypatch):
    from huggingface_hub import hf_hub_download

    write(hub.folder / "org/name/config.json", BERT)
    hf_hub_download("org/name", "config.json")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(fxdraw.InputError, match="the hub cannot be reached") as caught:
        build(Address("org/name"))
    folder = re.search(r"that is (.*)\.$", str(caught.value))[1]
    assert type(build(Address(folder, is_local=True)).model).__name__ == "BertModel"
    assert Address(folder, is_local=True).name == "name"
