"""After an upgrade of torch, these name all that moved, though fxdraw cannot be imported then."""

import ast
import pkgutil
import re
from pathlib import Path

import fxdraw

PACKAGE = Path(fxdraw.__file__).parent
MODULE = PACKAGE / "capture" / "torch_private.py"


def private_names():
    for node in ast.parse(MODULE.read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("torch"):
            yield from (f"{node.module}.{each.name}" for each in node.names)
        elif isinstance(node, ast.Assign) and node.targets[0].id == "ON_FIRST_USE":
            yield from ast.literal_eval(node.value).values()
        elif isinstance(node, ast.Assign) and node.targets[0].id == "USED_IN_PLACE":
            for owner, names in ast.literal_eval(node.value).items():
                yield from (f"{owner}.{name}" for name in names.split())


def exists(name):
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return False
    return True


def test_torch_has_each_private_name():
    names = list(private_names())
    assert len(names) > 80 and not exists("torch._C._made_up")
    assert [name for name in names if not exists(name)] == []


def test_torch_has_each_function_that_a_recording_wraps():
    from fxdraw.capture.compile.hooks import HOOKS

    assert [hook for hook in HOOKS.values() if not callable(getattr(*hook, None))] == []


def test_no_other_module_reaches_into_torch():
    is_private = re.compile(r"(?!torch\.ops\.)torch(\.[a-z]\w*)*\._[A-Za-z]").match
    found = []
    for file in set(PACKAGE.rglob("*.py")) - {MODULE}:
        for node in ast.walk(ast.parse(file.read_bytes())):
            names = [ast.unparse(node)] if isinstance(node, ast.Attribute) else []
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [f"{getattr(node, 'module', '')}.{each.name}" for each in node.names]
            found += [(file.name, name) for name in names if is_private(name.lstrip("."))]
    assert found == []
