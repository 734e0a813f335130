"""What a recording says of torch.compile, against torch's own logs and hooks."""

import contextlib
import logging
import os
import re

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import fxdraw
from fxdraw.capture.compile.hooks import HOOKS
from fxdraw.cli import main
from tests.support import compiled_step, models
from tests.support.pictures import all_text, texts

X = torch.ones(3, 4)


def annotation(drawing, name):
    return next(each.values for each in drawing._program.annotations if each.name == name)


def test_a_trace_and_a_debug_folder_agree_with_the_live_recording(tmp_path, cpp_compiler):
    variables = {"TORCH_TRACE": str(tmp_path / "trace"), "TORCH_COMPILE_DEBUG": "1"}
    said = compiled_step.run(tmp_path, "-m", "fxdraw", "record", "-o", "run.json", **variables)
    assert "8 graphs, 0 failures, 2 graph breaks" in said
    live, trace = fxdraw.load(tmp_path / "run.json"), fxdraw.load(tmp_path / "trace")
    assert list(trace.graphs) == list(live.graphs)
    assert not (changes := fxdraw.diff(live, trace)), str(changes)
    assert [(b.reason, b.source) for b in trace.breaks] == [
        (b.reason, b.source) for b in live.breaks
    ]
    assert trace.recompilations == live.recompilations
    debug = fxdraw.load(tmp_path / "torch_compile_debug")
    assert list(debug.graphs) == [name for name in live.graphs if "." in name]
    for name, other in [*trace.drawings.items(), *debug.drawings.items()]:
        if "." in name:
            assert annotation(other, "kernel") == annotation(live.drawings[name], "kernel"), name
            assert annotation(other, "saved") == annotation(live.drawings[name], "saved")
    assert (
        "extern_kernels.addmm" in annotation(live.drawings["forward_0.forward"], "kernel").values()
    )
    for file in (tmp_path / "torch_compile_debug").glob("*/*/*_backward_*/fx_graph_*.py"):
        assert "tangents_1" in all_text(fxdraw.load(file).render())


@torch.compiler.disable
def disabled(x):
    return x + 1


def with_a_break(x):
    x = x.cos()
    print(end="")
    return x + 1


def a_branch(x):
    return x.sin() if x.sum() > 0 else x


def a_number(x):
    return torch.ones(int(x.sum().item()) % 3 + 1).tolist()


def a_print(x):
    x = x.sin()
    print(end="")
    return x.cos()


def on_request(x):
    x = x.sin()
    torch._dynamo.graph_break()
    return x.cos()


def a_disabled_function(x):
    return disabled(x.sin()).cos()


def in_a_callee(x):
    return with_a_break(x.sin()).exp()


def before_the_first_op(x):
    print(end="")
    return x.cos()


def in_a_for_loop(x):
    for _ in range(2):
        x = x.sin()
        print(end="")
    return x


def in_a_while_loop(x):
    while x.sum() > 1:
        x = x / 8
    return x


def in_a_try(x):
    try:
        x = x.sin()
        print(end="")
    except ValueError:
        x = x.cos()
    return x + 1


def in_a_with(x):
    with torch.no_grad():
        x = x.sin()
        print(end="")
    return x + 1


def an_unknown_builtin(x):
    return x.sin() + len(os.urandom(2))


SKIPPED = in_a_for_loop, in_a_try
BREAKING = (a_branch, a_number, a_print, on_request, a_disabled_function, in_a_callee, *SKIPPED)
BREAKING += (before_the_first_op, in_a_while_loop, in_a_with, an_unknown_builtin)


@contextlib.contextmanager
def lines_in_the_log_of_breaks():
    lines, handler = set(), logging.Handler()
    place = re.compile(rf"{re.escape(__file__)}(?::|\", line )(\d+)")

    def emit(record):
        text = record.getMessage()
        lines.add(int((place.findall(text.partition("\n")[0]) or place.findall(text))[-1]))

    handler.emit = emit
    logger = torch._logging.getArtifactLogger("torch._dynamo.symbolic_convert", "graph_breaks")
    torch._logging.set_logs(graph_breaks=True)
    logger.addHandler(handler)
    try:
        yield lines
    finally:
        logger.removeHandler(handler)
        torch._logging.set_logs()


