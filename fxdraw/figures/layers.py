"""Describes one layer or op for a figure, in a few words and the sizes that matter."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass

from fxdraw.analysis.attention import attention_facts
from fxdraw.analysis.experts import top_k
from fxdraw.analysis.nesting import Enclosure
from fxdraw.figures.class_names import ClassNames
from fxdraw.figures.omissions import is_a_detach, reshapes_a_weight
from fxdraw.figures.sketches import tensors_of
from fxdraw.graph.effects import only_tensor
from fxdraw.graph.formatting import shape_text
from fxdraw.graph.model import Node, Size, Tensor, Weight
from fxdraw.graph.ops import Trait, argument, op_name
from fxdraw.graph.parameters import element_count, is_learned
from fxdraw.graph.values import Group, Value
from fxdraw.views.blocks import Block, Child, enclosure_of, nodes_in
from fxdraw.views.box_text import arguments_of
from fxdraw.views.families import family_of, family_of_class
from fxdraw.views.view_graph import ViewNode

#: A circle cannot tell its operands apart, so only ops that commute get one.
SIGNS = {"add": "+", "mul": "×"}
_NEEDLESS_ENDING = re.compile(r"Activation$|(?<=Norm)\dd$")
_PLAIN_WORDS = {"getitem": "index"}
_DIMENSIONS = re.compile(r"(\d)d", re.IGNORECASE)


@dataclass(frozen=True)
class Layer:
    title: str
    family: str
    #: Such as "3×3, stride 2".
    window: str = ""
    #: The features or channels that go in and come out.
    features: tuple[Size, Size] | None = None
    #: What else tells it from others, whatever its sizes: "pointwise", "depthwise" or its name.
    variant: str = ""
    note: str = ""
    #: The shape of its result or its weight, where `features` cannot say it.
    shape: str = ""
    #: What defines it beyond its sizes, such as its heads or "top 2 of 8".
    facts: str = ""
    #: Needed because dropouts are in the family "norm".
    is_dropout: bool = False

    @property
    def category(self) -> str:
        """A key shared by layers that can stand for each other in a panel, like activations."""
        if self.is_dropout:
            return "dropout"
        return self.family if self.family in ("norm", "activation") else self.title


def describe(child: Child, names: ClassNames) -> Layer:
    nodes = [node for node in nodes_in([child]) if node.kind == "op"]
    main = next((node for node in nodes if node.is_heavy), nodes[0])
    enclosure = enclosure_of(child)
    family, title = _family(child, nodes, main), _title(enclosure, main, names)
    weights = [weight for node in nodes for weight in _weights_of(node)]
    largest = max(weights, key=lambda w: (_rank(w.tensor), element_count(w.tensor)), default=None)
    if family == "linear" and largest and _rank(largest.tensor) > 1:
        return _with_weight(title, _own_name(enclosure, largest), main, nodes[-1], largest.tensor)
    facts = facts_of(nodes)
    if family == "attention" and enclosure is None:
        return _attention(title, main, facts)
    if enclosure is None and weights and reshapes_a_weight(main):
        shapes = ", ".join(shape_text(weight.tensor) for weight in weights)
        return Layer(", ".join(map(_name_of, weights)), "weight", shape=shapes)
    if len(nodes) == 1 and is_a_detach(main):
        return Layer("stop gradient", "control")
    operand = _note(main, weights) if enclosure is None else ""
    note = ", ".join(filter(None, [_mode(main.fx_nodes[0]), operand]))
    is_a_table = enclosure and largest and _rank(largest.tensor) > 1 and not family
    shape = shape_text(largest.tensor) if largest and is_a_table else ""
    is_dropout = len(nodes) == 1 and main.has(Trait.IDENTITY_IF_INACTIVE)
    window = _window(main.fx_nodes[0], None)
    return Layer(
        title,
        family or "module",
        window,
        note=note,
        shape=shape,
        facts=facts,
        is_dropout=is_dropout,
    )


def facts_of(nodes: Iterable[ViewNode]) -> str:
    """State the heads of the attention among some nodes, or the last choice of a top-k."""
    facts, choices = dict[str, None](), []
    for step in (node.step for node in nodes if node.kind == "op" and node.step):
        facts[attention_facts(step)] = None
        if step.operands and (choice := top_k(step.node, step.operands[0].node)):
            end = "least" if argument(step.node, "largest") == "False" else "top"
            choices.append(f"{end} {choice[0]} of {choice[1]}")
    facts.pop("", None)
    return ", ".join([*(facts if len(facts) == 1 else ()), *choices[-1:]])


def _family(child: Child, nodes: list[ViewNode], main: ViewNode) -> str:
    """Return the family, or "" for a block that is no layer and whose class tells nothing."""
    has_weights = any(node.has_learned_weights for node in nodes)
    if not isinstance(child, Block) or (main.is_heavy and has_weights):
        return family_of(main.fx_nodes[0])
    if child.enclosure.kind != "module":
        return ""
    return family_of_class(child.enclosure.title).replace("other", "")


def _title(enclosure: Enclosure | None, main: ViewNode, names: ClassNames) -> str:
    title = (enclosure and names(enclosure.title)) or main.title or op_name(main.fx_nodes[0])
    return _PLAIN_WORDS.get(title) or _NEEDLESS_ENDING.sub("", title) or title


def _weights_of(node: ViewNode) -> list[Weight]:
    """Return the node's learned weights, with any that are only reshaped on their way to it."""
    holders = [
        node,
        *(
            s
            for s in node.sources
            if reshapes_a_weight(s) and s.fx_nodes[0].module == node.fx_nodes[0].module
        ),
    ]
    return [row.weight for each in holders for row in each.weights if is_learned(row.weight)]


