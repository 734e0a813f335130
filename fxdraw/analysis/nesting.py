"""Finds the enclosures (modules, regions and nested graphs) around each step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from fxdraw.graph.model import Node, Scope
from fxdraw.graph.ops import op_name
from fxdraw.graph.steps import Step, Use

#: torch.export.unflatten gives every module this class. The scopes remember the real one.
_STAND_IN_CLASS = "torch.export.unflatten.InterpreterModule"


#: A "region" is such as backward or autocast. A "prelude" holds a module's masks and indices.
#: A "function" is one call of a helper. It is a "utility" if it holds no layer or weight.
EnclosureKind = Literal[
    "module", "function", "utility", "graph", "region", "prelude", "repeat", "unchanged"
]


class Enclosure(NamedTuple):
    """Something that nodes lie in, and that a picture may draw a frame around."""

    kind: EnclosureKind
    #: A module's path, a function's name after that of its module, or a graph's name.
    path: str = ""
    #: A module's class, or what the others are.
    title: str = ""
    #: Tells one use from another.
    call: int | str = 0

    @property
    def is_call(self) -> bool:
        """Whether it is a call of a module or a function, which globs can name."""
        return self.kind in ("module", "function", "utility")


#: The enclosures around a node, outermost first.
Place = tuple[Enclosure, ...]


@dataclass(frozen=True)
class _Home:
    """The module that a nested graph runs in, where its nodes' scopes name that module too.

    Say three blocks share one compiled region. Its nodes' scopes say "layers.0.up" in every use.
    In the third, the home is recorded as "layers.0" and is actually "layers.2".
    """

    recorded: str
    actual: str


class Places:
    """Tells which enclosures lie around each step of one outermost graph.

    Args:
        outermost: What lies around that graph.
        title_of: Names the frame of a nested graph after the op that runs it.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        outermost: Place = (),
        title_of: Callable[[Node], str] = op_name,
    ) -> None:
        self._outermost, self._title_of = outermost, title_of
        self._of_uses: dict[Use, Place] = {}
        self._homes: dict[Use, _Home | None] = {}
        self._of_scopes: dict[tuple[Use, tuple[Scope, ...]], Place] = {}
        self._last: tuple[Step, Place] | None = None
        nested = [step for step in steps if step.use.caller]
        self._classes = {
            s.path: s.class_name for step in nested for s in step.node.scopes if s.class_name
        }
        self._first_uses = {step.use.graph.name: step.use for step in reversed(nested)}

    def of(self, step: Step) -> Place:
        last = self._last  # most steps lie where the one before does
        if last and last[0].node.scopes is step.node.scopes and last[0].use is step.use:
            return last[1]
        key = step.use, step.node.scopes
        if key not in self._of_scopes:
            self._of_scopes[key] = self.of_use(step.use) + self._enclosures(*key)
        self._last = step, self._of_scopes[key]
        return self._last[1]

    def of_use(self, use: Use) -> Place:
        if use.caller is None:
            return self._outermost
        if use not in self._of_uses:
            self._of_uses[use] = (*self.of(use.caller), self._frame_of(use, use.caller))
        return self._of_uses[use]

    def _frame_of(self, use: Use, caller: Step) -> Enclosure:
        node = caller.node
        if node.layer:
            path, class_name = use.prefix.removesuffix("."), node.layer.class_name
            if class_name == _STAND_IN_CLASS:
                class_name = self._classes.get(_without_call(path), class_name)
            return Enclosure("module", path, class_name, node.name)
        title = use.title or self._title_of(node)
        return Enclosure("graph", use.graph.name, title, node.name)

    def _enclosures(self, use: Use, scopes: tuple[Scope, ...]) -> Place:
        # A nested graph's scopes may begin with those of its caller, which are left out.
        outer = {each.path for each in self.of_use(use) if each.kind == "module"}
        home, found = self._home(use), []
        for scope in scopes:
            path = use.prefix + scope.path
            if home and f"{home.recorded}.".startswith(f"{scope.path}."):
                continue
            if home and scope.path.startswith(f"{home.recorded}."):
                path = home.actual + scope.path.removeprefix(home.recorded)
            if not scope.path:
                found.append(Enclosure("region", title=scope.class_name, call=scope.call))
            elif path not in outer:
                found.append(Enclosure("module", path, scope.class_name, scope.call))
        return tuple(found)

    def _home(self, use: Use) -> _Home | None:
        if use not in self._homes:
            self._homes[use] = self._find_home(use, use.caller) if use.caller else None
        return self._homes[use]

    def _find_home(self, use: Use, caller: Step) -> _Home | None:
        actual = _innermost_module(self.of_use(use))
        if caller.node.layer:
            recorded = _recorded_path(use, _without_call(actual))
        elif (first := self._first_uses[use.graph.name]) is not use:
            home = self._home(first)
            recorded = home.recorded if home else ""
        elif caller.node.scopes:
            recorded = caller.node.scopes[-1].path
        else:
            around = self._home(caller.use)
            recorded = around.recorded if around else ""
        return _Home(recorded, actual) if recorded and actual else None


def _without_call(path: str) -> str:
    # torch.export.unflatten names the second call of `block` "block@1".
    return path.partition("@")[0]


def _innermost_module(place: Place) -> str:
    return next((each.path for each in reversed(place) if each.kind == "module"), "")


def _recorded_path(use: Use, path: str) -> str:
    """Return the path under which all of a module's ops record the module itself, or "".

    They do in a pipeline stage or an unflattened program, and not in a module traced by itself.
    """
    nodes = use.graph.nodes
    own_name = f"{path.rpartition('.')[2]}."
    if any(
        n.op in ("call_module", "get_attr") and f"{n.target}.".startswith(own_name) for n in nodes
    ):
        return ""  # the scope is that of a child with the same name
    stacks = [n.scopes for n in nodes if n.op == "call_function" and n.scopes]
    for scope in reversed(stacks[0]) if stacks else ():
        is_named_alike = f".{scope.path}".endswith(f".{path}")
        if is_named_alike and all(any(s.path == scope.path for s in stack) for stack in stacks):
            return scope.path
    return ""
