"""The process is as it was, and its other threads notice nothing."""

import logging
import os
import queue
import random
import threading
import types
import warnings

import numpy as np
import pytest
import torch
from torch import nn

import fxdraw
from tests.support.looking import LOOKS, every_look, look_at, module

X = torch.ones(2, 4)


def process_state():
    backends = torch.backends
    return {
        "grad": torch.is_grad_enabled(),
        "dtype": torch.get_default_dtype(),
        "device": (torch.get_default_device(), torch.ones(1).device),
        "autocast": (torch.is_autocast_enabled("cpu"), torch.get_autocast_dtype("cpu")),
        "nesting": (torch.autocast_increment_nesting(), torch.autocast_decrement_nesting()),
        "cudnn": (backends.cudnn.benchmark, backends.cudnn.enabled, backends.cudnn.allow_tf32),
        "matmul": (torch.get_float32_matmul_precision(), backends.cuda.matmul.allow_tf32),
        "precision": getattr(backends.mkldnn, "matmul", None)
        and backends.mkldnn.matmul.fp32_precision,
        "kernels": (backends.mkldnn.enabled, backends.cuda.flash_sdp_enabled()),
        "fast path": backends.mha.get_fastpath_enabled(),
        "engine": backends.quantized.engine,
        "checks": (torch.are_deterministic_algorithms_enabled(), torch.is_anomaly_enabled()),
        "environment": dict(os.environ),
        "random": (torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[2]),
        "pending seeds": torch.cuda._lazy_seed_tracker.get_calls(),
        "modes": torch._C._len_torch_dispatch_stack(),
        "patches": (nn.Module.__call__, nn.Module.__getattr__, logging.Logger.handle),
    }


def change_everything():
    torch.manual_seed(5)
    random.random()
    np.random.rand()
    os.environ["CHANGED_BY_FORWARD"] = "1"
    torch.set_grad_enabled(False)
    torch.set_default_dtype(torch.float64)
    torch.autocast("cpu", dtype=torch.float16).__enter__()
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    torch.backends.mkldnn.enabled = False
    torch.set_float32_matmul_precision("medium")
    torch.backends.cuda.enable_flash_sdp(False)
    torch.backends.mha.set_fastpath_enabled(False)
    torch.backends.quantized.engine = "qnnpack"
    torch.use_deterministic_algorithms(True)
    torch.set_anomaly_enabled(True)
    torch.set_default_device("meta")


@every_look
@pytest.mark.parametrize("ending", [ValueError, KeyboardInterrupt])
def test_a_trace_that_gives_up_halfway(look, ending):
    def forward(self, x):
        change_everything()
        raise ending

    LOOKS[look](nn.Linear(4, 4), X)  # torch sets some variables when its parts are first used
    before = process_state()
    if (look, ending) == ("profile", ValueError):  # it draws the model's own error
        assert LOOKS[look](module(forward), X).failed == "raise"
    else:
        with pytest.raises(fxdraw.CaptureError if ending is ValueError else ending):
            LOOKS[look](module(forward), X)
    assert process_state() == before


@pytest.mark.parametrize("look", ["auto", "backward", "profile"])
def test_the_callers_own_modes_stay_on(look):
    model = nn.Sequential(nn.Linear(4, 4))
    LOOKS[look](model, X)
    with torch.no_grad(), torch.autocast("cpu"), torch.device("cpu"):
        before = process_state()
        assert look_at(look, model, X)
        assert process_state() == before


@pytest.mark.parametrize("name", ["cuda", "xpu", "mps"])
def test_the_generators_of_accelerators(name, monkeypatch):
    """No accelerator is needed: the functions of torch's module for it are replaced."""
    states = {0: torch.tensor([10]), 1: torch.tensor([20])}
    started = "is_available" if name == "mps" else "is_initialized"
    replaced = types.SimpleNamespace(**{started: lambda: True}, device_count=lambda: 2)
    replaced.get_rng_state = lambda index: states[index]
    replaced.set_rng_state = lambda state, index: states.update({index: state})

    def forward(self, x):
        replaced.set_rng_state(99, 0)
        replaced.set_rng_state(99, 1)
        return x

    fxdraw.draw(module(forward))
    states.update({0: 10, 1: 20})
    monkeypatch.setattr(torch, name, replaced)
    fxdraw.draw(module(forward))
    assert states == {0: 10, 1: 20}


