"""Reading a checkpoint's JSON files, from its folder or from the hub."""

from __future__ import annotations

import json
import posixpath
from pathlib import Path
from typing import Any

from fxdraw.errors import InputError, one_line, require_extra, warn
from fxdraw.hub.address import Address

_LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"


def find_file(
    address: Address, name: str, *, is_optional: bool = False, warns: bool = False
) -> Path | None:
    """Return a file of a checkpoint, or None if it has no such file.

    Args:
        is_optional: Whether to go on without it, if the hub cannot be reached.
        warns: Whether to say so then, unless the cache knows that there is no such file.
    """
    if address.is_local:
        file = Path(address.repository, address.subfolder, name)
        return file if file.is_file() else None
    hub = require_extra("huggingface_hub", "hf")
    where = {"subfolder": address.subfolder or None, "revision": address.revision}
    try:
        return Path(hub.hf_hub_download(address.repository, name, **where))
    except Exception as error:
        status = _status_of(error)
        is_unreachable = isinstance(error, hub.errors.LocalEntryNotFoundError) and status is None
        if is_unreachable and is_optional:
            path = posixpath.join(address.subfolder, name)
            known = hub.try_to_load_from_cache(address.repository, path, revision=address.revision)
            if warns and known is None:
                warn(f"The hub cannot be reached, so this is drawn as if it had no {name}.")
            return None
        if status == 404 and isinstance(error, hub.errors.EntryNotFoundError):
            return None
        raise InputError(_cause_and_cure(error, status, address, hub.errors)) from None


def _status_of(error: BaseException | None) -> int | None:
    while error and getattr(error, "response", None) is None:
        error = error.__cause__
    return int(error.response.status_code) if error else None  # type: ignore[attr-defined]


def _cause_and_cure(error: Exception, status: int | None, address: Address, errors: Any) -> str:
    if isinstance(error, errors.GatedRepoError):
        page = f"https://huggingface.co/{address.repository}"
        return f"the repository is gated. Accept its terms at {page}, and {_LOG_IN}."
    if isinstance(error, errors.RevisionNotFoundError):
        return f"the repository has no branch, tag or commit {address.revision}. Check that name."
    if isinstance(error, errors.RepositoryNotFoundError) or status in (401, 404):
        return f"the repository is missing or private. Check its name and, if private, {_LOG_IN}."
    if status == 403:
        return f"the hub denies access to it. Check its name, and {_LOG_IN}, with leave to read it."
    if status is None and isinstance(error, errors.LocalEntryNotFoundError):
        return "the hub cannot be reached. Check the network and HF_HUB_OFFLINE, or give a folder."
    answer = f"answers with status {status}. Try again later" if status else one_line(error)
    return f"its configuration could not be fetched: the hub {answer}."


def read_json(file: Path, kind: type = dict) -> Any:
    try:
        content = json.loads(file.read_bytes())
    except ValueError as error:
        raise InputError(f"its {file.name} could not be read ({one_line(error)}).") from None
    if not isinstance(content, kind):
        raise InputError(f"its {file.name} could not be read: it holds no {kind.__name__}.")
    return content