@pytest.mark.parametrize("function", BREAKING, ids=lambda function: function.__name__)
def test_breaks_agree_with_the_log_of_torch(function):
    if function is in_a_try and torch.__version__ < "2.7":
        pytest.skip("it logs no line for this break")
    with lines_in_the_log_of_breaks() as logged:
        torch.compile(function, backend="eager")(X)
    torch.compiler.reset()
    with fxdraw.record() as run:
        torch.compile(function, backend="eager")(X)
    assert {each.source.line for each in run.breaks} == logged != set()
    assert {each.skipped for each in run.breaks} == {
        function.__name__ if function in SKIPPED else ""
    }
    picture = all_text(run.render())
    assert all(each.source.position in picture for each in run.breaks)
    assert ("fell back to Python" in picture) == (function in SKIPPED)


def test_a_break_under_fullgraph():
    with pytest.raises(torch._dynamo.exc.Unsupported), fxdraw.record() as run:
        torch.compile(a_print, backend="eager", fullgraph=True)(X)
    assert [each.source.code for each in run.breaks] == ['print(end="")']
    assert "fullgraph=True refuses" in all_text(run.render())


def test_backward_within_the_compiled_function():
    model = nn.Linear(4, 1)

    def step(x):
        model(x).square().mean().backward()
        return model.weight.grad.sum()

    with fxdraw.record() as run:
        torch.compile(step, backend="aot_eager")(X)
    assert {each.source.file for each in run.breaks} == {__file__}
    assert {name.partition("_")[0] for name in run.graphs} == {"step"}
    assert "step_0.backward" in run.graphs


@pytest.mark.parametrize(("count", "hits"), [(2, False), (12, True)])
def test_the_limit_is_named_only_when_it_was_hit(count, hits):
    with fxdraw.record() as run:
        compiled = torch.compile(lambda x: x + 1, backend="eager", dynamic=False)
        for size in range(count):
            compiled(torch.ones(size))
    assert any("hit the limit" in note for note in run.notes) == hits
    assert (len(run.graphs), run.breaks) == (min(count, 8), [])


def test_recordings_that_overlap():
    def state():
        level = getattr(torch._inductor.config.trace, "provenance_tracking_level", None)
        return [getattr(*place) for place in HOOKS.values()], level

    original, first, second = state(), fxdraw.record(), fxdraw.record()
    first.__enter__()
    second.__enter__()
    torch.compile(a_branch, backend="eager")(X)
    first.__exit__()
    torch.compile(lambda x: x.exp(), backend="eager")(X)
    second.__exit__()
    assert state() == original
    assert list(second.graphs) == [*first.graphs, "lambda_0"] != ["lambda_0"]


class Checkpointed(nn.Module):
    def __init__(self, is_on):
        super().__init__()
        self.layers, self.is_on = nn.ModuleList([models.Block(), models.Block()]), is_on

    def forward(self, x):
        for layer in self.layers:
            x = checkpoint(layer, x, use_reentrant=False) if self.is_on else layer(x)
        return x.tanh().sum()


def saved_sizes(model, x):
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda t: sizes.append(t.nbytes) or t, lambda t: t
    ):
        model(x)
    return sizes