@pytest.fixture
def in_another_thread():
    """Gives a function that has a waiting thread run an action, and returns its result or error.

    A thread that the model itself started would count as the model's own.
    """
    actions, results = queue.SimpleQueue(), queue.SimpleQueue()

    def serve():
        for action in iter(actions.get, None):
            try:
                results.put(action())
            except Exception as error:
                results.put(error)

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    yield lambda action: actions.put(action) or results.get()
    actions.put(None)
    thread.join()


@every_look
def test_models_in_other_threads_run_on(look, in_another_thread):
    other = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4))
    compiled = torch.compile(other, backend="eager")
    expected, results = compiled(X).tolist(), []

    def serve():
        other(X).sum().backward()
        return other(X).tolist(), compiled(X).tolist(), model.dense(X).shape

    @torch.compiler.disable
    def meanwhile():
        results.append(in_another_thread(serve))

    def forward(self, x):
        meanwhile()
        return self.dense(x)

    model = module(forward, dense=nn.Linear(4, 3))
    assert look_at(look, model, X)
    assert results
    assert all(result == (expected, expected, (2, 3)) for result in results), results


def test_other_threads_are_still_heard(capsys, caplog, in_another_thread):
    def speak(who):
        print(who)
        logging.getLogger("speaker").warning(who)
        warnings.warn(who, stacklevel=1)

    def forward(self, x):
        speak("the traced model")
        in_another_thread(lambda: speak("another thread"))
        return x

    with pytest.warns(UserWarning) as warned:
        fxdraw.draw(module(forward), X)
    assert capsys.readouterr().out == "another thread\n"
    assert caplog.messages == [str(each.message) for each in warned] == ["another thread"]


STATE, LOG = {"steps": 0}, []


def test_what_other_threads_store_meanwhile_is_kept(in_another_thread):
    def serve():
        STATE["steps"] += 1
        LOG.append(torch.ones(1))

    def forward(self, x):
        STATE["last"] = x
        LOG.append(x)
        in_another_thread(queued.get())
        return x

    queued = queue.SimpleQueue()
    queued.put(serve)
    fxdraw.draw(module(forward), X, capture="make_fx")
    assert (STATE, [item.tolist() for item in LOG]) == ({"steps": 1}, [[1]])


GENERATORS = {
    "torch": lambda: torch.rand(()).item(),
    "random": lambda: random.random(),
    "numpy": lambda: np.random.rand(),
}


@pytest.mark.parametrize("look", [fxdraw.draw, fxdraw.profile])
@pytest.mark.parametrize("generator", GENERATORS)
def test_other_threads_keep_their_work(generator, look, in_another_thread, monkeypatch):
    monkeypatch.setenv("SET_MEANWHILE", "0")
    drawn = queue.SimpleQueue()

    def meanwhile():
        os.environ["SET_MEANWHILE"] = "1"
        drawn.put(GENERATORS[generator]())

    def forward(self, x):
        in_another_thread(meanwhile)
        return self.dropout(nn.functional.scaled_dot_product_attention(*[x[None, None]] * 3))

    look(module(forward, dropout=nn.Dropout().eval()), X)
    numbers = [GENERATORS[generator](), *(drawn.get() for _ in range(drawn.qsize()))]
    assert (len(set(numbers)), os.environ["SET_MEANWHILE"]) == (len(numbers), "1")


@pytest.mark.usefixtures("in_another_thread")
@pytest.mark.parametrize(
    "draw", [*GENERATORS.values(), random.random, lambda: torch.manual_seed(1)]
)
def test_the_models_own_draws_are_undone_beside_other_threads(draw):
    torch.manual_seed(0)
    before = process_state()["random"]
    fxdraw.draw(lambda x: (draw(), x + 1), X)
    assert process_state()["random"] == before
