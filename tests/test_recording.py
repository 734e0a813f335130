import pytest
import torch
from torch import fx
from torch._dynamo.utils import counters
from torch.fx.passes.graph_transform_observer import GraphTransformObserver

import fxdraw
from fxdraw.capture.compile.hooks import HOOKS
from tests.support import models
from tests.support.pictures import all_text


def twice_broken(x):
    x = x.sin() * 1
    torch._dynamo.graph_break()
    x = x.cos()
    if x.sum() > 0:
        return x.exp()
    return x


def hooks():
    return {hook: getattr(owner, name, None) for hook, (owner, name) in HOOKS.items()}


@pytest.mark.parametrize("backend", ["eager", "inductor"])
def test_two_breaks_give_three_graphs(backend, cpp_compiler, tmp_path):
    x, original = torch.ones(3, requires_grad=True), hooks()
    settings = {"force_disable_caches": True, "compile_threads": 1}
    with torch._inductor.config.patch(settings), fxdraw.record() as run:
        result = torch.compile(twice_broken, backend=backend)(x)
        result.sum().backward()
    assert hooks() == original
    torch.testing.assert_close(result, twice_broken(x))
    names = [f"twice_broken_{index}" for index in range(3)]
    stages = {f"{name}.{stage}" for name in names for stage in ("forward", "backward")}
    assert [name for name in run.graphs if "." not in name] == names
    assert set(run.graphs) - set(names) == (stages if backend == "inductor" else set())
    lines = ["torch._dynamo.graph_break()", "if x.sum() > 0:"]
    assert [each.source.code for each in run.breaks] == lines
    assert all(line in all_text(run.render()) for line in lines)
    assert {file.stem for file in run.save(tmp_path).iterdir()} >= set(run.graphs)


def test_weights_and_recompilations():
    compiled = torch.compile(models.Block(), backend="aot_eager")
    with fxdraw.record() as run:
        compiled(torch.ones(2, 4))
        compiled(torch.ones(3, 4))
    assert list(run.graphs)[:4] == [
        "forward_0",
        "forward_0.forward",
        "forward_1",
        "forward_1.forward",
    ]
    ((function, reason),) = run.recompilations
    assert (function, "size mismatch" in reason) == ("forward", True)
    assert {"weight 4×4", "recompiled"} <= set(all_text(run.render()).splitlines())
    with fxdraw.record() as again:
        compiled(torch.ones(3, 4))
    assert "a cache hides them if they ran here: forward" in again.notes[0]


def test_a_warm_cache_hides_nothing_and_stays_as_it_was(cpp_compiler):
    def run_once():
        torch.compiler.reset()
        counters.clear()
        torch.compile(lambda x: x.tanh() + 417)(torch.ones(3, requires_grad=True)).sum().backward()

    with torch._inductor.config.patch(compile_threads=1):
        run_once()
        with fxdraw.record() as run:
            run_once()
        run_once()
    assert [name.partition(".")[2] for name in run.graphs] == ["", "forward", "backward"]
    assert len(run.kernels) == 2
    assert counters["inductor"]["fxgraph_cache_hit"] == 2


def test_steps_and_observed_passes():
    gm = fx.symbolic_trace(lambda x: [x.exp(), x.sin()][1])
    with fxdraw.record() as run:
        run.step("traced", gm)
        run.step("nothing", gm)
        with GraphTransformObserver(gm, "idle"):
            pass
        with GraphTransformObserver(gm, "dce"):
            gm.graph.eliminate_dead_code()
        run.step("cleaned", gm)
    assert {name: diff.removed for name, diff in run.steps.items()} == {
        "dce": ["exp"],
        "cleaned": ["exp"],
    }


def test_hooks_go_after_an_exception_and_failures_only_warn():
    original = hooks()
    with pytest.raises(ZeroDivisionError), fxdraw.record() as run:
        with pytest.warns(fxdraw.FxDrawWarning, match="not a graph"):
            run.step("oops", 3)
        raise ZeroDivisionError
    assert hooks() == original
    assert "Nothing was recorded" in all_text(run.render())


def test_files_carry_the_rank(tmp_path):
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        with fxdraw.record() as run:
            run.step("start", fx.symbolic_trace(models.Block()))
        assert [file.name for file in run.save(tmp_path / "out").iterdir()] == ["start_rank0.svg"]
    finally:
        torch.distributed.destroy_process_group()


def test_the_backend(in_tmp):
    x = torch.ones(3)
    torch.testing.assert_close(torch.compile(twice_broken, backend="fxdraw")(x), twice_broken(x))
    assert len(list(in_tmp.glob("fxdraw_graphs/twice_broken*.svg"))) == 3
    (in_tmp / "file").touch()
    with pytest.warns(fxdraw.FxDrawWarning, match="not drawn"):
        assert (
            torch.compile(lambda x: x + 1, backend="fxdraw", options={"folder": "file"})(x).sum()
            == 6
        )
