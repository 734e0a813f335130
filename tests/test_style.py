"""Rules of the house that the linter does not know."""

import ast
from collections import Counter
from pathlib import Path

import fxdraw


def test_no_two_classes_share_a_name():
    trees = [ast.parse(file.read_bytes()) for file in Path(fxdraw.__file__).parent.rglob("*.py")]
    classes = [each for tree in trees for each in tree.body if isinstance(each, ast.ClassDef)]
    counts = Counter(each.name.lstrip("_") for each in classes)
    assert [name for name, count in counts.items() if count > 1] == []
