"""Models from a configuration, through the command, with the inputs that fxdraw invents."""

import json

import pytest

import fxdraw
from fxdraw.cli import main
from tests.support.pictures import words

pytest.importorskip("transformers", "5", reason="older ones have other settings")

TEXT = {"num_hidden_layers": 2, "hidden_size": 256, "num_attention_heads": 2}
TEXT |= {"num_key_value_heads": 2, "intermediate_size": 8}
TOWER = {"num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 2}
TOWER |= {"intermediate_size": 8, "image_size": 56, "patch_size": 14}
BOTH = {"text_config": TEXT, "vision_config": TOWER}
UNET = {"_class_name": "UNet2DConditionModel", "sample_size": 16, "layers_per_block": 1}
UNET |= {"cross_attention_dim": 48, "block_out_channels": [32] * 4}


@pytest.fixture
def draw(in_tmp, capsys):
    def run(config, *flags, folder="org/model", source="org/model"):
        (in_tmp / folder).mkdir(parents=True, exist_ok=True)
        (in_tmp / folder / "config.json").write_text(json.dumps(config))
        (in_tmp / folder / "own.py").write_text("open('ran', 'w')")
        status = main(["draw", source, "-f", "json", *flags])
        out, errors = capsys.readouterr()
        assert not (in_tmp / "ran").exists()
        return status, fxdraw.load(out.strip()) if out else None, errors

    return run


def inputs_of(drawing):
    nodes = next(iter(drawing.graphs.values())).nodes
    given = [node for node in nodes if node.op == "placeholder" and not node.holds]
    return {node.labels[0]: node.results[0].value.shape for node in given}


@pytest.mark.parametrize(
    ("config", "inputs"),
    [
        ({"model_type": "t5", "num_layers": 1}, {"decoder_input_ids": (1, 16)}),
        ({"model_type": "vit", **TOWER}, {"pixel_values": (1, 3, 56, 56)}),
        ({"model_type": "whisper"}, {"input_features": (1, 80, 3000)}),
        ({"model_type": "wav2vec2", "num_hidden_layers": 1}, {"input_values": (1, 16000)}),
        (
            {"model_type": "videomae", "num_hidden_layers": 1},
            {"pixel_values": (1, 16, 3, 224, 224)},
        ),
        ({"model_type": "llava", **BOTH}, {"input_ids": (1, 1 + 16 + 16)}),
        (
            {"model_type": "gemma3", "mm_tokens_per_image": 4, **BOTH},
            {"input_ids": (1, 1 + 4 + 16)},
        ),
        (
            {
                "model_type": "qwen2_vl",
                "text_config": TEXT,
                "vision_config": {"depth": 2, "hidden_size": 256},
            },
            {"pixel_values": (64, 1176), "image_grid_thw": (1, 3)},
        ),
        (
            {
                "architecture": "resnet18",
                "num_classes": 9,
                "pretrained_cfg": {"input_size": [3, 160, 160]},
            },
            {"pixel_values": (1, 3, 160, 160)},
        ),
        (UNET, {"sample": (1, 4, 16, 16), "encoder_hidden_states": (1, 77, 48)}),
    ],
    ids=lambda each: str(next(iter(each.values()))),
)
def test_every_tower_is_reached(config, inputs, draw):
    status, drawing, errors = draw(config, "--capture", "run")
    assert (status, "do not reach" in errors) == (0, False)
    assert inputs.items() <= inputs_of(drawing).items()
    assert "The inputs are invented.\n" in words(drawing)


def test_auto_takes_them_too(draw):
    _, drawing, _ = draw({"model_type": "llava", **BOTH}, source="hf://org/model")
    assert "vision_tower" in words(drawing)


def test_a_pipeline_stands_for_its_denoiser(draw, in_tmp):
    (in_tmp / "sd").mkdir()
    (in_tmp / "sd" / "model_index.json").write_text('{"_class_name": "Pipeline", "unet": []}')
    _, drawing, _ = draw(UNET, "--capture", "run", folder="sd/unet", source="sd")
    assert "timestep" in inputs_of(drawing)


def test_a_tower_that_cannot_be_reached_is_named(draw):
    text = TEXT | {"vocab_size": 9}
    config = {"model_type": "gemma3", "text_config": text, "vision_config": TOWER}
    status, drawing, errors = draw(config, "--capture", "run")  # it has too few patches to pool
    assert status == 0
    assert "They do not reach vision_tower" in errors
    assert "They do not reach vision_tower" in words(drawing)


def test_when_invented_inputs_fail_the_error_says_what_to_pass(draw):
    config = {"model_type": "vit", **TOWER, "image_size": 7}
    status, drawing, errors = draw(config, "--capture", "run")
    assert status == 1
    assert "invented its inputs as --input pixel_values=1x3x" in errors
    assert "where the model fails" in words(drawing)


@pytest.mark.parametrize(
    "config",
    [
        {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}},
        {"_class_name": "OwnTransformer"},
    ],
)
def test_no_code_of_the_repository_runs(config, draw):
    status, _, errors = draw(config)
    assert (status, "which fxdraw does not run" in errors) == (1, True)


def test_a_timm_model_has_its_classifier(draw):
    config = {"architecture": "resnet10t", "num_classes": 7, "pretrained_cfg": {}}
    assert "f32 1×7" in words(draw(config, "--capture", "run")[1])
