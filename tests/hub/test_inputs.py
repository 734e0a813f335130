"""Models from a configuration, through the command, with the inputs that fxdraw invents."""

import json

import pytest

from tests.support.pictures import words

transformers = pytest.importorskip("transformers", "5", reason="older ones have other settings")

TEXT = {"num_hidden_layers": 2, "hidden_size": 256, "num_attention_heads": 2}
TEXT |= {"num_key_value_heads": 2, "intermediate_size": 8}
TOWER = {"num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 2}
TOWER |= {"intermediate_size": 8, "image_size": 56, "patch_size": 14}
BOTH = {"text_config": TEXT, "vision_config": TOWER}
UNET = {"_class_name": "UNet2DConditionModel", "sample_size": 16, "layers_per_block": 1}
UNET |= {"cross_attention_dim": 48, "block_out_channels": [32] * 4}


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
    status, drawing, errors = draw(config, "--dynamic", f"{next(iter(inputs))}:0=n")
    assert (status, "do not reach" in errors) == (0, False)
    shapes = inputs_of(drawing)
    assert {name: shapes[name][1:] for name in inputs} == {k: v[1:] for k, v in inputs.items()}
    assert "invented.\n" in words(drawing)


@pytest.mark.parametrize("file", ["preprocessor_config.json", "processor_config.json"])
def test_a_picture_is_as_the_checkpoints_own_processor_makes_it(file, draw, in_tmp):
    processor = transformers.BitImageProcessor(crop_size={"height": 28, "width": 42})
    settings = json.loads(processor.to_json_string())
    (in_tmp / "org/model").mkdir(parents=True)
    content = settings if file.startswith("pre") else {"image_processor": settings}
    (in_tmp / "org/model" / file).write_text(json.dumps(content))
    drawing = draw({"model_type": "dinov2", **TOWER})[1]
    assert inputs_of(drawing) == {"pixel_values": ("batch", 3, 28, 42)}


@pytest.mark.parametrize(
    ("config", "settings", "shape"),
    [
        (
            {"model_type": "resnet", "num_channels": 1},
            {"size": {"height": 48, "width": 80}, "image_mean": [0.5], "image_std": [0.5]},
            (1, 48, 80),
        ),
        (
            {"model_type": "timesformer", "num_frames": 6, **TOWER},
            {"image_processor_type": "VideoMAEImageProcessor", "crop_size": 84},
            (6, 3, 84, 84),
        ),
    ],
)
def test_a_processor_of_grey_pictures_or_of_videos(config, settings, shape, draw, in_tmp):
    (in_tmp / "org/model").mkdir(parents=True)
    settings = {"image_processor_type": "ViTImageProcessor"} | settings
    (in_tmp / "org/model/preprocessor_config.json").write_text(json.dumps(settings))
    assert inputs_of(draw(config)[1])["pixel_values"][1:] == shape


def test_a_classifier_that_reads_its_answer_at_the_end_token(draw):
    config = {"model_type": "t5", "num_layers": 1, "num_labels": 4, "decoder_start_token_id": 0}
    drawing = draw(config | {"architectures": ["T5ForSequenceClassification"]})[1]
    (graph,) = drawing.graphs.values()
    assert inputs_of(drawing) == {"input_ids": ("batch", "seq")}
    assert (("batch", 4),) in [node.shapes for node in graph.nodes]


def test_a_processor_runs_no_code_and_loads_no_file(draw, in_tmp, monkeypatch):
    made = []
    monkeypatch.setattr(transformers.ViTImageProcessor, "__init__", lambda _, **k: made.append(k))
    settings = {"image_processor_type": "ViTImageProcessor", "size": 28}
    settings |= {"class_info_file": "private.json", "auto_map": {"AutoImageProcessor": "own.Own"}}
    (in_tmp / "org/model").mkdir(parents=True)
    (in_tmp / "org/model/preprocessor_config.json").write_text(json.dumps(settings))
    assert draw({"model_type": "vit", **TOWER})[0] == 0
    assert made[0]["size"] == 28 and not {"class_info_file", "auto_map"} & made[0].keys()


def test_sizes_have_names(draw):
    shapes = inputs_of(draw({"model_type": "t5", "num_layers": 1})[1])
    assert shapes == {"input_ids": ("batch", "seq"), "decoder_input_ids": ("batch", "target")}
    assert inputs_of(draw({"model_type": "vit", **TOWER})[1])["pixel_values"] == (
        "batch",
        3,
        56,
        56,
    )


@pytest.mark.parametrize(
    ("config", "name", "shape"),
    [
        ({"_class_name": "PriorTransformer", "num_layers": 1}, "proj_embedding", (768,)),
        (
            {"_class_name": "StableAudioDiTModel", "num_layers": 1},
            "global_hidden_states",
            (256, 1536),
        ),
    ],
)
def test_inputs_from_a_docstring_and_from_what_a_failure_says(config, name, shape, draw):
    status, drawing, _ = draw(config)
    assert (status, inputs_of(drawing)[name][1:]) == (0, shape)


def test_auto_takes_them_too(draw, hub):
    config, folder = {"model_type": "llava", **BOTH}, hub.folder / "org/model"
    _, drawing, _ = draw(config, folder=folder, source="hf://org/model")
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


def test_a_timm_model_has_its_classifier(draw):
    config = {"architecture": "resnet10t", "num_classes": 7, "pretrained_cfg": {}}
    assert "f32 batch×7" in words(draw(config, "--capture", "run")[1])
