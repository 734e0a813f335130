"""Which model a checkpoint describes. Where that cannot be built, no other stands in for it."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from torch import nn

from fxdraw.errors import InputError, one_line, require_extra
from fxdraw.hub import adapters, models
from fxdraw.hub.address import ADAPTER, CONFIG, PIPELINE, Address, parse_address
from fxdraw.hub.confinement import check_settings
from fxdraw.hub.files import Shapes, find_file, folder_with, read_json
from fxdraw.hub.processors import image_settings
from fxdraw.hub.sentence_encoders import STEPS, with_its_steps

#: The parts of a diffusers pipeline that are its model proper.
_DENOISERS = ("transformer", "unet", "prior", "decoder")


@dataclass(frozen=True)
class Checkpoint:
    model: nn.Module
    #: For the caption: where the picture is not all that the checkpoint says.
    notes: tuple[str, ...] = ()
    image_settings: dict[str, Any] = field(default_factory=dict)


def build(address: Address) -> Checkpoint:
    """Build the model at an address, an adapter on its base, or a pipeline's denoiser."""
    config = find_file(address, CONFIG)
    if adapter := find_file(address, ADAPTER):
        return _with_adapter(address, read_json(adapter), config)
    if config:
        return _completed(_from_settings(read_json(config)), [address])
    if pipeline := find_file(address, PIPELINE):
        return build(_denoiser(address, read_json(pipeline)))
    raise InputError(
        f"it has no {CONFIG}, {ADAPTER} or {PIPELINE}. If its model is in a folder, name that."
    )


def _completed(plain: Checkpoint, addresses: list[Address]) -> Checkpoint:
    """Add a sentence encoder's steps, or an image processor, from the first address with any."""
    for address in addresses:
        if steps := find_file(address, STEPS):
            return replace(plain, model=with_its_steps(plain.model, steps, address))
    if any("pixel" in name for name in inspect.signature(plain.model.forward).parameters):
        return replace(plain, image_settings=next(filter(None, map(image_settings, addresses)), {}))
    return plain


def _from_settings(settings: dict[str, Any], task: str = "") -> Checkpoint:
    check_settings(settings)
    notes = _on_quantization(settings)
    if "_class_name" in settings and "model_type" not in settings:
        return Checkpoint(models.from_diffusers_config(settings), notes)
    if not {"model_type", "pretrained_cfg"} & settings.keys():
        raise InputError(f'its {CONFIG} names no model_type. Add one, such as "bert".')
    transformers = require_extra("transformers", "hf")
    try:
        with folder_with(CONFIG, settings) as folder:
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:
        raise InputError(f"its configuration could not be read ({one_line(error)}).") from None
    named, model = (config.architectures or [""])[0], models.from_config(config, task)
    if named and not task and named.lower() != type(model).__name__.lower():
        notes += (f"It names the class {named}, which is drawn as {type(model).__name__}.",)
    return Checkpoint(model, notes)


def _on_quantization(settings: dict[str, Any]) -> tuple[str, ...]:
    parts = (settings, settings.get("text_config"))
    keys = "quantization_config", "compression_config", "quantization"
    given = (part.get(key) for part in parts if isinstance(part, dict) for key in keys)
    found = next((each for each in given if each and isinstance(each, dict)), None)
    if found is None:
        return ()
    bits = _bits_of(found)
    method = f" by {found['quant_method']}" if found.get("quant_method") else ""
    how = method + (f" to {bits} bits" if bits else "")
    return (f"The checkpoint is quantized{how}. This shows its layers and dtypes before that.",)


def _bits_of(quantization: dict[str, Any]) -> str:
    """Say how many bits its weights have, as GPTQ, bitsandbytes or compressed-tensors states it."""
    stated = [quantization.get("bits")]
    stated += [bits for bits in (4, 8) if quantization.get(f"load_in_{bits}bit")]
    for group in (quantization.get("config_groups") or {}).values():
        if isinstance(group, dict):  # or else the name of a preset, with its targets
            stated.append((group.get("weights") or {}).get("num_bits"))
    return " and ".join(sorted({str(bits) for bits in stated if bits}))


def _with_adapter(
    address: Address, settings: dict[str, Any], own_config: Path | None
) -> Checkpoint:
    base = address if own_config else _base_of(address, settings)
    saved = adapters.saved_shapes(address, settings)
    try:
        config = own_config or find_file(base, CONFIG)
        if config is None:
            raise InputError(f"it has no {CONFIG}.")
        trained = adapters.as_trained(read_json(config), settings, saved)
        best = _best_fit(trained, settings, saved)
    except InputError as error:
        raise InputError(
            f"it adapts {base.repository}, its base_model_name_or_path, but {error}"
        ) from None
    adapters.check_fit(best.model, saved)
    name = f"the folder {base.name}" if base.is_local else base.repository
    note = f"An adapter ({settings.get('peft_type')}), drawn on {name}."
    addresses = [address] if own_config else [address, base]
    return _completed(replace(best, notes=(note, *best.notes)), addresses)


def _best_fit(trained: dict[str, Any], settings: dict[str, Any], saved: Shapes) -> Checkpoint:
    """Put the adapter on the class whose weights have the saved names, or else most of them."""
    by_misnamed: dict[int, Checkpoint] = {}
    for task in adapters.tasks_of(settings):
        plain = _from_settings(trained, task)
        adapted = adapters.with_adapter(plain.model, settings)
        by_misnamed.setdefault(adapters.misnamed(adapted, saved), replace(plain, model=adapted))
        if 0 in by_misnamed:
            break
    return by_misnamed[min(by_misnamed)]


def _base_of(adapter: Address, settings: dict[str, Any]) -> Address:
    name = str(settings.get("base_model_name_or_path") or "")
    # Only the user's own files may lead to another of their folders.
    for folder in (Path(name), Path(adapter.repository, name)) if adapter.is_local and name else ():
        if (folder / CONFIG).is_file():
            return Address(str(folder), is_local=True)
    try:
        base = parse_address(f"hf://{name}")
    except InputError:
        base = None
    if base is None:
        trouble = f"{name} cannot be found" if name else "has no name"
        raise InputError(
            f"it is an adapter whose base model {trouble}. "
            f"In a copy of its {ADAPTER}, set base_model_name_or_path to ORG/NAME or a folder."
        )
    return replace(base, revision=settings.get("revision"))


def _denoiser(address: Address, parts: dict[str, Any]) -> Address:
    present = [name for name, kind in parts.items() if name[:1] != "_" and kind != [None, None]]
    for name in _DENOISERS:
        if name in present:
            return replace(address, subfolder=f"{address.subfolder}/{name}".lstrip("/"))
    raise InputError(f"it is a pipeline. Name one of its folders: {', '.join(present)}.")
