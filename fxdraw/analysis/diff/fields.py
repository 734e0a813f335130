"""What differs between two matched nodes. A fact that only one side knows is no change."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from fxdraw.analysis.diff.matching import path_in_argument
from fxdraw.analysis.diff.normalization import CONSTANTS, label_of
from fxdraw.analysis.diff.sizes import Symbols
from fxdraw.graph.file_paths import with_hidden_folders
from fxdraw.graph.formatting import dtype_text, shape_text, tensor_text
from fxdraw.graph.model import UNKNOWN_SUBCLASS, Module, Node, Tensor, Weight
from fxdraw.graph.ops import Trait, has_trait, op_of_class, short_class
from fxdraw.graph.training import is_frozen, is_trainable
from fxdraw.graph.values import Group, Ref, Value, hidden, refs, spell, unwired, with_constants
from fxdraw.migrations.settings import comparable_settings, vetted

#: The side that lacks an argument, a setting or a weight.
ABSENT = "none"
_DEPEND_ON_MODE = {Trait.STATISTICS, Trait.IDENTITY_IF_INACTIVE, Trait.RANDOM}
_LONGER_TEXT = 1000


class Change(NamedTuple):
    field: str
    old: str
    new: str
    #: A "result" follows from some other change. A "weight" is one of a layer's own.
    kind: Literal["setting", "wiring", "weight", "freezing", "result"] = "setting"

    def __str__(self) -> str:
        return f"{self.field}: {self.old} -> {self.new}"


def changed_fields(old: Node, new: Node, symbols: Symbols) -> Iterator[Change]:
    """Yield the changes in what two nodes say of themselves, leaving their operands aside."""
    if old.holds and new.holds:
        yield from _stored_values("value", old.holds, new.holds)
        yield from _tensors("", old.holds.tensor, new.holds.tensor, symbols, is_given=True)
        return
    if old.op == "placeholder":
        yield from _inputs(old, new)
    elif old.op == "output" and old.kwargs and new.kwargs:
        yield from _outputs(old, new)
    else:
        yield from _arguments(old, new)
    if old.layer and new.layer:
        yield from _layers(old.layer, new.layer, has_graphs=bool(old.graphs and new.graphs))
        yield from _weights(old, new)
    results = {result.path: result.value for result in new.results}
    for result in old.results if old.op != "output" else ():
        if isinstance(result.value, Tensor) and isinstance(
            other := results.get(result.path), Tensor
        ):
            is_input = old.op == "placeholder"
            yield from _tensors(result.path, result.value, other, symbols, is_given=is_input)


def named_arguments(old: Node, new: Node) -> tuple[dict[str, Value], dict[str, Value]]:
    """Return both nodes' arguments, by parameter if known, so that a default is no change."""
    are_named = all(
        len(node.parameters) == len(node.args) + len(node.kwargs)
        and all(parameter.name for parameter in node.parameters)
        for node in (old, new)
    )
    if old.layer and new.layer and old.layer.class_name != new.layer.class_name:
        are_named = False  # each class has its own names for them
    sides: list[dict[str, Value]] = []
    for node in old, new:
        names = [f"argument {position}" for position in range(len(node.args))]
        if are_named:
            names = [parameter.name for parameter in node.parameters]
        sides.append(dict(zip(names, node.args)) | dict(node.kwargs))
    for node, side, other in zip((old, new), sides, reversed(sides)):
        for parameter in node.parameters if are_named else ():
            if parameter.is_default and parameter.name not in other:
                del side[parameter.name]
    return sides[0], sides[1]


def operand_pairs(old: Node, new: Node) -> Iterator[tuple[str, str, str]]:
    """Yield a name for each argument in which both nodes read a node, and the two operands."""
    olds, news = named_arguments(old, new)
    position = 0
    for name, value in news.items():
        before, after = list(refs(olds.get(name, ""))), list(refs(value))
        for index, (a, b) in enumerate(zip(before, after) if len(before) == len(after) else ()):
            is_result = new.op == "output" and not new.args
            yield name if is_result else f"input {position + index}", a.node, b.node
        position += len(after)


def _inputs(old: Node, new: Node) -> Iterator[Change]:
    paths = path_in_argument(old), path_in_argument(new)
    if all(paths) and paths[0] != paths[1]:
        yield Change("name", label_of(old), label_of(new))
    if old.args and new.args:
        yield from _values({"default": old.args[0]}, {"default": new.args[0]})