def sign_of(child: Child) -> str:
    """Return "+" or "×" for a plain sum or product of two results, and otherwise ""."""
    if (
        isinstance(child, Block)
        or child.kind != "op"
        or child.module
        or child.weights
        or _weights_of(child)
    ):
        return ""
    if len({edge.operand for edge in child.inputs}) != 2 or arguments_of(child) or child.notes:
        return ""
    name = op_name(child.fx_nodes[0]).strip("_")
    return SIGNS.get(name) or (SIGNS.get(name[1:], "") if name.startswith("i") else "")


def _name_of(weight: Weight) -> str:
    return (
        weight.path.removesuffix(".weight").rpartition(".")[2]
        if weight.name == "weight"
        else weight.name
    )


def _rank(tensor: Tensor) -> int:
    return len(tensor.shape or ())


def _own_name(enclosure: Enclosure | None, weight: Weight) -> str:
    """Return the layer's last name, or "" for an index. "lora_A.default" gives "lora_A"."""
    path = enclosure.path if enclosure else weight.path.removesuffix(".weight")
    name = path.removesuffix(".default").rpartition(".")[2]
    return "" if name.isdecimal() else name


def _with_weight(title: str, name: str, node: ViewNode, last: ViewNode, weight: Tensor) -> Layer:
    op, shape = node.fx_nodes[0], weight.shape or ()
    operands = (
        each.node for each in (node.step.operands if node.step else ()) if not each.node.holds
    )
    before = [tensor for each in itertools.islice(operands, 1) if (tensor := only_tensor(each))]
    after = tensors_of(node)
    if "conv" in op_name(op).lower() and len(shape) > 2:
        axis = 1 - len(shape)  # of the channels, from the end
        channels = _features(before, after, axis) or (shape[1], shape[0])
        groups = "".join(_setting(op, "groups")[:1]) or "1"
        is_depthwise = groups != "1" and groups == str(channels[0])
        variant = "depthwise" if is_depthwise else "pointwise" if set(shape[2:]) == {1} else ""
        note = "depthwise" if is_depthwise else "" if groups == "1" else f"{groups} groups"
        return Layer(title, "linear", _window(op, shape[2:]), channels, variant, note)
    if "embedding" in op_name(op).lower() and len(shape) == 2:
        heading, note = (name, "") if "emb" in name else (title, name)
        return Layer(heading, "linear", "", (shape[0], shape[1]), name, note=note)
    features = _features(before, after, -1)
    if re.search("lstm|gru|rnn", op_name(op).lower()):
        return Layer(title, "linear", features=features, variant=name, note=_recurrence(op))
    if "int" in (weight.dtype or "") and (outer := _features(before, tensors_of(last), -1)):
        return Layer(name or title, "linear", features=outer, variant=name)  # it may be packed
    if len(shape) != 2:
        return Layer(name or title, "linear", variant=name, shape=shape_text(weight))
    # The weight may be stored transposed, or stand on the left of the product.
    if features != (shape[0], shape[1]):
        features = shape[1], shape[0]
    return Layer(name or title, "linear", features=features, variant=name)


