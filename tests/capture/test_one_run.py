"""Under the defaults the model is called once, for real. An ordinary call is the oracle."""

import functools
import os
import queue
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import pytest
import torch
from torch import nn

import fxdraw
from fxdraw.capture import progress
from fxdraw.render import limits
from tests.support.models import module
from tests.support.pictures import titles

X = torch.ones(3)
DEFAULTS = [fxdraw.draw, fxdraw.figure, fxdraw.profile]
every_default = pytest.mark.parametrize("look", DEFAULTS)


def targets(drawing):
    return [node.target for graph in drawing.graphs.values() for node in graph.nodes]


def wide(forward):
    return module(forward, a=nn.Linear(256, 256), b=nn.Linear(256, 256), c=nn.Linear(256, 256))


def matches(self, x):
    match x:
        case torch.Tensor():
            return True
    return False


TESTS = {
    "dtype": lambda self, x: x.dtype in {torch.float32},
    "attribute": lambda self, x: not hasattr(x, "logits"),
    "match": matches,
    "type": lambda self, x: type(x) is torch.Tensor,
    "compiling": lambda self, x: not torch.compiler.is_compiling(),
    "trainable": lambda self, x: self.dense.weight.requires_grad,
    "value": lambda self, x: self.dense(self.dense(x)).abs().sum() > 0,
}


@every_default
@pytest.mark.parametrize("test", TESTS)
def test_the_branch_that_ran_is_drawn(look, test):
    def forward(self, x):
        return (x - 2).sqrt() if TESTS[test](self, x) else x.cos()

    model = module(forward, dense=nn.Linear(3, 3))
    assert model(X).isnan().all()
    found = look(model, X)
    assert ("sqrt" in targets(found), "cos" in targets(found)) == (True, False)
    assert getattr(found, "first_nonfinite", "sqrt") == "sqrt"


@pytest.mark.parametrize("look", DEFAULTS[:2])
def test_forward_is_called_once(look, in_tmp):
    def forward(self, x):
        with open("calls", "a") as calls:
            calls.write("x")
        hidden = self.lazy(self.b(self.a(x)))
        return self.c(hidden) if hidden.sum() > 0 else hidden

    model = wide(forward)
    model.lazy = nn.LazyLinear(256)
    look(model, torch.randn(64, 256))
    assert Path("calls").read_text() == "x"


def test_a_profile_calls_again_only_to_time(in_tmp):
    def function(x):
        with open("calls", "a") as calls:
            calls.write("x")
        return x + 1

    fxdraw.profile(function, X.to("meta"))
    assert Path("calls").read_text() == "x"
    fxdraw.profile(function, X)
    assert Path("calls").read_text() == "x" * (1 + 1 + 6)


def in_a_thread_local():
    local = threading.local()
    return lambda make: vars(local).get("kept") or vars(local).setdefault("kept", [make()])


def in_a_queue():
    kept = queue.SimpleQueue()

    def cached(make):
        value = [make()] if kept.empty() else kept.get()
        kept.put(value)
        return value

    return cached


def on_disk():
    def cached(make):
        if not os.path.exists("kept.pt"):
            torch.save([make()], "kept.pt")
        return torch.load("kept.pt")

    return cached


def beside_a_flag():
    table, seen = {}, set()

    def cached(make):
        if "kept" not in seen:
            seen.add("kept")
            table["kept"] = [make()]
        return table["kept"]

    return cached


def in_a_buffer():
    buffer, state = torch.zeros(4, 2, 256), {"is_filled": False}

    def cached(make):
        if not state["is_filled"]:
            buffer.copy_(make().detach())
            state["is_filled"] = True
        return [buffer]

    return cached


def by_a_function_that_runs_once():
    table, makers = {}, []

    @functools.cache
    def fill():
        table["kept"] = [makers[-1]()]

    def cached(make):
        makers.append(make)
        fill()
        makers.clear()
        return table["kept"]

    return cached


@every_default
@pytest.mark.parametrize(
    "cache",
    [
        in_a_thread_local,
        in_a_queue,
        on_disk,
        beside_a_flag,
        in_a_buffer,
        by_a_function_that_runs_once,
    ],
)
def test_a_cache_outside_the_model_stays_usable(look, cache, in_tmp):
    cached = cache()
    model = wide(lambda self, x: self.c(cached(lambda: self.b(self.a(x)))[0]))
    x = torch.randn(4, 2, 256)
    look(model, x)
    result = model(x)
    assert torch.allclose(result, model.c(model.b(model.a(x))))
    result.sum().backward()


