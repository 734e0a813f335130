"""Parsing where a Hugging Face model is, without torch or the network."""

from __future__ import annotations

import contextlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from fxdraw.errors import InputError

_NAME = r"\w[\w.-]*"
_SHORT = re.compile(rf"(?i:hf://)({_NAME}(?:/{_NAME})?)(?:@([^\s@]+?))?/?")
_WITH_FOLDER = re.compile(rf"(?i:hf://)({_NAME}/{_NAME})/({_NAME})(?:@([^\s@]+?))?/?")
_HOST = re.compile(r"(?:https?://)?(?:www\.)?(?:huggingface|hf)\.co/", re.IGNORECASE)
_PAGE = re.compile(rf"({_NAME}(?:/{_NAME})??)(?:/(tree|blob|resolve|commit)/([^/]+)(/.*)?)?/?")
#: Each library's configurations have one of these: transformers, diffusers, timm, PEFT.
_KEYS_OF_CONFIGS = {"model_type", "architectures", "_class_name", "pretrained_cfg", "peft_type"}
CONFIG, ADAPTER, PIPELINE = "config.json", "adapter_config.json", "model_index.json"


@dataclass(frozen=True)
class Address:
    #: ORG/NAME, or the path of a local folder.
    repository: str
    revision: str | None = None
    subfolder: str = ""
    is_local: bool = False

    @property
    def name(self) -> str:
        repository = Path(self.repository).resolve() if self.is_local else Path(self.repository)
        name = repository.name
        if repository.match("models--*/snapshots/*"):  # a commit in the hub's cache
            name = repository.parent.parent.name.rpartition("--")[2]
        return "-".join(filter(None, [name, self.subfolder.rpartition("/")[2]]))


def parse_address(word: str) -> Address | None:
    """Parse hf://…, the hub's URL or a checkpoint's folder. Return None for other words."""
    if word.lower().startswith("hf://"):
        if match := _SHORT.fullmatch(word):
            return Address(match[1], match[2])
        if match := _WITH_FOLDER.fullmatch(word):
            return Address(match[1], match[3], match[2])
        raise InputError(
            "write it as hf://ORG/NAME, hf://ORG/NAME/FOLDER or hf://ORG/NAME@REVISION."
        )
    folder = Path(os.path.expanduser(word))  # Path's own raises for an unknown user
    if (host := _HOST.match(word)) and not folder.exists():
        return _from_url(re.split("[?#]", word[host.end() :])[0])
    if folder.name in (CONFIG, ADAPTER, PIPELINE):
        folder = folder.parent
    return Address(str(folder), is_local=True) if word and _is_checkpoint(folder) else None


def _from_url(path: str) -> Address:
    match = _PAGE.fullmatch(path)
    if not match or match[1].partition("/")[0] in ("datasets", "spaces", "docs", "papers"):
        raise InputError("it is not the page of a model. Write it as hf://ORG/NAME.")
    inner = (match[4] or "").strip("/")
    subfolder = inner if match[2] == "tree" else inner.rpartition("/")[0]
    return Address(match[1], match[3] and unquote(match[3]), subfolder)


def _is_checkpoint(folder: Path) -> bool:
    for name in CONFIG, ADAPTER, PIPELINE:
        with contextlib.suppress(OSError, ValueError, TypeError):
            if not _KEYS_OF_CONFIGS.isdisjoint(json.loads((folder / name).read_bytes())):
                return True
    return False
