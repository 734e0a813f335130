"""Logs and traces of several versions of torch, also when damaged."""

import contextlib
import gzip
import itertools
import os
import pickle
import random

import pytest
from tabulate import tabulate

import fxdraw
from tests.support import compiled_step, samples
from tests.support.pictures import all_text, texts

SAMPLES = sorted(compiled_step.FOLDER.iterdir())
GRAPHS = [f"forward_{n}{stage}" for n in "01" for stage in ("", ".forward", ".backward")]
GRAPHS += ["shifted_0", "shifted_1"]
COLUMNS = ["opcode", "name", "target", "args", "kwargs"]


def text_of(name):
    return gzip.decompress((compiled_step.FOLDER / f"{name}.gz").read_bytes()).decode()


@pytest.mark.parametrize("file", SAMPLES, ids=lambda file: file.name)
def test_a_sample(file):
    run = fxdraw.load(file)
    assert (type(run), list(run.graphs)) == (fxdraw.Recording, GRAPHS)
    assert [(b.source.line, b.source.code) for b in run.breaks] == [
        (15, "if y.sum() > 1000:"),
        (25, 'print(end="")'),
    ]
    ((function, reason),) = run.recompilations
    assert (function, reason.endswith("expected 2, actual 3")) == ("shifted", True)

    backward = run.drawings["forward_0.backward"].view(depth=None)
    assert {"fc.weight.grad", "out.bias.grad"} <= set(all_text(backward.render()).splitlines())
    assert "primals" not in all_text(backward.render())
    assert texts(backward.view(color="recomputed").render())["addmm"][-1] == "recomputed: yes"
    kernels = texts(run.drawings["forward_0.forward"].view(color="kernel", depth=None).render())
    assert (kernels["addmm"][-1], kernels["sin"][-1]) == (
        "kernel: extern_kernels.addmm",
        "kernel: cpp_fused_mul_relu_sin_0",
    )
    assert b'extern \\"C\\"' in run.render("html")


def test_a_log_and_a_trace_of_one_run_are_equal_and_an_edit_is_not():
    log, trace = text_of("torch-2.14.log"), text_of("torch-2.14.trace")
    assert not fxdraw.diff(fxdraw.loads(log), fxdraw.loads(trace))
    edited = fxdraw.loads(log.replace("aten.cos.default", "aten.tan.default"))
    assert fxdraw.diff(fxdraw.loads(trace), edited).added == ["forward_0.backward/cos"]


@pytest.mark.parametrize("name", ["torch-2.14.log", "torch-2.6.trace"])
def test_ranks_whose_lines_alternate(name):
    rows = text_of(name).splitlines()
    noise = itertools.cycle(["", "Epoch 1: 50%|█████", "NCCL INFO Bootstrap"])
    mixed = "\n".join(f"[rank0]:{row}\n[rank1]:{row}\n{next(noise)}" for row in rows)
    run, alone = fxdraw.loads(mixed), fxdraw.loads(text_of(name))
    assert len(run.graphs) == 2 * len(GRAPHS)
    assert not fxdraw.diff(
        run.drawings["forward_0_rank1.backward"], alone.drawings["forward_0.backward"]
    )
    assert (len(run.breaks), "The overview is of rank0" in run.notes[0]) == (2, True)


@pytest.mark.filterwarnings("ignore::fxdraw.FxDrawWarning")
def test_a_packed_log_that_is_cut_off():
    text = text_of("torch-2.14.log")
    packed = gzip.compress(text.encode(), compresslevel=0)
    run = fxdraw.loads(packed[: packed.index(b"aten.sin.default")])
    assert list(run.graphs) == GRAPHS[:2]
    assert "cut off after line" in all_text(run.drawings[GRAPHS[1]].render())


