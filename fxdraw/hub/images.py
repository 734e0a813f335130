"""Image and video inputs for transformers' models, the likeliest first."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import torch

from fxdraw.hub.processors import default_processor, processed, saved_processor
from fxdraw.hub.signature import Inputs, Signature, integers, sides

_PIXELS = ("pixel_values", "pixel_values_videos", "images", "flattened_patches", "image_patches")
_TOWERS = "vision_config vision_encoder_config encoder backbone_config vlm_config"
_PATCHES_A_SIDE = 4


def image_inputs(model: Signature) -> Iterator[Inputs]:
    name = model.first(*_PIXELS) or next((p for p in model.required if "pixel" in p), None)
    grid = model.first("image_grid_thw", "grid_thw")
    if grid and not name:  # a tower by itself
        name = model.parameters[0]
    if name is None:
        return
    size = height, width = _size(model)
    if model.image_settings:
        with contextlib.suppress(Exception):  # it may be of the repository's own code
            yield processed(model, saved_processor(model), size)
    channels = model.setting("num_channels in_channels in_chans", 3, _TOWERS)
    if grid:
        yield from _patches_with_grid(model, name, grid, channels)
    yield from _patches_with_places(model, name, channels)
    yield from _pictures(model, name, channels, size)
    with contextlib.suppress(Exception):  # not every model has a processor that needs no files
        yield processed(model, default_processor(model, _TOWERS, size), size)
    yield next(_pictures(model, name, channels, (4 * height, 4 * width)))  # if that was one tile's


def _size(model: Signature) -> tuple[int, int]:
    if timms := model.setting("pretrained_cfg", {}).get("input_size"):
        return sides(timms)
    return sides(model.setting("image_size img_size crop_size", 224, _TOWERS))


def _pictures(
    model: Signature, name: str, channels: int, size: tuple[int, int]
) -> Iterator[Inputs]:
    """Yield one picture, a video's frames, or several pictures for each sample."""
    frames = model.setting("num_frames frames_per_clip", 2 if "videos" in name else 0, _TOWERS)
    names = [
        name,
        *(each for each in model.required if each.startswith(("prompt_", "query_pixel"))),
    ]
    sizes = model.known({"image_sizes": torch.tensor([size])})
    for batch in [(1, frames), (1,)] if frames else [(1,), (1, 1), (1, 2)]:
        pixels = dict.fromkeys(names, model.floats(*batch, channels, *size))
        yield pixels
        if sizes:
            yield pixels | sizes


def _patches_with_grid(model: Signature, name: str, grid: str, channels: int) -> Iterator[Inputs]:
    """Yield patches with their grid's shape, for models that take any resolution."""
    patch = sides(model.setting("patch_size", 14, _TOWERS))[0]
    side = _PATCHES_A_SIDE * model.setting("spatial_merge_size merge_size", 1, _TOWERS)
    frames = model.setting("temporal_patch_size", 1, _TOWERS)
    flat, square = (frames * channels * patch**2,), (channels, patch, patch)
    for shape in dict.fromkeys([flat, (channels * patch**2,), square]):
        yield {
            name: model.floats(side**2, *shape),
            grid: integers(1, 3) * torch.tensor([1, side, side]),
        }


def _patches_with_places(model: Signature, name: str, channels: int) -> Iterator[Inputs]:
    """Yield a batch of patches, with the picture's size or each patch's position."""
    patch, side = sides(model.setting("patch_size", 16, _TOWERS))[0], 3 * _PATCHES_A_SIDE
    places = torch.cartesian_prod(torch.arange(side), torch.arange(side))[None]
    shape = torch.tensor([[side, side]])
    where = {"spatial_shapes": shape, "pixel_position_ids": places, "image_position_ids": places}
    if known := model.known(where):
        mask = model.known({"pixel_attention_mask": integers(1, side**2)})
        yield {name: model.floats(1, side**2, channels * patch**2), **known, **mask}
    if "target_sizes" in model.parameters:  # the patches lie in one row
        yield {name: model.floats(1, channels, patch, patch * side**2), "target_sizes": shape}