@every_default
def test_what_a_first_import_does_stays(look, in_tmp, monkeypatch):
    name = f"tables_of_{look.__name__}"
    lines = ["import os, torch", "W = torch.eye(256) * 2", "T = torch.ones(64, 256) @ W @ W"]
    Path(f"{name}.py").write_text("\n".join([*lines, "os.environ['SET_BY_IMPORT'] = '1'"]))
    monkeypatch.syspath_prepend(in_tmp)
    monkeypatch.setenv("SET_BY_IMPORT", "0")

    def function(x):
        return x + __import__(name).T

    look(function, torch.ones(64, 256))
    assert (function(torch.zeros(64, 256))[0, 0], os.environ["SET_BY_IMPORT"]) == (4, "1")
    del sys.modules[name]


@every_default
def test_no_part_of_the_copy_stays_outside(look):
    registry, state = [], {"calls": 0}

    def forward(self, x):
        state["calls"] += 1
        registry.extend([] if registry else [self.dense, self.dense.bias])
        return self.dense(x)

    look(module(forward, dense=nn.Linear(3, 3)), X)
    assert (registry, state["calls"] > 0) == ([], True)


@every_default
def test_a_run_stops_at_the_limit_on_nodes(look, monkeypatch):
    monkeypatch.setattr(limits, "MAX_NODES", 50)

    def endless(x):
        while True:
            try:
                x = x + 1
            except Exception:
                continue

    with pytest.raises(fxdraw.InputError, match=r"stopped at 50 nodes.*one submodule"):
        look(endless, X)


@every_default
def test_a_slow_run_shows_progress(look, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", -1)
    look(torch.sin, X)
    assert " nodes" in capsys.readouterr().err


def test_a_cycle_does_not_keep_large_activations(monkeypatch):
    monkeypatch.setattr("fxdraw.support.garbage._BYTES_BETWEEN_COLLECTIONS", 1)
    alive, most = weakref.WeakSet(), queue.SimpleQueue()

    def forward(self, x):
        for _ in range(9):
            cycle = [x.sin()]
            cycle.append(cycle)
            alive.add(cycle[0].untyped_storage())
            del cycle
        most.put(len(alive))
        return x

    assert titles(fxdraw.draw(module(forward), X))
    assert most.get() == 1


def test_distributions_stay_checked():
    torch.distributions.Distribution.set_default_validate_args(True)
    fxdraw.draw(nn.Tanh(), X, capture="dynamo")
    with pytest.raises(ValueError, match="scale"):
        torch.distributions.Normal(0.0, -1.0)


def test_a_run_does_not_import_dynamo():
    code = "import sys, torch, fxdraw; fxdraw.draw(torch.nn.Linear(2, 2), torch.ones(2))\n"
    code += "assert 'torch._dynamo' not in sys.modules\n"
    code += "function = lambda x: torch.compile(torch.sin, backend=lambda *_: exit(1))(x)\n"
    code += "drawing = fxdraw.draw(function, torch.ones(2))\n"
    code += "print(drawing.graphs['lambda'].nodes[1].name)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "sin\n"


FIRST_IMPORT = """
import threading, torch, fxdraw
from torch.utils.checkpoint import checkpoint
threading.Thread(target=threading.Event().wait, daemon=True).start()
fxdraw.draw(lambda x: checkpoint(torch.sin, x, use_reentrant=False), torch.ones(2))
print(torch.manual_seed is torch.random.manual_seed, "numpy" in vars(torch.Tensor))
print(torch.compile(lambda x: x.sin() + 1, backend="eager", fullgraph=True)(torch.zeros(())).item())
"""


def test_dynamo_is_whole_after_its_first_import_within_a_run():
    said = subprocess.check_output([sys.executable, "-c", FIRST_IMPORT], text=True)
    assert said.split() == ["False", "False", "1.0"]


@every_default
def test_the_copy_of_a_written_weight_goes_with_its_run(look):
    copies, counts = weakref.WeakSet(), queue.SimpleQueue()

    def forward(self, x):
        copies.add(self.dense.weight.data.mul_(2).untyped_storage())
        counts.put(len(copies))
        return self.dense(x)

    look(module(forward, dense=nn.Linear(99, 99)), torch.ones(99))
    assert ({counts.get() for _ in range(counts.qsize())}, len(copies)) == ({1}, 0)
