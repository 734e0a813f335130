"""Random graphs with views, writes, tuples and a shared layer, and one random edit of each."""

import copy
import operator
import random

import torch
from torch import fx, nn
from torch.fx.passes.split_module import split_module

from tests.support import random_models  # noqa: F401 - it defines the custom op

_OTHER_OP = {torch.sin: torch.cos, torch.add: torch.sub, torch.sub: torch.add}


def _tuple_item(graph, rng, a, b):
    pair = graph.call_method("unbind", (graph.call_function(torch.stack, ([a, b],)),))
    return graph.call_function(operator.getitem, (pair, rng.randrange(2)))


def _scalar(rng):
    return rng.choice([0.5, 0.75, 1.25])


#: Each adds nodes that read `a` and `b`, and returns a new 4×4 value or, for a write, None.
_STEPS = (
    lambda g, rng, a, b: g.call_function(torch.sin, (a,)),
    lambda g, rng, a, b: g.call_function(torch.add, (a, b), {"alpha": _scalar(rng)}),
    lambda g, rng, a, b: g.call_function(torch.sub, (a, b), {"alpha": _scalar(rng)}),
    lambda g, rng, a, b: g.call_function(torch.mul, (a, _scalar(rng))),
    lambda g, rng, a, b: g.call_module("layer", (a,)),
    lambda g, rng, a, b: g.call_method("t", (a,)),
    _tuple_item,
    lambda g, rng, a, b: g.call_method("add_", (a, _scalar(rng))) and None,
    lambda g, rng, a, b: (
        g.call_method("mul_", (g.call_method("narrow", (a, 0, 1, 2)), _scalar(rng))) and None
    ),
    lambda g, rng, a, b: g.call_function(torch.mul, (a, _scalar(rng)), {"out": a}) and None,
    lambda g, rng, a, b: g.call_function(torch._foreach_add_, ([a], _scalar(rng))) and None,
    lambda g, rng, a, b: (
        g.call_function(torch.ops.random_models.add_into, (a, g.call_method("clone", (b,))))
        and None
    ),
)


def random_graph(rng):
    """Nodes whose result is a 4×4 tensor have meta["square"]."""
    graph = fx.Graph()
    values = [graph.placeholder(name) for name in "xy"]
    for _ in range(rng.randint(4, 16)):
        a, b = rng.choice(values[-3:]), rng.choice(values)
        if value := rng.choice(_STEPS)(graph, rng, a, b):
            values.append(value)
    graph.output({"last": values[-1], "others": (rng.choice(values), values[-2])})
    for value in values:
        value.meta["square"] = True
    root = nn.Module()
    root.layer = nn.Linear(4, 4).requires_grad_(False)
    return fx.GraphModule(root, graph)


def _change_a_constant(graph, rng, node):
    if "alpha" in node.kwargs:
        node.update_kwarg("alpha", 2.0)
    elif isinstance(node.args[-1], float):
        node.update_arg(len(node.args) - 1, 2.0)
    elif node.target is operator.getitem:
        node.update_arg(1, 1 - node.args[1])
    else:
        return None
    return node


def _change_the_op(graph, rng, node):
    if node.target not in _OTHER_OP:
        return None
    node.target = _OTHER_OP[node.target]
    return node


def _rewire(graph, rng, node):
    earlier = [other for other in graph.nodes if other < node and other.meta.get("square")]
    if node.target not in _OTHER_OP:
        return None
    node.update_arg(0, rng.choice([other for other in earlier if other is not node.args[0]]))
    return node


def _read_earlier(graph, rng, node):
    if node.target not in (*_OTHER_OP, "layer"):
        return None
    latest = max(node.all_input_nodes)
    (latest if latest.op != "placeholder" else list(graph.nodes)[1]).append(node)
    return node


def edited(module, rng):
    """A copy in which the one node with meta["edited"] is another. None if no edit fitted."""
    module = copy.deepcopy(module)
    calls = [node for node in module.graph.nodes if node.op.startswith("call_")]
    for _ in range(20):
        edit = rng.choice([_change_a_constant, _change_the_op, _rewire, _read_earlier])
        if node := edit(module.graph, rng, rng.choice(calls)):
            node.meta["edited"] = True
            module.recompile()
            return module
    return None


def partitioned(module, rng):
    """Into runs of nodes, which keeps the order of all writes."""
    numbers, number = {}, 0
    for node in module.graph.nodes:
        number += rng.random() < 0.25
        numbers[node] = number
    return split_module(module, module, numbers.__getitem__, keep_original_order=True)


def key_of_edited(module, name):
    """Its key in a drawing of this name."""
    for path, owner in module.named_modules():
        for node in owner.graph.nodes if isinstance(owner, fx.GraphModule) else ():
            if node.meta.get("edited") and node.op.startswith("call_"):
                return f"{name}_{path}/{node.name}" if path else node.name
    raise LookupError("No node is marked as edited.")


def case_of(seed):
    """A graph, an edited copy that may be partitioned, and inputs."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    after = None
    while after is None:
        before = random_graph(rng)
        after = edited(before, rng)
    after = partitioned(after, rng) if rng.random() < 0.5 else after
    return before, after, (torch.randn(4, 4), torch.randn(4, 4))
