"""What torch's schema of an op says that it aliases and writes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from fxdraw.graph.ops import Argument


def written_arguments(schemas: Iterable[Any]) -> tuple[Argument, ...]:
    found = (
        Argument(argument.name, None if argument.kwarg_only else position)
        for schema in schemas
        for position, argument in enumerate(schema.arguments)
        if argument.alias_info is not None and argument.alias_info.is_write
    )
    return tuple(dict.fromkeys(found))


def aliased_arguments(schemas: Iterable[Any]) -> tuple[Argument, ...]:
    """List the arguments that an op returns, less `out` keywords, which all ops return."""
    found = (
        Argument(argument.name, position)
        for schema in schemas
        for position, argument in enumerate(schema.arguments)
        if not argument.kwarg_only and _is_returned(argument, schema)
    )
    return tuple(dict.fromkeys(found))


def _is_returned(argument: Any, schema: Any) -> bool:
    if argument.alias_info is None:
        return False
    # A list of views, as from split, is annotated on its items, which Python does not see.
    return any(
        result.alias_info is not None
        and (
            result.alias_info.before_set & argument.alias_info.before_set
            or "*" in argument.alias_info.after_set
        )
        for result in schema.returns
    )