def _outputs(old: Node, new: Node) -> Iterator[Change]:
    olds, news = dict(old.kwargs), dict(new.kwargs)
    gone, come = [k for k in olds if k not in news], [k for k in news if k not in olds]
    if gone or come:
        yield Change("returns", ", ".join(gone) or ABSENT, ", ".join(come) or ABSENT)
    shared = [name for name in olds if name in news or name == CONSTANTS]
    yield from _values({k: olds[k] for k in shared}, {k: news.get(k, ABSENT) for k in shared})


def _arguments(old: Node, new: Node) -> Iterator[Change]:
    changes = list(_values(*named_arguments(old, new)))
    if not changes and has_trait(new, Trait.INDEX) and len(old.args) == len(new.args) > 1:
        # Elsewhere a list and a tuple mean the same, but x[[0, 1]] is not x[0, 1].
        kinds = [getattr(node.args[1], "kind", "") for node in (old, new)]
        if kinds[0] != kinds[1]:
            changes.append(Change("index", *_texts(old.args[1], new.args[1])))
    yield from changes


def _values(old: Mapping[str, Value], new: Mapping[str, Value]) -> Iterator[Change]:
    for name in {**old, **new}:
        a, b = old.get(name, ABSENT), new.get(name, ABSENT)
        if unwired(a) != unwired(b) and not (_is_saved_as(a, b) or _is_saved_as(b, a)):
            yield Change(name, *_texts(a, b))


def _is_saved_as(value: Value, saved: Value) -> bool:
    """Return whether a file would hold `saved` in place of `value`."""
    return saved in (hidden(value), with_constants(value, with_hidden_folders))


def _texts(old: Value, new: Value) -> tuple[str, str]:
    """Spell two values briefly, but never so briefly that they read the same."""
    old, new = (with_constants(value, with_hidden_folders) for value in (old, new))
    first, second = (
        spell(v) if isinstance(v, Ref) else spell(v, lambda _: "x") for v in (old, new)
    )
    if first != second:
        return first, second
    if isinstance(old, Group) and isinstance(new, Group):
        for index, (a, b) in enumerate(zip(old.items, new.items)):
            if unwired(a) != unwired(b):
                first, second = _texts(a, b)
                return f"{first} at [{index}]", second
    return spell(old, length=_LONGER_TEXT), spell(new, length=_LONGER_TEXT)


def _layers(old: Module, new: Module, *, has_graphs: bool) -> Iterator[Change]:
    old, new = vetted(old), vetted(new)
    olds, news = _settings(old, other=new), _settings(new, other=old)
    if old.class_name != new.class_name and not has_graphs:
        names = short_class(old.class_name), short_class(new.class_name)
        yield Change(
            "class", *(names if names[0] != names[1] else (old.class_name, new.class_name))
        )
        # Each class has settings of its own. Those that the user gave the new one still matter.
        news = {name: news[name] for name in news if name in olds or name in dict(new.options)}
        olds = {name: olds[name] for name in olds if name in news}
    yield from _values(olds, news)


def _settings(layer: Module, other: Module) -> dict[str, Value]:
    settings = comparable_settings(layer, other) | dict((*layer.options, *layer.constants))
    if layer.training is not None and other.training is not None:
        settings["training"] = str(layer.training)
    for name in [name for name in settings if name.rpartition(".")[2] == "training"]:
        inner = name.removesuffix("training")
        if not (_depends_on_mode(layer, inner) or _depends_on_mode(other, inner)):
            del settings[name]
    return settings


def _depends_on_mode(layer: Module, inner: str) -> bool:
    """Return whether `training` matters to a layer, or to the one within it at prefix `inner`."""
    settings = dict((*layer.settings, *layer.options, *layer.constants))
    class_name = str(settings.get(inner[:-1], "")) if inner else layer.class_name
    has_dropout = str(settings.get(f"{inner}dropout", "0")).replace(".", "").strip("0").isdecimal()
    is_users = bool(class_name) and not class_name.startswith("torch.")
    return has_dropout or is_users or not _DEPEND_ON_MODE.isdisjoint(op_of_class(class_name).traits)


