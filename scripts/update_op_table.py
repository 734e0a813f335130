"""Brings the columns `aliases` and `writes` of fxdraw/graph/ops.txt up to the installed torch.

    python -m scripts.update_op_table

It adds a row for each op that aliases or writes, and keeps what other versions of torch said.
A new row takes the family of the op that it is a variant of.
"""

import re
from collections import defaultdict
from pathlib import Path

import torch
import torch._prims  # registers the prims
import torch.distributed._functional_collectives

from fxdraw.capture.read.schemas import aliased_arguments, written_arguments
from fxdraw.graph import ops

TABLE = Path(ops.__file__).with_name("ops.txt")
NAMESPACES = ("aten", "prims", "_c10d_functional")
VERSION = re.compile(r"(?<=Schemas up to torch )\d+\.\d+")
#: What sets a variant's name apart, as in add_, _foreach_add, gelu_backward and view_copy.
AFFIXES = re.compile(r"^_foreach_|^special_|(?<!_)_$|_backward$|_copy$")


def installed_schemas() -> dict[str, list[torch.FunctionSchema]]:
    """The overloads of each op, by the name of its row."""
    found = defaultdict(list)
    for full_name in sorted(torch._C._dispatch_get_all_op_names()):
        name, _, overload = full_name.partition(".")
        if name.partition("::")[0] in NAMESPACES:
            found[name.removeprefix("aten::")].append(torch._C._get_schema(name, overload))
    return found


def version_of(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(".")[:2]))


def newest_version_in_table() -> tuple[int, ...]:
    return version_of(VERSION.search(TABLE.read_text())[0])


def inherited_family(name: str, rows: dict[str, list[str]]) -> str:
    while not (name in rows and rows[name][1]) and AFFIXES.search(name):
        name = AFFIXES.sub("", name, count=1)
    return rows[name][1] if name in rows else ""


def main() -> None:
    lines = TABLE.read_text().splitlines()
    header = "".join(f"{line}\n" for line in lines if line.startswith("#"))
    rows = {row[0]: row for row in (ops.split_row(line) for line in lines if line[0] != "#")}
    for name, schemas in installed_schemas().items():
        row = rows.get(name) or ops.split_row(name)
        row[1] = inherited_family(name, rows)
        for column, found in (5, aliased_arguments(schemas)), (6, written_arguments(schemas)):
            row[column] = " ".join(dict.fromkeys([*row[column].split(), *map(str, found)]))
        if any(row[1:]):
            rows[name] = row
    newest = max(newest_version_in_table(), version_of(torch.__version__))
    body = "".join(" | ".join(rows[name]).rstrip(" |") + "\n" for name in sorted(rows))
    TABLE.write_text(VERSION.sub(".".join(map(str, newest)), header) + body)


if __name__ == "__main__":
    main()
