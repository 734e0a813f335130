"""Reading a checkpoint's JSON files and the shapes of its weights, from its folder or the hub."""

from __future__ import annotations

import contextlib
import json
import posixpath
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from fxdraw.errors import InputError, one_line, require_extra
from fxdraw.hub.address import ADAPTER, CONFIG, Address

#: The shapes of weights, by their names.
Shapes = dict[str, tuple[int, ...]]
_LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"


def find_file(address: Address, name: str) -> Path | None:
    """Return a file of a checkpoint, or None if it is known to have no such file."""
    if address.is_local:
        file = Path(address.repository, address.subfolder, name)
        return file if file.is_file() else None
    hub = require_extra("huggingface_hub", "hf")
    downloaded = _ask_the_hub(hub.hf_hub_download, address, name)
    return Path(downloaded) if downloaded else None


def weight_shapes(address: Address, name: str) -> Shapes | None:
    """Read the header of a safetensors file, but no weights. Return None if there is no file."""
    if address.is_local:
        file = find_file(address, name)
        return _shapes_in(file) if file else None
    hub = require_extra("huggingface_hub", "hf")
    header = _ask_the_hub(hub.parse_safetensors_file_metadata, address, name)
    if header is None:
        return None
    return {key: tuple(tensor.shape) for key, tensor in header.tensors.items()}


def _shapes_in(file: Path) -> Shapes:
    safetensors = require_extra("safetensors", "hf")
    try:
        with safetensors.safe_open(file, "pt") as weights:
            return {key: tuple(weights.get_slice(key).get_shape()) for key in list(weights.keys())}
    except safetensors.SafetensorError as error:
        raise _unreadable(file, error) from None


def pickled_shapes(file: Path) -> Shapes:
    """Read the shapes in a file of `torch.save`. None of its code runs."""
    try:
        weights = torch.load(file, map_location="meta", weights_only=True)
        return {key: tuple(weight.shape) for key, weight in weights.items()}
    except Exception as error:
        raise _unreadable(file, error) from None


def _unreadable(file: Path, error: Exception) -> InputError:
    return InputError(
        f"its {file.name} is not a file of plain weights ({type(error).__name__}). "
        "Download it again or, in a clone, run `git lfs pull`."
    )


def _ask_the_hub(request: Callable[..., Any], address: Address, name: str) -> Any:
    """Make a request for one file. Return None only if the hub or its cache knows of none such."""
    hub = require_extra("huggingface_hub", "hf")
    path = posixpath.join(address.subfolder, name)
    try:
        return request(address.repository, path, revision=address.revision)
    except Exception as error:
        status = _status_of(error)
        if status == 404 and isinstance(error, hub.errors.EntryNotFoundError):
            return None
        if status is None and _cached(address, path) is hub._CACHED_NO_EXIST:
            return None
        raise InputError(_cause_and_cure(error, status, address, path)) from None


def _cached(address: Address, path: str) -> object:
    hub = require_extra("huggingface_hub", "hf")
    return hub.try_to_load_from_cache(address.repository, path, revision=address.revision)


def _status_of(error: BaseException | None) -> int | None:
    while error and getattr(error, "response", None) is None:
        error = error.__cause__
    return int(error.response.status_code) if error else None  # type: ignore[attr-defined]


def _cause_and_cure(error: Exception, status: int | None, address: Address, path: str) -> str:
    errors = require_extra("huggingface_hub", "hf").errors
    if isinstance(error, errors.GatedRepoError):
        page = f"https://huggingface.co/{address.repository}"
        return f"the repository is gated. Accept its terms at {page}, and {_LOG_IN}."
    if isinstance(error, errors.RevisionNotFoundError):
        return f"the repository has no branch, tag or commit {address.revision}. Check that name."
    if isinstance(error, errors.RepositoryNotFoundError) or status in (401, 404):
        return f"the repository is missing or private. Check its name and, if private, {_LOG_IN}."
    if status == 403:
        return f"the hub denies access to it. Check its name, and {_LOG_IN}, with leave to read it."
    if status:
        return f"the hub answers with status {status} for its {path}. Try again later."
    unreachable = errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled
    cause = "the hub cannot be reached" if isinstance(error, unreachable) else one_line(error)
    return (
        f"{path} of {address.repository} could not be looked up ({cause.rstrip('.')}). "
        "Check the network and HF_HUB_OFFLINE, or use a folder in place of that repository."
        + _hint_at_the_cache(address)
    )


def _hint_at_the_cache(address: Address) -> str:
    for name in CONFIG, ADAPTER:
        if isinstance(file := _cached(address, posixpath.join(address.subfolder, name)), str):
            return f" If you have downloaded all of it, that is {Path(file).parent}."
    return ""


def read_json(file: Path, kind: type = dict) -> Any:
    try:
        content = json.loads(file.read_bytes())
    except ValueError as error:
        raise InputError(f"its {file.name} could not be read ({one_line(error)}).") from None
    if not isinstance(content, kind):
        raise InputError(f"its {file.name} could not be read: it holds no {kind.__name__}.")
    return content


@contextlib.contextmanager
def folder_with(name: str, settings: Mapping[str, Any]) -> Iterator[str]:
    """Put settings in a temporary folder: transformers converts older ones only from a file."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(json.dumps(settings), encoding="utf-8")
        yield folder