def _weights(old: Node, new: Node) -> Iterator[Change]:
    olds, news = ({weight.name: weight for weight in node.weights} for node in (old, new))
    for name in {**olds, **news}:
        a, b = olds.get(name), news.get(name)
        if a is None or b is None:
            texts = [tensor_text(weight.tensor) if weight else ABSENT for weight in (a, b)]
            yield Change(name, texts[0], texts[1], "weight")
        elif any(_tensors("", a.tensor, b.tensor, Symbols(), is_given=True)):
            yield Change(name, *_tensor_texts(a.tensor, b.tensor), "weight")
        else:
            yield from _stored_values(name, a, b)


def _stored_values(field: str, old: Weight, new: Weight) -> Iterator[Change]:
    """Compare whether parameters are frozen, and the values of constants and of scales."""
    if "parameter" in (old.kind, new.kind):
        if is_trainable(old) and is_frozen(new):
            yield Change(new.name, "trainable", "frozen", "freezing")
        elif is_frozen(old) and is_trainable(new):
            yield Change(new.name, "frozen", "trainable", "freezing")
        return
    if old.number is not None and new.number is not None:
        if str(old.number) != str(new.number):  # as text, NaN equals NaN
            yield Change(field, str(old.number), str(new.number))
    elif None not in (old.checksum, new.checksum) and old.checksum != new.checksum:
        if old.tensor.shape != new.tensor.shape or old.tensor.dtype != new.tensor.dtype:
            return  # that is the change
        yield Change(field, f"checksum {old.checksum:08x}", f"{new.checksum:08x}")


def _tensors(
    path: str, old: Tensor, new: Tensor, symbols: Symbols, *, is_given: bool
) -> Iterator[Change]:
    """Compare two tensors. A change in a given one, an input or a weight, is a setting."""
    kind: Literal["setting", "result"] = "setting" if is_given else "result"
    if old.dtype and new.dtype and old.dtype != new.dtype:
        short = dtype_text(old.dtype), dtype_text(new.dtype)
        texts = short if short[0] != short[1] else (old.dtype, new.dtype)
        yield Change(f"dtype{path}", *texts, kind)
    if old.shape is not None and new.shape is not None:
        equal = [symbols.are_equal(a, b) for a, b in zip(old.shape, new.shape)]
        if len(old.shape) != len(new.shape) or not all(equal):
            yield Change(f"shape{path}", shape_text(old), shape_text(new), kind)
    if old.device and new.device and old.device != new.device:
        yield Change(f"device{path}", old.device, new.device, kind)
    if _quantizations_differ(old, new):
        yield Change(f"quantization{path}", *_tensor_texts(old, new), kind)
    elif _storage_differs(old, new, is_given):
        yield Change(f"storage{path}", *_tensor_texts(old, new), kind)


def _quantizations_differ(old: Tensor, new: Tensor) -> bool:
    """Compare quantizations, but for per-channel scales, which follow from a weight's values."""
    a, b = old.quantization, new.quantization
    if a is None or b is None:
        return False
    return a != b if a.axis is None else (a.scheme, a.axis) != (b.scheme, b.axis)


def _storage_differs(old: Tensor, new: Tensor, is_given: bool) -> bool:
    """Compare the layouts, and what a subclass says of its bits and its placement."""
    if old.device and new.device and old.layout != new.layout:  # ShapeProp notes neither
        return True
    if not (old.subclass and new.subclass):
        return is_given and old.subclass != new.subclass
    properties = [(tensor.stored_dtype, tensor.subclass_properties) for tensor in (old, new)]
    if all(map(any, properties)):
        return properties[0] != properties[1] or old.subclass != new.subclass
    return old.subclass != new.subclass and UNKNOWN_SUBCLASS not in (old.subclass, new.subclass)


def _tensor_texts(old: Tensor, new: Tensor) -> tuple[str, str]:
    """Spell two tensors. If the texts are equal, add the first detail in which they differ."""
    first, second = tensor_text(old), tensor_text(new)
    if first == second:
        for before, after in zip(_details(old), _details(new)):
            if before != after:
                return f"{first}, {before}", f"{second}, {after}"
    return first, second


def _details(tensor: Tensor) -> list[str]:
    """List what the usual text of a tensor leaves out or shortens."""
    quantization = "not quantized"
    if known := tensor.quantization:
        quantization = (
            f"{known.scheme} {known.scales[:1]} {known.zero_points[:1]} axis {known.axis}"
        )
    return [
        ", ".join(map(" ".join, tensor.subclass_properties)) or "plain",
        tensor.subclass or "plain",
        str(tensor.device),
        str(tensor.dtype),
        tensor.layout or "strided",
        quantization,
    ]
