"""Random models as source text, each with a twin that differs in one thing."""

import copy
import random
import runpy
from dataclasses import dataclass, field

import torch

UNARY = {"tanh": "{}.tanh()", "relu": "{}.relu()", "sin": "{}.sin()", "half": "{} * 0.5"}
BINARY = {"add": "{} + {}", "mul": "{} * {}", "sub": "{} - {}", "matmul": "{} @ {}"}
KINDS = ("edge", "op", "order", "sharing", "tap", "reach", "one block", "which block")


@dataclass
class Line:
    #: A key of UNARY or BINARY, or "layer", "cat", "chunk" or "stack".
    op: str
    operands: list[int]
    #: For a stack: its length, the copy that is read after it, and which copies get the side input.
    length: int = 0
    tap: int = -1
    reach: str = "all"


@dataclass
class Plan:
    net: list[Line]
    block: list[Line]
    has_names: bool
    #: The lines of the odd blocks of each stack, and their positions there.
    odd_block: list[Line] | None = None
    odd_at: int = -1
    #: In "net" or "block", a line that uses the layer of another.
    shared: dict[tuple[str, int], int] = field(default_factory=dict)


def _lines(rng, count, ops):
    lines = []
    for at in range(2, 2 + count):
        op = rng.choice(ops)
        operands = [at - 1, rng.randrange(at)][: 1 if op in (*UNARY, "layer", "chunk") else 2]
        lines.append(Line(op, rng.sample(operands, len(operands)), rng.randint(2, 6)))
    return lines


def random_plan(rng):
    ops = ["layer"] * 5 + [*UNARY, *BINARY, *BINARY, "cat", "chunk"]
    net = _lines(rng, rng.randint(3, 7), ops + ["stack"] * 7)
    block = [Line("layer", [0]), *_lines(rng, rng.randint(3, 6), ops)]
    for line in block[1:]:
        line.operands = [operand + 1 if operand else rng.randrange(2) for operand in line.operands]
    block.append(Line("add", [len(block) + 1, 0]))
    return Plan(net, block, has_names=rng.random() < 0.5)


def mutated(plan, kind, rng):
    """Return two plans that differ in one thing of this kind and the changed line, or None."""
    first, second = copy.deepcopy(plan), copy.deepcopy(plan)
    where = rng.choice(["net", "block"])
    lines = getattr(second, where)
    if kind in ("one block", "which block"):
        lines = second.odd_block = copy.deepcopy(plan.block)
        second.odd_at = rng.randrange(2)
    if kind in ("tap", "reach"):
        lines = second.net
    change = rng.choice(KINDS[:3]) if kind in ("one block", "which block") else kind
    fitting = [at for at, line in enumerate(lines) if _can_change(line, change)]
    if len(fitting) < (2 if change == "sharing" else 1):
        return None
    at = rng.choice(fitting)
    line = lines[at]
    if change == "edge":
        line.operands[rng.randrange(len(line.operands))] = rng.randrange(at + 2)
    elif change == "op":
        line.op = rng.choice(list(UNARY if line.op in UNARY else BINARY))
    elif change == "order":
        line.operands.reverse()
    elif change == "sharing":
        second.shared[where, at] = rng.choice([other for other in fitting if other != at])
    elif change == "tap":
        line.tap = rng.randrange(line.length)
    else:
        line.reach = rng.choice(["first", "last"])
    if kind == "which block":
        first.odd_block, first.odd_at = second.odd_block, 1 - second.odd_at
    return first, second, line


def _can_change(line, change):
    if change == "op":
        return line.op in UNARY or line.op in BINARY
    wanted = {"sharing": "layer", "tap": "stack", "reach": "stack"}.get(change)
    return line.op == wanted if wanted else change == "edge" or len(line.operands) == 2


def _statements(plan, lines, where):
    def name(at):
        return ("x", "side")[at] if at < 2 else f"value{at}" if plan.has_names else f"v[{at}]"

    yield "v = {}"
    for at, line in enumerate(lines):
        target, operands = name(at + 2), list(map(name, line.operands))
        layer = f"self.layer{plan.shared.get((where, at), at)}"
        if line.op == "layer":
            yield f"{target} = {layer}({operands[0]})"
        elif line.op == "cat":
            yield f"{target} = self.wide{at}(torch.cat([{', '.join(operands)}], 1))"
        elif line.op == "chunk":
            yield f"up{at}, gate{at} = self.fused{at}({operands[0]}).chunk(2, 1)"
            yield f"{target} = up{at} - gate{at}.sigmoid()"
        elif line.op == "stack":
            side = {"all": "True", "first": "n == 0", "last": f"n == {line.length - 1}"}[line.reach]
            yield f"state, states = {operands[0]}, []"
            yield f"for n, block in enumerate(self.stack{at}):"
            yield f"    state = block(state, {operands[1]} if {side} else state)"
            yield "    states.append(state)"
            yield f"{target} = self.after{at}(states[-1]) + self.tap{at}(states[{line.tap}])"
        else:
            yield f"{target} = {(UNARY | BINARY)[line.op].format(*operands)}"
    yield f"return {name(len(lines) + 1)}"


def _members(plan, lines):
    for at, line in enumerate(lines):
        sizes = {"layer": ("layer", 4, 4), "cat": ("wide", 8, 4), "chunk": ("fused", 4, 8)}
        if line.op in sizes:
            yield "self.{1}{0} = nn.Linear({2}, {3})".format(at, *sizes[line.op])
        elif line.op == "stack":
            blocks = f"Block(n == {plan.odd_at}) for n in range({line.length})"
            yield f"self.stack{at} = nn.ModuleList({blocks})"
            yield f"self.after{at}, self.tap{at} = nn.Linear(4, 4), nn.Linear(4, 4)"


def source_of(plan):
    def indented(lines, depth):
        return "".join(f"{'    ' * depth}{line}\n" for line in lines)

    odd = indented(_statements(plan, plan.odd_block or plan.block, "block"), 3)
    return f"""import torch
from torch import nn

class Block(nn.Module):
    def __init__(self, is_odd):
        super().__init__()
        self.is_odd = is_odd
{indented(_members(plan, plan.block), 2)}
    def forward(self, x, side):
{indented(["if self.is_odd:"], 2) + odd if plan.odd_block else ""}
{indented(_statements(plan, plan.block, "block"), 2)}
class Net(nn.Module):
    def __init__(self):
        super().__init__()
{indented(_members(plan, plan.net), 2)}
    def forward(self, x, side):
{indented(_statements(plan, plan.net, "net"), 2)}"""


def build(plan, file):
    file.write_text(source_of(plan))
    kind = runpy.run_path(str(file), run_name="models")["Net"]
    torch.manual_seed(0)
    return kind().double()


def inputs():
    generator = torch.Generator().manual_seed(0)
    return tuple(torch.rand(4, 4, generator=generator, dtype=torch.double) / 4 for _ in "xs")


def twins(seed, folder):
    """Return two models whose results differ, the kind of the difference, and the changed line."""
    rng, kind = random.Random(seed), KINDS[seed % len(KINDS)]
    for attempt in range(1000):
        if found := mutated(random_plan(rng), kind, rng):
            models = [build(found[n], folder / f"m{seed}_{attempt}_{n}.py") for n in (0, 1)]
            first, second = (model(*inputs()) for model in models)
            if first.isfinite().all() and not torch.allclose(first, second):
                return *models, kind, found[2]
    raise AssertionError("no mutation changed the results")
