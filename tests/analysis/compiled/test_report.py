"""What went wrong in a compilation, as a live recording, a trace and a log tell it."""

import contextlib
import copy
import logging
import re

import pytest
import torch
from torch import nn
from torch.fx.passes.split_module import split_module

import fxdraw
from tests.support import compiled_step
from tests.support.pictures import all_text

TROUBLED = """\
import contextlib, copy, logging, torch

def refuse(graph, inputs):
    raise RuntimeError("no lowering " + "today")

def failing(x):
    return x.tanh()

def copying(x, lock):
    x = x.sin()
    logging.warning("step")
    return x.cos()

def varied(x):
    return x.relu()

torch.compile(copying, backend="eager")(torch.ones(3), None)
for x in torch.ones(4), torch.ones(4).double(), torch.ones(2, 2):
    torch.compile(varied, backend="eager")(x)
with contextlib.suppress(Exception):
    torch.compile(failing, backend=refuse)(torch.ones(2))
"""


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("troubled")
    variables = {"TORCH_TRACE": str(folder / "trace"), "TORCH_LOGS": compiled_step.LOGS}
    command = "-m", "fxdraw", "record", "-o", "run.json"
    log = compiled_step.run(folder, *command, script=TROUBLED, **variables)
    return {
        "live": fxdraw.load(folder / "run.json"),
        "trace": fxdraw.load(folder / "trace"),
        "log": fxdraw.loads(log),
    }


@pytest.mark.parametrize("kind", ["live", "trace"])
def test_a_failure_comes_first_with_its_error_and_line(troubled, kind):
    run = troubled[kind]
    (failure,) = run.failures
    assert "no lowering today" in failure.reason
    assert failure.source.line in (6, 7)
    assert str(run).splitlines()[1] == "Failures:"
    assert "no lowering today" in " ".join(all_text(run.render()).split())


@pytest.mark.parametrize("kind", ["live", "trace", "log"])
def test_a_break_in_a_library_has_the_users_line_and_the_stack(troubled, kind):
    found = troubled[kind].breaks[0]
    assert found.source.line == 11
    if torch.__version__ >= "2.7":  # before, Dynamo did not enter the library
        assert [site.function for site in found.stack][-2:] == ["copying", "warning"]


@pytest.mark.parametrize("kind", ["live", "trace", "log"])
def test_a_recompilation_has_every_failed_guard(troubled, kind):
    report = str(troubled[kind]).partition("Recompilations:")[2]
    assert (report.count("dtype mismatch"), report.count("rank mismatch")) == (2, 1)


@pytest.mark.parametrize("kind", ["live", "trace", "log"])
def test_the_page_counts_as_the_report_does(troubled, kind, browser, tmp_path):
    page = browser.new_page()
    page.goto(troubled[kind].save(tmp_path / "run.html").as_uri())
    counts = re.findall(r"[1-9]\d* (?:failure|graph break|recompilation)s?", str(troubled[kind]))
    page.wait_for_selector("text=recompilations")
    assert len(counts) >= 2
    assert [each for each in counts if each not in page.inner_text("body")] == []
    page.close()


def recorded(function, *inputs, backend="eager"):
    torch.compiler.reset()
    with fxdraw.record() as run, contextlib.suppress(torch._dynamo.exc.TorchDynamoException):
        compiled = torch.compile(function, backend=backend)
        for each in inputs:
            compiled(each)
    return run


@pytest.mark.skipif(torch.__version__ < "2.7", reason="its break is at the `with` already")
def test_a_break_in_deepcopy():
    handler = logging.Handler()

    def step(x):
        with contextlib.suppress(TypeError):
            copy.deepcopy(handler)
        return x.sin()

    assert recorded(step, torch.ones(2)).breaks[0].source.code == "copy.deepcopy(handler)"


def test_new_breaks_and_recompilations_are_differences():
    def step(prints):
        return lambda x: (print(end="") if prints else None, x.sin())[1]

    x = torch.ones(3)
    clean = recorded(step(False), x)
    assert not fxdraw.diff(clean, recorded(step(False), x))
    assert "graph break" in str(fxdraw.diff(clean, recorded(step(True), x)))
    assert "dtype mismatch" in str(fxdraw.diff(clean, recorded(step(False), x, x.double())))


def test_dynamic_sizes_are_reported():
    run = recorded(lambda rows: rows.sin(), torch.ones(2, 5), torch.ones(3, 5))
    assert re.search(r"Dynamic sizes:\n.*rows\w* is s\d+×5", str(run))


def test_gradients_are_no_parameters():
    layer = nn.Linear(8, 4)
    layer(torch.ones(8)).sum().backward()

    def step(x):
        nn.utils.clip_grad_norm_(layer.parameters(), 1.0)
        return layer(x)

    drawing = next(iter(recorded(step, torch.ones(8)).drawings.values()))
    assert "trainable: 36\n" in drawing.render("txt").decode()


class Normed(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.norm = nn.Linear(4, 4), nn.LayerNorm(4)

    def forward(self, x):
        return self.norm(self.fc(x)).tanh()


def test_an_op_after_a_layer_is_outside_its_frame(cpp_compiler):
    with torch._inductor.config.patch(compile_threads=1), fxdraw.record() as run:
        torch.compile(Normed())(torch.ones(2, 4)).sum().backward()
    for name, graph in run.graphs.items():
        assert {node.module for node in graph.nodes if "tanh" in node.name} == {""}, name
    backward = run.graphs["forward_0.backward"].nodes
    of_tanh = [node for node in backward if any("tanh" in each for each in node.operands)]
    assert {node.module for node in of_tanh} == {""}
    assert {node.module for node in backward} == {"", "fc", "norm"}


FAILING = """\
import traceback, torch

def refuse(graph, inputs):
    raise RuntimeError("no lowering")

def sound(x):
    return x * 3

def misshapen(x):
    return x @ torch.ones(7, 7)

def printing(x):
    print(end="")

def refused(x):
    return x.exp()

for function in sound, misshapen, refused, printing:
    backend = refuse if function is refused else "eager"
    try:
        torch.compile(function, backend=backend, fullgraph=True)(torch.ones(4, 4))
    except Exception:
        traceback.print_exc()
"""


def test_each_failure_is_of_its_own_function(tmp_path):
    variables = {"TORCH_TRACE": str(tmp_path / "trace"), "TORCH_LOGS": compiled_step.LOGS}
    command = "-m", "fxdraw", "record", "-o", "run.json"
    log = compiled_step.run(tmp_path, *command, script=FAILING, **variables)
    runs = [fxdraw.load(tmp_path / "run.json"), fxdraw.loads(log)]
    runs += [fxdraw.load(tmp_path / "trace")] * (torch.__version__ >= "2.8")
    for run in runs:
        misshapen, refused, printing = run.failures
        assert (misshapen.reason.split(":")[0], misshapen.source.line) == ("misshapen", 10)
        assert refused.reason.startswith("refused_0: BackendCompilerFailed")
        assert ("fullgraph" in printing.kind, printing.source.line) == (True, 13)
        assert not re.search("fell back|record.py|called from misshapen", str(run))


def test_the_ops_of_a_split_model_lie_in_their_partitions():
    model = nn.Sequential(Normed(), Normed())
    traced = torch.fx.symbolic_trace(model)
    places = {node: int(at > 4) for at, node in enumerate(traced.graph.nodes)}
    run = recorded(split_module(traced, model, places.__getitem__), torch.ones(4))
    (graph,) = run.graphs.values()
    assert [node.module for node in graph.nodes if node.target == "tanh"] == [
        "submod_0",
        "submod_1",
    ]
