"""Random models with views, writes, tuples, shared modules, repeats, helpers and loops.

All tensors are 4×4. No op mixes the elements of one operand, and every write keeps what was there,
so a NaN reaches exactly the results that depend on it.
"""

import random

import torch
from torch import nn

INPUTS = ("a", "b", "c")
#: Each takes earlier values as {0} and {1}, and the block's own layers from `self`.
EXPRESSIONS = (
    "{0}.sin()",
    "{0} * {1}",
    "{0} - {1}",
    "{0} * self.gain",
    "{0} + self.cache",
    "self.layer({0})",
    "{0}.view(16).view(4, 4)",
    "{0}.t().t()",
    "{0}.t().reshape(16).reshape(4, 4).t().contiguous()",
    "{0}.reshape(2, 8).reshape(4, 4)",
    "{0}.float()",
    "{0}.double().float()",
    "{0}.contiguous()",
    "{0}.clone()",
    "{0}.detach()",
    "{0}[:, :]",
    "{0}[None][0]",
    "{0}[[0, 1, 2, 3]]",
    "torch.cat({0}.chunk(2)[::-1])",
    "{0}.unsqueeze(0).max(0)[0]",
    "{0}.mul_({1}.clone())",
    "self.relu({0})",
    "self.dropout({0})",
    "torch.cat([torch.zeros(0, 4), {0}])",
    "mix({0}, {1})",
    "mix(mix({0}, {1}), {0})",
    "pair({0}, {1})[1]",
    "scan_rows({0}, {1})",
    "iterate(self.layer, {0}, {1})",
)
WRITES = (
    "{0}.add_({1}.clone())",
    "{0}.mul_(2).add_({1}.clone())",
    "{0} += {1}.clone()",
    "{0}.view(16).add_({1}.clone().view(16))",
    "{0}.t().add_({1}.clone())",
    "{0}.diagonal().add_({1}.sum())",
    "{0}.chunk(2)[1].add_({1}.sum())",
    "{0}[:, 1:3].add_({1}.sum())",
    "{0}[2] += {1}.sum()",
    "{0}[[0, 1]].add_({1}.sum())",
    "{0}.double().add_({1})",
    "torch.add({0}, {1}.clone(), out={0})",
    "torch._foreach_add_([{0}], [{1}.clone()])",
    "self.cache[:2].add_({1}.sum())",
    "torch.ops.random_models.add_into({0}, {1}.clone())",
)


@torch.library.custom_op("random_models::add_into", mutates_args=("target",))
def add_into(target: torch.Tensor, amount: torch.Tensor) -> None:
    target.add_(amount)


def mix(x, y):
    return x.sin() * y.cos()


def pair(x, y):
    second = y.tanh() + 1
    return x.sin() + 1, second


def scan_rows(x, y):
    state, rows = torch.zeros(4), []
    for step in range(4):
        state = (state + x[step]).tanh()
        rows.append(state * y[step])
    return torch.stack(rows)


def iterate(layer, x, y):
    for _ in range(4):
        x = layer(x).sin() + y
    return x


HELPERS = {helper.__name__: helper for helper in (mix, pair, scan_rows, iterate)}


def random_source(rng, inputs, outputs, children):
    """The text of a forward method. Each child takes two values and gives two."""
    values, lines = list(inputs), []

    def pick():
        return rng.choice(values[-4:] if rng.random() < 0.7 else values)

    calls = list(children)
    for _ in range(rng.randint(2, 6) + len(children)):
        new = f"v{len(values)}"
        if calls and rng.random() < 0.5:
            child = calls.pop() if rng.random() < 0.8 else calls[-1]  # else it is called again
            lines.append(f"{new}, {new}b = self.{child}({pick()}, {pick()})")
            values += [new, f"{new}b"]
        elif rng.random() < 0.35:
            lines.append(rng.choice(WRITES).format(pick(), pick()))
        else:
            lines.append(f"{new} = {rng.choice(EXPRESSIONS).format(pick(), pick())}")
            values.append(new)
    lines.append(f"return {', '.join(pick() for _ in range(outputs))}")
    return f"def forward(self, {', '.join(inputs)}):\n" + "".join(f"    {x}\n" for x in lines)


class Repeat(nn.Module):
    def __init__(self, blocks, swap):
        super().__init__()
        self.blocks, self.swap = nn.ModuleList(blocks), swap

    def forward(self, x, y):
        for block in self.blocks:
            x, y = block(y, x) if self.swap else block(x, y)
        return x, y


def random_model(seed, depth=2, inputs=INPUTS):
    """The same seed makes the same model. It returns two tensors, and `source` is its code."""
    rng, children = random.Random(seed), {}
    for index in range(rng.randint(0, 2) if depth else 0):
        inner, count = rng.random(), rng.choice([1, 1, 3, 4])
        blocks = [random_model(inner, depth - 1, ("x", "y")) for _ in range(count)]
        children[f"child{index}"] = blocks[0] if count == 1 else Repeat(blocks, rng.random() < 0.3)
    source, scope = random_source(rng, inputs, 2, children), {"torch": torch, **HELPERS}
    exec(
        compile(source, f"random_{seed}.py", "exec"), scope
    )  # with a name, it counts as the user's
    model = type("Random", (nn.Module,), {"forward": scope["forward"], "source": source})()
    model.layer, model.relu = nn.Linear(4, 4), nn.LeakyReLU(inplace=True)
    model.dropout = nn.Dropout(0.0)
    model.gain, model.cache = nn.Parameter(torch.ones(4)), nn.Buffer(torch.zeros(4, 4))
    for name, child in children.items():
        setattr(model, name, child)
    return model.requires_grad_(False)


def example_inputs():
    return tuple(torch.rand(4, 4) for _ in INPUTS)
