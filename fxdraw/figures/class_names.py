"""Drops the prefix that all classes of a model's file share, such as `DeepseekV3`."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict

from fxdraw.graph.model import Program
from fxdraw.graph.ops import short_class

#: Fewer classes may begin alike by chance.
_MIN_CLASSES = 3
_MIN_LETTERS = 3


class ClassNames:
    def __init__(self, program: Program) -> None:
        by_file: dict[str, set[str]] = defaultdict(set)
        for _, name in program.classes:
            by_file[name.rpartition(".")[0]].add(short_class(name))
        short: dict[str, str] = {}
        for file, names in by_file.items():
            if not file.startswith("torch.") and len(names) >= _MIN_CLASSES:
                length = _prefix_length(names)
                prefix = min(names)[:length].lower()
                # It must be the model's name. "AdaLayerNorm" says what its classes are.
                if prefix not in f"{file} {program.name}".lower().replace("_", ""):
                    continue
                short |= {f"{file}.{name}": name[length:] for name in names}
        # Two models within one keep their prefixes where those alone tell them apart.
        uses = Counter(short.values())
        self._short = {name: new for name, new in short.items() if uses[new] == 1}

    def __call__(self, class_name: str) -> str:
        return self._short.get(class_name) or short_class(class_name)


def _prefix_length(names: set[str]) -> int:
    """Return the length of the longest shared prefix after which each name begins a new word."""
    shared = len(list(itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*names))))
    for length in range(shared, 1, -1):
        if all(
            name[length:][:1].isupper() and len(name) - length >= _MIN_LETTERS for name in names
        ):
            return length
    return 0
