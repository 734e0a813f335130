"""Rules that spell alike what two tracers only spell differently. Each edits one flat graph."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from fxdraw.analysis.diff.flatten import FlatGraph
from fxdraw.graph.model import Node, Weight
from fxdraw.graph.ops import Trait, has_trait, op_of
from fxdraw.graph.steps import Step
from fxdraw.graph.values import Group, Ref, Value
from fxdraw.migrations.release_1 import may_hide_a_tuple

#: Begins the label of an output that is the new value of a buffer or an input.
_UPDATES = "updates."
#: The name, among an output's arguments, of all that it returns and no node makes.
CONSTANTS = "constants"
_METHODS_OF_OPERATORS = {
    "operator.truediv": "div",
    **{f"operator.{name}": name for name in "add sub mul pow matmul eq ne lt le gt ge".split()},
}


def spell_alike(before: FlatGraph, after: FlatGraph) -> None:
    for rule in _RULES:
        rule(before, after)
        rule(after, before)


def inputs_of(flat: FlatGraph) -> list[Node]:
    return [node for node in flat.nodes.values() if node.op == "placeholder" and not node.holds]


def label_of(node: Node) -> str:
    return node.labels[0] if node.labels else node.name


def tie_key(weight: Weight, step: Step, keys: dict[str, str]) -> str:
    """Return a key that weights share if they are one tensor. `keys` is from `tie_keys`."""
    prefix = step.use.prefix
    return keys.get(prefix + weight.path) or prefix + (weight.storage or weight.key)


def tie_keys(flat: FlatGraph) -> dict[str, str]:
    return {weight.path: weight.key for weight in flat.program.parameters or ()}


def _drop_input_checks(flat: FlatGraph, other: FlatGraph) -> None:
    # `program.module()` has a node for what the program checks outside its graph.
    calls = (node for node in flat.nodes.values() if node.op == "call_module")
    # In a text, only its name says what it is.
    checks = [n for n in calls if has_trait(n, Trait.ASSERTION) or n.target == "_guards_fn"]
    flat.dissolve({node.name: "None" for node in checks})


def _take_weights_as_inputs(flat: FlatGraph, other: FlatGraph) -> None:
    # A program's graph alone, without its signature, does not say which inputs are weights.
    theirs = {node.name for node in inputs_of(other)}
    for name, node in flat.nodes.items():
        if node.op == "placeholder" and node.holds and name in theirs:
            flat.nodes[name] = replace(node, holds=None, labels=other.nodes[name].labels)


def _find_paths(flat: FlatGraph, other: FlatGraph) -> None:
    # A partition takes `layer1.conv` along as `submod_0.layer1.conv` or `submod_0.layer1_conv`.
    may_be_joined = any(step.use.prefix for side in (flat, other) for step in side.steps.values())
    mine, theirs = (_meanings(side, may_be_joined) for side in (flat, other))
    for name in flat.nodes:
        if spellings := _spellings(flat, name, may_be_joined):
            shared = [each for each in spellings if each in theirs] or spellings
            clear = [each for each in shared if len(mine[each]) == len(theirs.get(each, ())) == 1]
            # The shortest is the same in whichever partition the node lies.
            flat.paths[name] = min(clear, key=len) if clear else shared[0]


def _meanings(flat: FlatGraph, may_be_joined: bool) -> dict[str, set[tuple[str, ...]]]:
    """Map each spelling of a path to the weights that it can stand for."""
    keys = tie_keys(flat)
    meanings: dict[str, set[tuple[str, ...]]] = {}
    for name, node in flat.nodes.items():
        weights = [node.holds] if node.holds else node.weights[:1]
        meaning = tuple(tie_key(weight, flat.steps[name], keys) for weight in weights)
        for spelling in _spellings(flat, name, may_be_joined):
            meanings.setdefault(spelling, set()).add(meaning)
    return meanings


def _spellings(flat: FlatGraph, name: str, may_be_joined: bool) -> list[str]:
    """List the spellings of a weight's or a layer's path, the most exact first."""
    node = flat.nodes[name]
    if not (node.holds or node.op == "call_module"):
        return []
    spellings = [node.holds.path if node.holds else node.target]
    caller = flat.steps[name].use.caller
    while caller:
        if caller.node.layer:
            spellings.insert(0, f"{caller.node.target}.{spellings[0]}")
        caller = caller.use.caller
    joined = [spelling.replace(".", "_") for spelling in spellings]
    return spellings + joined if may_be_joined else spellings


def _fetch_weights_once(flat: FlatGraph, other: FlatGraph) -> None:
    # One tracer fetches a buffer for each use, and another once.
    keys = tie_keys(flat)
    firsts: dict[tuple[str, str], str] = {}
    again: dict[str, Value] = {}
    for name, node in flat.nodes.items():
        if node.holds:
            identity = flat.paths[name], tie_key(node.holds, flat.steps[name], keys)
            if firsts.setdefault(identity, name) != name:
                again[name] = Ref(firsts[identity])
    flat.dissolve(again)


def _unpack_inputs(flat: FlatGraph, other: FlatGraph) -> None:
    # One graph takes `batch` and indexes it, where the other takes `batch['x']`.
    labels = set(map(label_of, inputs_of(other)))
    containers = {
        label[:at] for label in labels for at, letter in enumerate(label) if letter == "["
    }
    inputs = {node.name: label_of(node) for node in inputs_of(flat)}
    firsts: dict[str, str] = {}
    again: dict[str, Value] = {}
    for name, node in flat.nodes.items():
        if node.target == "operator.getitem" and len(node.operands) == 1 and len(node.args) == 2:
            whole = inputs.get(node.operands[0], "")
            label = f"{whole}[{node.args[1]}]"
            if whole in containers and (label in labels or label in containers):
                inputs[name] = label
                flat.nodes[name] = Node(name, "placeholder", name, labels=(label,))
                if firsts.setdefault(label, name) != name:
                    again[name] = Ref(firsts[label])
    flat.dissolve(again)
    if firsts:
        prefixes = tuple(f"{label}[" for label in inputs.values() if label in containers)
        _drop_unused_parts(flat, prefixes)
        _drop_unused_parts(other, prefixes)


def _drop_unused_parts(flat: FlatGraph, prefixes: tuple[str, ...]) -> None:
    users = flat.users()
    parts = (node for node in inputs_of(flat) if f"{label_of(node)}[".startswith(prefixes))
    flat.dissolve({node.name: "None" for node in parts if not users[node.name]})


def _drop_unused_options(flat: FlatGraph, other: FlatGraph) -> None:
    # An unused input that has a default, or is no tensor, is in one tracer's graph alone.
    labels, users = set(map(label_of, inputs_of(other))), flat.users()
    options = [
        node.name
        for node in inputs_of(flat)
        if node.args or any(isinstance(result.value, str) for result in node.results)
        if label_of(node) not in labels and not users[node.name]
    ]
    if len(inputs_of(flat)) > len(labels):
        flat.dissolve(dict.fromkeys(options, "None"))


def _spell_operators_as_methods(flat: FlatGraph, other: FlatGraph) -> None:
    # A run sees `2 * x` as `x.mul(2)`, where symbolic tracing has an operator.
    if other.program.method != "run" or flat.program.method == "run":
        return
    for name, node in flat.nodes.items():
        method = _METHODS_OF_OPERATORS.get(node.target)
        if method and len(node.args) == 2:
            is_reflected = not isinstance(node.args[0], Ref)
            if not is_reflected or has_trait(node, Trait.COMMUTES):
                args = node.args[::-1] if is_reflected else node.args
                flat.nodes[name] = replace(node, op="call_method", target=method, args=args)


def _drop_unnoticed_writes(flat: FlatGraph, other: FlatGraph) -> None:
    # Symbolic tracing reads `x += y` as `x = x + y`, the same unless `x` is read again.
    if flat.program.method != "run" or other.program.method == "run":
        return
    noticed, theirs = (
        {writer for writer, _ in flat.writes},
        {n.target for n in other.nodes.values()},
    )
    for name, node in flat.nodes.items():
        plain = node.target.removesuffix("_")
        is_augmented = plain != node.target and plain in _METHODS_OF_OPERATORS.values()
        if is_augmented and name not in noticed and node.target not in theirs:
            written = flat.nodes[node.operands[0]]
            if written.op.startswith("call_"):
                flat.nodes[name] = replace(node, target=plain)


def _name_outputs(flat: FlatGraph, other: FlatGraph) -> None:
    """Turn results into keywords, so that `{"a": x}` is the same whether flattened or not."""
    mine, theirs = flat.use.output, other.use.output
    if not (mine and theirs and _is_labelled(mine) and _is_labelled(theirs)):
        return
    results: dict[str, Value] = {}
    for label, operand in zip(_output_labels(flat, mine, theirs), mine.operands):
        for path, leaf in _leaves(flat.values[operand], label):
            results[path if path not in results else f"{path} ({len(results)})"] = leaf
    keywords = sorted(results.items(), key=lambda item: item[0])
    if flat.program.method == other.program.method == "given":  # fxdraw's tracers keep no constant
        constants = [leaf for _, leaf in _leaves(mine.node.args[0], "") if isinstance(leaf, str)]
        keywords.append((CONSTANTS, Group("list", tuple(constants))))
    flat.nodes[mine.node.name] = replace(mine.node, args=(), kwargs=tuple(keywords), parameters=())


def _is_labelled(output: Step) -> bool:
    node = output.node
    return not output.use.caller and bool(node.args) and len(node.labels) == len(output.operands)


def _output_labels(flat: FlatGraph, mine: Step, theirs: Step) -> tuple[str, ...]:
    is_in_doubt = mine.node.labels == ("output",) and isinstance(mine.node.args[0], Group)
    if may_hide_a_tuple(flat.program) and is_in_doubt and theirs.node.labels == ("output[0]",):
        return theirs.node.labels
    return mine.node.labels


def _leaves(value: Value, path: str) -> Iterator[tuple[str, Value]]:
    if not isinstance(value, Group):
        yield path, value
        return
    for index, item in enumerate(value.items):
        key = value.keys[index] if value.kind == "dict" else index
        label = str(key).strip("'") if path == "output" and value.keys else f"{path}[{key}]"
        yield from _leaves(item, label)


def _return_updates(flat: FlatGraph, other: FlatGraph) -> None:
    # A functional program returns a buffer's new value, which its `.module()` copies back.
    mine, theirs = flat.use.output, other.use.output
    if not (mine and theirs) or flat.nodes[mine.node.name].args:
        return
    wanted = set(theirs.node.labels) - set(mine.node.labels)
    updates: dict[str, Value] = {}
    copies: dict[str, Value] = {}
    for node in reversed(flat.nodes.values()):
        if node.op == "output":
            continue
        if op_of(node).name != "copy_" or len(node.operands) != 2:
            break
        target, source = (flat.nodes[operand] for operand in node.operands)
        label = _UPDATES + (target.holds.path if target.holds else target.name)
        if label in wanted and source.name not in copies:
            updates[label] = copies[node.name] = Ref(source.name)
    flat.dissolve(copies)
    output = flat.nodes[mine.node.name]
    keywords = sorted([*output.kwargs, *updates.items()], key=lambda item: item[0])
    flat.nodes[output.name] = replace(output, kwargs=tuple(keywords))


_RULES = (
    _drop_input_checks,
    _take_weights_as_inputs,
    _find_paths,
    _fetch_weights_once,
    _unpack_inputs,
    _drop_unused_options,
    _spell_operators_as_methods,
    _drop_unnoticed_writes,
    _name_outputs,
    _return_updates,
)