def _mode(op: Node) -> str:
    """Return the one setting that says what an op does, such as "bilinear" or an equation."""
    options = dict(op.layer.options) if op.layer else {}
    values = [options.get(key) or argument(op, key) for key in ("mode", "nonlinearity")]
    values += op.args[:1] if op_name(op) == "einsum" else ()
    texts = (value.strip("'") for value in values if isinstance(value, str) and value[:1] == "'")
    mode = next((text for text in texts if text not in ("nearest", "constant")), "")
    return mode.replace(" ", "").replace("->", " → ").replace(",", ", ")


def _recurrence(op: Node) -> str:
    options = dict(op.layer.options) if op.layer else {}
    depth, is_two_way = (options.get(k) or argument(op, k) for k in ("num_layers", "bidirectional"))
    words = [
        f"{depth} layers" * (depth not in (None, "1")),
        "bidirectional" * (is_two_way == "True"),
    ]
    return ", ".join(filter(None, [*words, _mode(op)]))


def _attention(title: str, node: ViewNode, facts: str) -> Layer:
    causal = "causal" if argument(node.fx_nodes[0], "is_causal") == "True" else ""
    shape = "".join(shape_text(t) for t in tensors_of(node)[:1] if t.shape and not facts)
    return Layer(title, "attention", variant=causal, note=causal, shape=shape, facts=facts)


def _features(before: list[Tensor], after: list[Tensor], axis: int) -> tuple[Size, Size] | None:
    shapes = [tensors[0].shape or () for tensors in (before, after) if tensors]
    if len(shapes) < 2 or min(map(len, shapes)) < -axis:
        return None
    return shapes[0][axis], shapes[1][axis]


def _window(op: Node, kernel: tuple[Size, ...] | None) -> str:
    """Describe the window of a convolution or a pooling, as in "3×3, stride 2"."""
    sizes = list(map(str, kernel)) if kernel else _setting(op, "kernel_size")
    if len(sizes) == 1 and not kernel and (found := _DIMENSIONS.search(op_name(op))):
        sizes *= int(found[1])
    if not sizes:
        return ""
    texts = ["×".join(sizes) if len(sizes) > 1 else f"kernel {sizes[0]}"]
    for name in "stride", "dilation":
        steps = _setting(op, name)
        if name == "stride" and not steps and not kernel:  # a pooling's default
            steps = sizes
        if set(steps) - {"1"}:
            texts.append(f"{name} {steps[0] if len(set(steps)) == 1 else '×'.join(steps)}")
    return ", ".join(texts)


def _setting(op: Node, name: str) -> list[str]:
    value: Value | None = argument(op, name)
    if op.layer:
        value = dict((*op.layer.constants, *op.layer.options)).get(name)
    items = value.items if isinstance(value, Group) else (value,)
    return [item for item in items if isinstance(item, str) and item.isdecimal()]


def _note(node: ViewNode, weights: list[Weight]) -> str:
    """Name what else goes into an op: a weight or a constant operand."""
    op = node.fx_nodes[0]
    if names := list(map(_name_of, weights or (row.weight for row in node.weights))):
        return ", ".join(dict.fromkeys(names[:2]))
    if family_of(op) != "arithmetic":
        return ""
    return "".join(arguments_of(node)[:1]) or ("a mask or constant" if sign_of(node) else "")
