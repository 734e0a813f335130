"""Making a picture into inputs, with transformers' image processor for the model."""

from __future__ import annotations

from typing import Any

from fxdraw.hub.address import Address
from fxdraw.hub.files import find_file, folder_with, read_json
from fxdraw.hub.signature import Inputs, Signature

_ALL_PROCESSORS, _ONE_PROCESSOR = "processor_config.json", "preprocessor_config.json"
_VIDEO_AXES = 5
_CLASS_NAMES = ("image_processor_type", "feature_extractor_type")


def image_settings(address: Address) -> dict[str, Any]:
    """Read how a checkpoint prepares its pictures. Return no settings if it does not say."""
    file = find_file(address, _ALL_PROCESSORS)
    settings = read_json(file).get("image_processor") if file else None
    if not isinstance(settings, dict):
        file = find_file(address, _ONE_PROCESSOR)
        settings = read_json(file) if file else {}
    # Any other text may name a file, a repository or code to load.
    return {k: value for k, value in settings.items() if k in _CLASS_NAMES or not _has_text(value)}


def _has_text(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str)


def processed(model: Signature, processor: Any, size: tuple[int, int]) -> Inputs:
    """Run a processor on a blank picture of this height and width, or on a video of such."""
    import PIL.Image

    mode = "L" if model.setting("num_channels", within="vision_config") == 1 else "RGB"
    made = model.known(processor(images=PIL.Image.new(mode, size[::-1]), return_tensors="pt"))
    frames, pixels = model.setting("num_frames"), made.get("pixel_values")
    if frames and pixels is not None and pixels.ndim == _VIDEO_AXES:
        made["pixel_values"] = model.floats(1, frames, *pixels.shape[2:])
    return made


def saved_processor(model: Signature) -> Any:
    from transformers import AutoImageProcessor

    with folder_with(_ONE_PROCESSOR, model.image_settings) as folder:
        load: Any = AutoImageProcessor.from_pretrained
        return load(folder, config=model.config, trust_remote_code=False)


def default_processor(model: Signature, towers: str, size: tuple[int, int]) -> Any:
    """Make the usual processor of the model's type, with the sizes of its configuration."""
    from transformers.models.auto import image_processing_auto

    classes: Any = image_processing_auto.IMAGE_PROCESSOR_MAPPING[type(model.config)]
    every = classes.values() if isinstance(classes, dict) else classes
    processor = next(kind for kind in every if kind)()
    if model.setting("image_size", within=towers):
        _resize(processor, *size)
    for name in "patch_size", "image_grid_pinpoints":
        value = model.setting(name, within=towers)
        if value and type(value) is type(getattr(processor, name, None)):
            setattr(processor, name, value)
    return processor


def _resize(processor: Any, height: int, width: int) -> None:
    wanted = {"height": height, "width": width, "shortest_edge": min(height, width)}
    for name in "size", "crop_size":
        if size := getattr(processor, name, None):
            given = {key: value for key, value in dict(size).items() if value}
            if given.keys() <= wanted.keys():
                setattr(processor, name, type(size)(**{key: wanted[key] for key in given}))