def test_a_saved_recording_holds_everything(tmp_path):
    run = fxdraw.load(SAMPLES[0]).annotate("cost", {"relu": 3}).view(theme="dark")
    for again in fxdraw.load(run.save(tmp_path / "run.json")), pickle.loads(pickle.dumps(run)):
        assert (again.breaks, again.recompilations) == (run.breaks, run.recompilations)
        assert again.render("html") == run.render("html")
        assert "cost: 3" in all_text(again.view(color="cost").render())
    assert run.render("htm") == run.render("html")
    assert "kernel: extern_kernels.mm" in all_text(run.view(color="kernel", depth=None).render())
    assert run.drawings["forward_0"].graphs["forward_0_wrap_body_0"].nodes


def damaged(text, rng):
    rows = text.splitlines()
    scraps = [*"()[]{}'\":;=,.%#\\\t\x00é*", "self", "None", "return", " = ", "9" * 30, "\n", "x"]
    for _ in range(rng.randint(1, 12)):
        at, other = rng.randrange(len(rows)), rng.choice(rows)
        row, cut = rows[at], rng.randrange(len(rows[at]) + 1)
        rows[at] = rng.choice(
            [
                "",
                other,
                f"{row}\n{row}",
                row[:cut],
                row[:cut] + other[cut:],
                row[:cut] + rng.choice(scraps) + row[cut:],
                row[:cut] + row[cut + rng.randint(1, 9) :],
                row[:cut] + rng.choice(scraps) * 300 + row[cut:],
            ]
        )
    return "\n".join(rows)


@pytest.mark.filterwarnings("ignore::fxdraw.FxDrawWarning")
def test_damage_gives_a_drawing_or_an_input_error():
    program = samples.export()
    logs = [text_of(file.name.removesuffix(".gz")) for file in SAMPLES]
    # Without most of the kernels' source, so that more of the damage falls on graphs.
    logs = [
        "\n".join(r for r in log.splitlines() if "tmp" not in r and "{" not in r[-3:])
        for log in logs
    ]
    table = tabulate(
        [[n.op, n.name, n.target, n.args, n.kwargs] for n in program.graph.nodes], COLUMNS
    )
    sources = [str(program), str(program.graph), program.module().code, table] * 3 + logs
    drawn = 0
    for seed in range(int(os.environ.get("FXDRAW_SEEDS", "150"))):
        rng = random.Random(seed)
        with contextlib.suppress(fxdraw.InputError):
            read = fxdraw.loads(damaged(rng.choice(sources), rng))
            drawn += all(
                each.to_pydot() for each in (read, *getattr(read, "drawings", {}).values())
            )
            fxdraw.loads(read.render("json")).render("txt")
    assert drawn > 100


def test_what_a_log_repeats_and_a_trace_says_only_in_its_metrics():
    start = "V0102 03:04:05.{:06} 7 torch/_dynamo/x.py:1] [0/{}] ".format
    messages = [
        "Graph break in user code at a.py:3\nReason: print\nUser code traceback:\n"
        '  File "a.py", line 3, in f\n    print(x)',
        "Graph break (details suppressed) in user code at a.py:3\nReason: print",
        "Graph break: from user code at:",
        "Recompiling function f in a.py:1\n  triggered by:\n  guard 0 failures:\n  - 0/0: n == 1",
    ]
    rows = [start(at, at) + row for at, each in enumerate(messages) for row in each.splitlines()]
    run = fxdraw.loads("\n".join(rows))
    assert ([each.source.code for each in run.breaks], run.recompilations) == (
        ["print(x)"],
        [("f", "n == 1")],
    )

    metrics = '{"compilation_metrics": {"fail_reason": "Dynamo recompile limit exceeded"}, '
    metrics += '"frame_id": 2, "frame_compile_id": 8}'
    process = text_of("torch-2.14.trace").split()[2]
    run = fxdraw.loads(f"{text_of('torch-2.14.trace')}V0102 03:04:05.6 {process} x.py:1] {metrics}")
    assert run.notes == [
        "shifted hit the limit on recompilations, and runs in Python from then on."
    ]