def test_saved_bytes_agree_with_the_hooks_of_autograd():
    totals = []
    for is_on in False, True:
        torch.compiler.reset()
        compiled = torch.compile(Checkpointed(is_on), backend="aot_eager")
        with fxdraw.record() as run:
            compiled(torch.ones(64, 4)).backward()
        sizes = saved_sizes(compiled, torch.ones(64, 4))
        forward, backward = (run.drawings[f"forward_0.{s}"] for s in ("forward", "backward"))
        assert sorted(annotation(forward, "saved").values()) == sorted(sizes)
        assert f"{len(sizes)} tensors, {sum(sizes) / 1000:.3g} kB in all" in " ".join(
            all_text(forward.view(color="saved").render()).split()
        )
        assert ("addmm" in annotation(backward, "recomputed")) == is_on
        totals.append(sum(sizes))
    assert totals[1] < totals[0]


def test_backward_ops_have_their_modules_and_gradients_their_names():
    with fxdraw.record() as run:
        torch.compile(Checkpointed(is_on=False), backend="aot_eager")(X).backward()
    svg = run.drawings["forward_0.backward"].view(depth=None, fold=False).render()
    assert "cluster_layers.1.down" in texts(svg, "cluster")
    assert "layers.1.down.weight.grad" in all_text(svg)
    assert "primals" not in all_text(svg) + all_text(run.drawings["forward_0.forward"].render())


def test_the_memory_of_a_recorded_graph_is_what_its_run_has():
    graphs = []

    def keep(gm, inputs):
        graphs.append(gm)
        return gm

    def function(x):
        low, high = x.repeat(4, 1).t().chunk(2)
        return low.sin().add_(high).max(0)[0].exp(), x.view(-1)

    with fxdraw.record() as run:
        torch.compile(function, backend=keep)(X)
    measured = fxdraw.profile(graphs[0], X).values["memory"]
    worked_out = annotation(run.drawings["function_0"], "memory")
    assert {key: worked_out[key] for key in measured} == measured


def test_the_buckets_of_ddp(tmp_path):
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        model = nn.parallel.DistributedDataParallel(
            models.Stack([nn.Linear(600, 600) for _ in range(3)]), bucket_cap_mb=1
        )
        with fxdraw.record() as run:
            torch.compile(model, backend="aot_eager")(torch.ones(2, 600)).sum().backward()
    finally:
        torch.distributed.destroy_process_group()
    assert [name for name in run.graphs if name.endswith(".backward")] == [
        f"forward_0.bucket_{number}.backward" for number in range(3)
    ]
    assert "layers.2.weight.grad" in all_text(
        run.drawings["forward_0.bucket_2.backward"].view(depth=None).render()
    )


def test_the_command_saves_although_the_script_fails(in_tmp, capsys):
    (in_tmp / "train_that_fails.py").write_text(
        "import sys, torch\n"
        "if __name__ == '__main__':\n"
        "    torch.compile(lambda x: x + 1, backend='eager')(torch.ones(2))\n"
        "    print(sys.argv[1:])\n"
        "    sys.exit(7) if '-o' in sys.argv else 1 / 0\n"
    )
    assert main(["record", "-o", "a.json", "train_that_fails.py", "-o", "own", "--help"]) == 7
    assert main(["record", "-o", "b.json", "-m", "train_that_fails"]) == 1
    said = capsys.readouterr()
    assert (said.out, "ZeroDivisionError" in said.err) == ("['-o', 'own', '--help']\n[]\n", True)
    assert [list(fxdraw.load(name).graphs) for name in ("a.json", "b.json")] == [["lambda_0"]] * 2
    assert (
        main(["record", "missing.py"])
        == main(["record", "-o", "a.nope", "train_that_fails.py"])
        == 2
    )


def test_saved_views_of_inputs_and_saved_items_of_a_tuple():
    def function(x, w):
        return nn.functional.layer_norm(x @ w, (4,))

    with fxdraw.record() as run:
        inputs = (torch.ones(rows, 4, requires_grad=True) for rows in (3, 4))
        torch.compile(function, backend="aot_eager")(*inputs)
    svg = run.drawings["function_0.forward"].view(color="saved").render()
    assert "they hold 72 B." in " ".join(all_text(svg).split())  # the product, a mean and a scale
    assert texts(svg)["native_layer_norm"][-1] == "saved: 24 B in all"
