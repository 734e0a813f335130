"""Observing a node's aliases and writes, beyond what the table of ops says."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from fxdraw.capture.containers import leaves
from fxdraw.capture.isolation.storages import storage_id
from fxdraw.capture.read.schemas import aliased_arguments, written_arguments
from fxdraw.capture.torch_private import FakeTensor, OpOverload, OpOverloadPacket
from fxdraw.graph.effects import effects_by_table
from fxdraw.graph.model import Alias, Effects, Node
from fxdraw.graph.ops import Op, op_of

_COMPARABLE = (torch.Tensor, torch.nn.Parameter, FakeTensor)


@dataclasses.dataclass(frozen=True)
class Observation:
    """The aliases and writes that one run of a node showed."""

    #: The operands whose memory changed. Those that share memory change together.
    changed: tuple[frozenset[int], ...] = ()
    aliases: tuple[Alias, ...] = ()
    #: Whether a result without an alias surely has none.
    is_complete: bool = False


def operands_of(node: fx.Node) -> list[fx.Node]:
    """List a node's operands, in the order of `Node.operands`."""
    found: list[fx.Node] = []
    fx.node.map_arg((node.args, node.kwargs), lambda operand: found.append(operand))
    return found


class Watch:
    """Observes one call: make it from the operands just before, and call `result` after."""

    def __init__(self, operands: Sequence[Any]) -> None:
        self._tensors = [(at, v) for at, v in enumerate(operands) if type(v) in _COMPARABLE]
        self._is_complete = all(
            type(value) in _COMPARABLE or isinstance(value, int | float) for value in operands
        )
        self._versions = [version_of(tensor) for _, tensor in self._tensors]

    def result(self, value: Any) -> Observation:
        changed: dict[int | None, set[int]] = {}
        for (position, tensor), before in zip(self._tensors, self._versions):
            if version_of(tensor) != before:
                changed.setdefault(storage_id(tensor), set()).add(position)
        results = [(path, t) for path, t in leaves(value) if isinstance(t, torch.Tensor)]
        # The view of a real weight is a fake tensor, whose storage is another.
        kinds = {isinstance(t, FakeTensor) for _, t in (*self._tensors, *results)}
        is_plain = all(type(tensor) in _COMPARABLE for _, tensor in results)
        is_complete = self._is_complete and is_plain and len(kinds) == 1
        return Observation(
            tuple(map(frozenset, changed.values())), self._aliases(results), is_complete
        )

    def _aliases(self, results: list[tuple[str, torch.Tensor]]) -> tuple[Alias, ...]:
        owners = {storage_id(tensor): position for position, tensor in reversed(self._tensors)}
        found = ((path, storage_id(t)) for path, t in results if type(t) in _COMPARABLE)
        return tuple(Alias(path, owners[key]) for path, key in found if key and key in owners)


def version_of(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def observe_examples(node: fx.Node) -> Observation:
    """Find aliases among a tracer's fake tensors, which share storage as real ones would."""

    def example(each: fx.Node) -> Any:
        return each.meta.get("val", each.meta.get("example_value"))

    seen = Watch([example(operand) for operand in operands_of(node)]).result(example(node))
    return Observation(aliases=seen.aliases)


def effects_to_store(
    node: Node, operands: Sequence[Node], target: object, seen: Observation | None
) -> Effects | None:
    """Return a node's effects, or None where the table of ops has them right."""
    op = op_of(node)
    by_table = found = effects_by_table(node, operands, op)
    if not op.name and (own := _from_schemas(target)):
        found = effects_by_table(node, operands, own)
    if seen:
        unexplained = (group for group in seen.changed if group.isdisjoint(found.writes))
        writes = (*found.writes, *sorted(position for group in unexplained for position in group))
        is_news = bool(seen.aliases) != bool(found.aliases) and bool(
            seen.aliases or seen.is_complete
        )
        found = Effects(writes, seen.aliases if is_news else found.aliases)
    return None if found == by_table else found


def _from_schemas(target: object) -> Op | None:
    """Describe a custom op, or one that is newer than the table, from its schemas."""
    if isinstance(target, OpOverload):
        schemas = [target._schema]
    elif isinstance(target, OpOverloadPacket):
        schemas = [getattr(target, overload)._schema for overload in target.overloads()]
    else:
        return None
    return Op(aliases=aliased_arguments(schemas), writes=written_arguments(schemas))
