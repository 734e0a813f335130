"""The text of the full picture's record labels, as fields of plain lines."""

from __future__ import annotations

import functools
import itertools
import re
import textwrap
from collections.abc import Container, Sequence

from fxdraw.analysis.disclosure.statements import statement_in
from fxdraw.graph.file_paths import short_path
from fxdraw.graph.model import Node, Quantization, Result, Size, Tensor, Weight
from fxdraw.graph.values import Group, Ref, shorten, spell

Fields = list[list[str]]

_LINE_WIDTH = 72
_MAX_LINE = 400
_MAX_RESULTS = 8
_MAX_CHANNELS = 4
_PLAIN_PATH = re.compile(r"[A-Za-z0-9_.]*")


def node_fields(
    node: Node, *, name_operands: bool, show_source: bool, hidden: Container[str] = ()
) -> Fields:
    """Return a node's fields. Operands in `hidden` have no edge, and so go by their names."""
    call = [f"target={node.target}"]
    if node.layer:
        call.insert(0, node.layer.class_name)
    if node.holds:
        kind, path = node.holds.kind, node.holds.path
        call.append(f"kind={kind}" if path == node.target else f"{kind}={path}")
        if node.holds.key != path:
            call.append(f"tied={node.holds.key}")
    call += [f"graph={name}" for name in node.graphs]
    fields = [[f"name=%{node.name}", f"op_code={node.op}"], call]
    if node.layer:
        fields.append([f"{name}: {spell(value)}" for name, value in node.layer.constants])
    fields.append(_argument_lines(node, name_operands, hidden))
    fields += _result_fields(node.results)
    if node.buffer:
        fields.append([f"buf={node.buffer.name}", f"n_origin={node.buffer.origins}"])
    if show_source and node.source:
        file = "/".join(short_path(node.source.file).split("/")[-2:])
        is_lambda = bool(node.stack) and node.stack[-1].function == "<lambda>"
        code = statement_in(node.source.code, is_lambda=is_lambda)
        fields.append([f"file={file}:{node.source.line}", code])
    return _wrapped(fields)


def weight_fields(name: str, uses: Sequence[Weight]) -> Fields:
    weight = uses[0]
    others = dict.fromkeys(use.path for use in uses if use.path != weight.path)
    head = [name, f"op_code=get_{'packed_weight' if weight.kind == 'packed' else weight.kind}"]
    # The id holds the node's name, from which FX strips anything unusual in the module's path.
    if not _PLAIN_PATH.fullmatch(weight.path):
        head.append(f"target={weight.path}")
    if others:
        head.append(f"tied={spell(Group('list', tuple(others)))[1:-1]}")
    properties = tensor_lines(weight.tensor, with_stride=False)
    if weight.tensor.shape is None:
        properties.append("shape=uninitialized")
    return _wrapped([head, properties])


def _argument_lines(node: Node, name_operands: bool, hidden: Container[str]) -> list[str]:
    positions = itertools.count()

    def name_of(ref: Ref) -> str:
        position = next(positions)
        return f"%{ref.node}" if name_operands or ref.node in hidden else f"in{position}"

    args = [spell(value, name_of) for value in node.args]
    kwargs = [f"{key}: {spell(value, name_of)}" for key, value in node.kwargs]
    if args == ["in0"] and len(node.operands) == 1:
        args = []  # the one edge says it all
    return [*_listing("args=(", args, ")"), *_listing("kwargs={", kwargs, "}")]


def _listing(opening: str, items: list[str], closing: str) -> list[str]:
    if not items:
        return []
    line = f"{opening}{', '.join(items)}{closing}"
    if len(line) <= _LINE_WIDTH * 2 // 3 or len(items) == 1:
        return [line]
    lines = [opening]
    for item in items:
        if len(lines) == 1 or len(lines[-1]) + len(item) > _LINE_WIDTH // 2:
            lines.append(" ")
        lines[-1] += f" {item},"
    lines[-1] = lines[-1].removesuffix(",") + closing
    return lines


def _result_fields(results: Sequence[Result]) -> Fields:
    fields: Fields = []
    for result in results[:_MAX_RESULTS]:
        if isinstance(result.value, Tensor):
            title = [f"out{result.path}"] if result.path else []
            fields.append(title + tensor_lines(result.value, with_stride=True))
        else:
            fields.append([f"{'out' + result.path if result.path else 'value'}={result.value}"])
    if len(results) > _MAX_RESULTS:
        fields.append([f"… {len(results) - _MAX_RESULTS} more results"])
    return fields


def tensor_lines(tensor: Tensor, *, with_stride: bool) -> list[str]:
    return list(_tensor_lines(tensor, with_stride))


@functools.lru_cache(1024)
def _tensor_lines(tensor: Tensor, with_stride: bool) -> Sequence[str]:
    lines = []
    if tensor.dtype:
        lines.append(f"dtype=torch.{tensor.dtype}")
    if tensor.shape is not None:
        lines.append(f"shape={_sizes(tensor.shape)}")
    if with_stride and tensor.stride is not None:
        lines.append(f"stride={_sizes(tensor.stride)}")
    if tensor.subclass:
        lines.append(f"class={tensor.subclass}")
    if tensor.stored_dtype:
        lines.append(f"stored={tensor.stored_dtype}")
    lines += [f"{name}={text}" for name, text in tensor.subclass_properties]
    if tensor.layout:
        lines.append(f"layout=torch.{tensor.layout}")
    if tensor.device not in (None, "cpu"):
        lines.append(f"device={tensor.device}")
    if tensor.quantization:
        lines += _quantization_lines(tensor.quantization)
    return lines


def _quantization_lines(quantization: Quantization) -> list[str]:
    lines = [f"qscheme=torch.{quantization.scheme}"]
    if quantization.axis is not None:
        lines += [f"q_axis={quantization.axis}", f"q_channels={len(quantization.scales)}"]
    for key, values in ("q_scale", quantization.scales), ("q_zero_point", quantization.zero_points):
        if quantization.axis is None:
            lines += [f"{key}={value}" for value in values]
        else:
            first = [f"{value:.4g}" for value in values[:_MAX_CHANNELS]]
            more = ["…"] if len(values) > _MAX_CHANNELS else []
            lines.append(f"{key}=[{', '.join(first + more)}]")
    return lines


def _sizes(sizes: Sequence[Size]) -> str:
    return f"({', '.join(map(str, sizes))}{',' if len(sizes) == 1 else ''})"


def _wrapped(fields: Fields) -> Fields:
    return [
        lines
        if all(lines) and max(map(len, lines), default=0) <= _LINE_WIDTH
        else [part for line in lines for part in _wrap(line)]
        for lines in fields
    ]


def _wrap(line: str) -> list[str]:
    return textwrap.wrap(
        shorten(line, _MAX_LINE),
        _LINE_WIDTH,
        subsequent_indent="    ",
        expand_tabs=False,
        replace_whitespace=False,
        break_on_hyphens=False,
    )
