"""Calling the class or function that makes a model, with the arguments that the user wrote."""

from __future__ import annotations

import ast
import inspect
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fxdraw.cli.sources import SourceSpec
from fxdraw.errors import InputError, nearest, one_line

_STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def parse_arguments(text: str) -> tuple[list[Any], dict[str, Any]]:
    """Parse a text such as "(17, bias=False)", without running it."""
    try:
        call = ast.parse(f"f{text or '()'}", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        call = None
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
        raise InputError(
            'cannot read its arguments. Write them as in Python, and quote the source: "net.py:'
            "Net(17, act='relu')\"."
        )
    names = [keyword.arg for keyword in call.keywords]
    if None in names or len(set(names)) < len(names):
        raise InputError("name each keyword argument once, as in Net(width=17).")
    args = [_literal(each) for each in call.args]
    return args, {str(each.arg): _literal(each.value) for each in call.keywords}


def _literal(expression: ast.expr) -> Any:
    try:
        return ast.literal_eval(expression)
    except (ValueError, TypeError):
        raise InputError(
            f"{ast.unparse(expression)} is not a literal, such as 17, True, 'relu' or [1, 2]. "
            "For other arguments, write a function that returns the model, and name that."
        ) from None


def missing_arguments(
    maker: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]
) -> list[str]:
    """Name the parameters that still need a value.

    Raises:
        InputError: It does not take these arguments.
    """
    signature = inspect.signature(maker)
    try:
        given = signature.bind_partial(*args, **kwargs).arguments
    except TypeError as error:
        unknown = [name for name in kwargs if name not in signature.parameters]
        hint = f"It takes {', '.join(signature.parameters) or 'none'}."
        if unknown and signature.parameters:
            hint = f"Nearest: {nearest(unknown[0], signature.parameters)}."
        raise InputError(f"its arguments do not fit: {error}. {hint}") from None
    return [
        name
        for name, parameter in signature.parameters.items()
        if name not in given
        and parameter.default is parameter.empty
        and parameter.kind not in _STARRED
    ]


def made_by(maker: Callable[..., Any], source: SourceSpec, *, has_inputs: bool) -> Any:
    """Call `maker`. A function that needs arguments, and has inputs, is itself the model."""
    args, kwargs = parse_arguments(source.arguments)
    missing = missing_arguments(maker, args, kwargs)
    if not missing:
        return _called(maker, args, kwargs)
    may_be_the_model = not isinstance(maker, type) and not source.arguments
    if may_be_the_model and has_inputs:
        return maker
    message = f"it needs {', '.join(missing)}. Write {example_call(source, missing)}."
    if may_be_the_model:
        message += " Or, if it is a function of tensors, give --input."
    raise InputError(message)


def example_call(source: SourceSpec, missing: list[str]) -> str:
    """Spell the source as the user should write it, as in "net.py:Net(3, bias=...)"."""
    args, kwargs = parse_arguments(source.arguments)
    written = [*map(repr, args), *(f"{name}={value!r}" for name, value in kwargs.items())]
    example = ", ".join([*written, *(f"{name}=..." for name in missing)])
    return f'"{source.place}:{source.member}({example})"'


def _called(maker: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
    try:
        return maker(*args, **kwargs)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        if not own:
            raise
        place = f"{Path(own[-1].filename).name}:{own[-1].lineno}"
        raise InputError(f"making the model fails at {place}: {one_line(error)}") from error
