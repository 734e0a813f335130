"""Stores all that users can store, as the installed fxdraw writes it.

    python -m tests.support.release_samples release-3

Run it once for each release. Samples of earlier releases are never written again.
"""

import linecache
import pickle
import sys
from pathlib import Path

import torch
from torch import fx

import fxdraw

FOLDER = Path(__file__).parents[1] / "samples"

# Compiled under a bare file name, so that no sample holds a path of the machine that made it.
MODELS = """\
import torch
from torch import nn

class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(4, 5))

    def forward(self, x):
        y = x @ self.weight
        return {"chosen": torch.cond(y.sum() > 0, lambda v: v.sin(), lambda v: 1 - v, (y,))}

class Logarithm(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(4, 3)

    def forward(self, x):
        return (-self.dense(x).abs()).log()

def before(x):
    return (x + 1).relu()

def after(x):
    return (x + 2).tanh()

def branching(x):
    x = x.sin()
    if x.sum() > 0:
        return x.cos()
    return x

class Detached(Logarithm):
    def forward(self, x):
        return self.dense(x).detach() * x[:, :3]
"""


def load_models():
    linecache.cache["net.py"] = len(MODELS), None, MODELS.splitlines(keepends=True), "net.py"
    module = sys.modules["net"] = type(sys)("net")
    exec(compile(MODELS, "net.py", "exec"), vars(module))
    return module


def make_results():
    torch.manual_seed(0)
    net, x = load_models(), torch.ones(2, 4)
    before, after = fx.symbolic_trace(net.before), fx.symbolic_trace(net.after)

    drawing = fxdraw.draw(net.Gate(), x, theme="dark", collapse=[])
    drawing = drawing.annotate("cost", {"matmul": 80, "Gate_true_graph_0/sin": 2.5})
    drawing = drawing.annotate("owner", {"matmul": "zoë"}).view(color="cost")
    with fxdraw.record() as recording:
        torch.compile(net.branching, backend="eager")(x)
        recording.step("before", before)
        recording.step("after", after)
    return {
        "drawing": drawing,
        "diff": fxdraw.diff(before, after, direction="LR"),
        "profile": fxdraw.profile(net.Logarithm(), x),
        "step": fxdraw.profile(net.Detached(), x.clone().requires_grad_(), backward=True),
        "recording": recording,
    }, fxdraw.FxGraphDrawer(before, "before")


def store(folder):
    results, drawer = make_results()
    files = {f"{name}.json": result.render("json") for name, result in results.items()}
    for result in results.values():
        result.render()  # people look at a result before they store it, which fills its caches
    dot_graph = drawer.get_dot_graph().configure(timeout=77)
    dot_graph.get_node("relu")[0].set_fillcolor("#123456")
    results |= {"drawer": drawer, "dot-graph": dot_graph}
    files |= {f"{name}.pkl": pickle.dumps(result, 4) for name, result in results.items()}

    folder.mkdir()
    for name, data in files.items():
        if sys.prefix.encode() in data or str(FOLDER.parent).encode() in data:
            raise SystemExit(f"{name} holds a path of this machine.")
        (folder / name).write_bytes(data)


if __name__ == "__main__":
    store(FOLDER / sys.argv[1])
