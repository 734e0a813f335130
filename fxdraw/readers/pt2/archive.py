"""Finding the program in an archive."""

from __future__ import annotations

import re
import zipfile
import zlib
from pathlib import Path

from fxdraw.errors import InputError
from fxdraw.graph.json_io import MAX_BYTES, parse_json
from fxdraw.graph.model import Program
from fxdraw.graph.validation import DRAW_A_PART
from fxdraw.readers.pt2.program import read_program
from fxdraw.readers.zipped import advice_on

_MEMBER = re.compile(r"(?:[^/]*/)?(?:models/([^/]+)|serialized_exported_program)\.json")
_SCHEMA = 8


def read_archive(path: Path) -> Program:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.infolist() if _MEMBER.fullmatch(m.filename)]
            if not members and any("/aotinductor/" in name for name in archive.namelist()):
                raise InputError(
                    "It is an AOTInductor package, which holds compiled code and no graph. "
                    "Save the program that it was compiled from, with torch.export.save."
                )
            if not members:
                advice = advice_on(archive.namelist())
                raise InputError(
                    f"It holds no exported graph, as torch.export.save writes. {advice}"
                )
            member = min(members, key=lambda each: not each.filename.endswith("/model.json"))
            data = _content(archive, member)
            lists = [m for m in archive.infolist() if m.filename.endswith(_weights_list(member))]
            weights = _content(archive, lists[0]) if lists else b"{}"
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        raise InputError("It is not a .pt2 archive, or is cut short.") from None

    document = parse_json(data)
    others = [Path(each.filename).stem for each in members if each is not member]
    notes: tuple[str, ...] = ()
    if others:
        notes = (f"The archive's other programs are not shown: {', '.join(others)}.",)
    try:
        if (schema := document["schema_version"]["major"]) != _SCHEMA:
            age, cure = (
                ("old", "Export it again") if schema < _SCHEMA else ("new", "Upgrade fxdraw")
            )
            raise InputError(f"Its schema version, {schema}, is too {age}. {cure}.")
        return read_program(document, path.stem, notes, _pickled_weights(weights))
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        # Its JSON has hundreds of fields, and any of them may be missing or of another type.
        raise InputError("Its graph is damaged. Export and save it again.") from None


def _content(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.file_size > MAX_BYTES:
        raise InputError(
            f"Its graph unpacks to over {MAX_BYTES >> 20} MiB, the limit. {DRAW_A_PART}"
        )
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("It is packed in a way that torch does not use.")
    with archive.open(member) as stream:
        return stream.read(member.file_size)  # no more than it declares


def _weights_list(graph: zipfile.ZipInfo) -> str:
    return f"/data/weights/{Path(graph.filename).stem}_weights_config.json"


def _pickled_weights(data: bytes) -> set[str]:
    """Return the paths of the pickled weights. Older archives do not list them."""
    try:
        return {path for path, each in parse_json(data)["config"].items() if each["use_pickle"]}
    except (InputError, LookupError, TypeError, AttributeError):
        return set()
