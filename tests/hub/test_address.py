import pytest

import fxdraw
from fxdraw.hub.address import Address, parse_address


@pytest.mark.parametrize(
    ("word", "address"),
    [
        ("hf://gpt2", Address("gpt2")),
        ("HF://org/name.v2/", Address("org/name.v2")),
        ("hf://org/name@v1.0", Address("org/name", "v1.0")),
        ("hf://org/name@refs/pr/3", Address("org/name", "refs/pr/3")),
        ("hf://org/name/unet@main", Address("org/name", "main", "unet")),
        ("https://huggingface.co/org/name", Address("org/name")),
        ("huggingface.co/gpt2?library=transformers", Address("gpt2")),
        ("https://hf.co/org/name/tree/main/vae", Address("org/name", "main", "vae")),
        ("https://huggingface.co/gpt2/blob/abc1/config.json#L3", Address("gpt2", "abc1")),
        ("https://huggingface.co/org/name/tree/refs%2Fpr%2F3", Address("org/name", "refs/pr/3")),
        ("model.py:Net", None),
        ("https://example.org/org/name", None),
    ],
)
def test_forms(word, address):
    assert parse_address(word) == address


@pytest.mark.parametrize("word", ["hf://", "hf://../a", "https://huggingface.co/datasets/org/name"])
def test_what_is_no_model_says_the_form(word):
    with pytest.raises(fxdraw.InputError, match="hf://ORG/NAME"):
        parse_address(word)


def test_a_folder_of_other_files_is_no_checkpoint(tmp_path):
    (tmp_path / "config.json").write_text('{"learning_rate": 1}')
    assert parse_address(str(tmp_path)) is None


def test_only_a_snapshot_in_the_hubs_cache_is_named_after_its_repository():
    assert Address("models--org--name/snapshots/abc", is_local=True).name == "name"
    assert Address("run/snapshots/epoch3", is_local=True).name == "epoch3"
