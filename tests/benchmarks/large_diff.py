"""Diffing two 32-layer Llamas, beside drawing one in full; and many parallel branches.

python -m tests.benchmarks.large_diff
"""

import functools

import torch

import fxdraw
from tests.benchmarks import measuring
from tests.support import workloads


def branches(count, offset):
    graph = torch.fx.Graph()
    x = graph.placeholder("x")
    graph.output([graph.call_function(torch.mul, (x, at + offset)) for at in range(count)])
    return torch.fx.GraphModule(torch.nn.Module(), graph)


if __name__ == "__main__":
    before, after = workloads.llama(32), workloads.llama(32)
    node = after.graph.find_nodes(op="call_function", target=torch.ops.aten.silu.default)[17]
    with after.graph.inserting_after(node):
        added = after.graph.call_function(torch.ops.aten.neg.default, (node,))
    node.replace_all_uses_with(added, lambda user: user is not added)
    found = fxdraw.diff(before, after)
    assert (found.added, found.removed, found.changed) == ([added.name], [], [])
    actions = {
        "diff": lambda: fxdraw.diff(before, after),
        "diff and its SVG": lambda: fxdraw.diff(before, after).render(),
        "one in full": lambda: fxdraw.draw(before, detail="full").render(),
    }
    for count in 6_000, 24_000:
        sides = branches(count, 0), branches(count, 0.5)
        actions[f"{count:,} changed branches"] = functools.partial(fxdraw.diff, *sides)
    print(measuring.machine())
    for name, time in zip(actions, measuring.medians(list(actions.values()), 5)):
        measuring.print_row(name, f"{time:.2f} s")
