"""No traced value stays behind, whatever holds the model's state."""

import collections
import dataclasses
import functools
import gc
import queue
import sys
import threading
import types
import weakref

import pytest
import torch
from torch import nn

import fxdraw
from fxdraw.capture.isolation.sandbox import isolated
from tests.support.looking import every_look, look_at, module
from tests.support.pictures import all_text

X = torch.ones(2, 4)
Pair = collections.namedtuple("Pair", "name log")


class Table(dict):
    pass


class History(list):
    pass


class Attributes(dict):
    def __init__(self):
        self.__dict__ = self


@dataclasses.dataclass(slots=True, frozen=True)
class Slots:
    log: list


class Empty:
    pass


class Recorder:
    def __init__(self):
        self.log, self.lock = [], threading.Lock()

    def __call__(self, layer, args, output):
        with self.lock:
            self.log.append(output)

    def record(self, layer, args, output):
        self(layer, args, output)

    def __deepcopy__(self, _):
        raise TypeError


class Closes(Recorder):
    def __del__(self):
        self.log.clear()


def nested(depth):
    holder = types.SimpleNamespace(inner=None)
    for _ in range(depth):
        holder = types.SimpleNamespace(inner=holder)
    return holder


def innermost(holder):
    while holder.inner is not None and isinstance(holder.inner, types.SimpleNamespace):
        holder = holder.inner
    return holder


#: How to make a holder, to store a value in it, and to list what it holds.
HOLDERS = {
    "dict subclass": (Table, lambda h, v: h.update(a=v), list),
    "list subclass": (History, lambda h, v: h.append(v), list),
    "attribute dict": (Attributes, lambda h, v: setattr(h, "a", v), list),
    "defaultdict": (lambda: collections.defaultdict(list), lambda h, v: h[1].append(v), list),
    "UserDict": (collections.UserDict, lambda h, v: h.update(a=v), list),
    "deque": (lambda: collections.deque(maxlen=2), lambda h, v: h.append(v), list),
    "named tuple": (lambda: Pair("a", []), lambda h, v: h.log.append(v), lambda h: h.log),
    "slots": (lambda: Slots([]), lambda h, v: h.log.append(v), lambda h: h.log),
    "empty object": (Empty, lambda h, v: setattr(h, "a", v), lambda h: list(vars(h))),
    "finalizer": (Closes, lambda h, v: h.log.append(v), lambda h: h.log),
    "builtin method": (lambda: [].append, lambda h, v: h(v), lambda h: h.__self__),
    "queue": (queue.Queue, lambda h, v: h.put(v), lambda h: list(h.queue)),
    "thread local": (threading.local, lambda h, v: setattr(h, "a", v), lambda h: list(vars(h))),
    "iterator": (lambda: iter(range(99)), lambda h, v: next(h), next),
    "long chain": (
        lambda: nested(30),
        lambda h, v: setattr(innermost(h), "a", v),
        lambda h: list(vars(innermost(h)))[1:],
    ),
}


@every_look
@pytest.mark.parametrize("place", ["attribute", "argument"])
def test_whatever_holds_state(look, place):
    def forward(self, x, holders=None):
        y = self.dense(x)
        for name, holder in (holders or self.holders).items():
            HOLDERS[name][1](holder, y)
        return y

    holders = {name: make() for name, (make, _, _) in HOLDERS.items()}
    model = module(forward, dense=nn.Linear(4, 4))
    if place == "attribute":
        model.holders = holders
        look_at(look, model, X)
    else:
        look_at(look, model, X, holders)
    assert [name for name, holder in holders.items() if HOLDERS[name][2](holder)] == []


RECORDED, CALLS = [], 0


def record_in_globals(layer, args, output):
    global CALLS
    CALLS += 1
    RECORDED.append("called")


@every_look
def test_hooks_record_nothing(look):
    closed_over, bound, default, names, count = [], [], [], [], 0
    recorders = Recorder(), Recorder()
    model = module(lambda self, x: self.dense(x), dense=nn.Linear(4, 4))
    name_of = {model.dense: "dense"}

    def counting(*_):
        nonlocal count
        count += 1

    hooks = [
        lambda layer, args, output: closed_over.append(output),
        lambda layer, args, output, log=default: log.append(output),
        lambda layer, *_: names.append(name_of[layer]),
        functools.partial(lambda log, layer, args, output: log.append(output), bound),
        torch.no_grad()(recorders[0].record),
        recorders[1],
        record_in_globals,
        counting,
        lambda *_: handles[-1].remove(),
    ]
    handles = [model.dense.register_forward_hook(hook) for hook in hooks]
    look_at(look, model, X)
    logs = closed_over, bound, default, names, recorders[0].log, recorders[1].log, RECORDED
    assert (any(logs), count, CALLS) == (False, 0, 0)
    assert len(model.dense._forward_hooks) == len(hooks)


FEATURES = {}


@every_look
def test_forward_reads_what_a_hook_stored(look):
    local = {}

    def store(layer, args, output):
        FEATURES["inner"], local["inner"] = output.sin(), output.cos()

    def forward(self, x):
        self.body(x)
        return FEATURES["inner"] + local["inner"]

    model = module(forward, body=module(lambda self, x: self.fc(x), fc=nn.Linear(4, 4)))
    model.body.register_forward_hook(store)
    for given in model, lambda x: (model.body(x), FEATURES["inner"] + local["inner"]):
        drawing = look_at(look, given, X)
        assert (FEATURES, local) == ({}, {})
        if drawing:
            assert "sin" in all_text(drawing.view(depth=None).render())


@functools.lru_cache
def cached_mask(size):
    return torch.ones(size).cumsum(0)


LAST = None


class SharesState(nn.Module):
    table, rows = None, 0
    history = collections.deque(maxlen=9)  # noqa: RUF012

    def forward(self, x):
        global LAST
        if SharesState.rows < 4:
            SharesState.table, SharesState.rows = torch.arange(4) * 2, 4
        LAST = x * self.table * cached_mask(4)
        self.history.append({"last": LAST})
        return LAST


@every_look
def test_state_in_classes_globals_and_caches(look):
    look_at(look, SharesState(), X)
    assert (SharesState.table, SharesState.rows, list(SharesState.history)) == (None, 0, [])
    assert (LAST, cached_mask.cache_info().currsize) == (None, 0)


@every_look
@pytest.mark.parametrize("link", [weakref.ref, lambda parent: weakref.proxy(parent).itself])
def test_a_weak_link_to_the_parent(look, link):
    class Parent(nn.Module):
        def itself(self):
            return self

        def forward(self, x):
            return self.child(x)

    def forward(self, x):
        self.parent().last = self.proxy.other = x.sin()
        return x.cos()

    model = Parent()
    model.child = module(forward, parent=link(model))
    vars(model.child)["proxy"] = weakref.proxy(model)
    look_at(look, model, X)
    assert not {"last", "other"} & set(vars(model))


@every_look
def test_modules_within_other_objects(look):
    pipeline = types.SimpleNamespace(norm=nn.BatchNorm1d(4), last=None)

    def run(x):
        pipeline.last = pipeline.norm(x)
        return pipeline.last

    look_at(look, run, X)
    assert (pipeline.last, pipeline.norm.num_batches_tracked) == (None, 0)


MISSING = Empty()


def scale(x):
    return x * 2


def test_what_code_compares_by_identity_is_not_copied():
    kept = MISSING, scale, nn.functional.max_pool2d, torch.float32, X.shape, torch.default_generator
    with isolated() as sandbox:
        assert all(a is b for a, b in zip(sandbox.copy(list(kept)), kept))


def test_a_chain_longer_than_the_recursion_limit():
    holder = nested(5000)
    with isolated() as sandbox:
        assert innermost(sandbox.copy(holder)) is not innermost(holder)


@every_look
def test_nothing_keeps_the_users_weights_alive(look):
    model = nn.Sequential(nn.Linear(128, 128))
    storage = torch.multiprocessing.reductions.StorageWeakRef(model[0].weight.untyped_storage())
    drawing = look_at(look, model, torch.ones(2, 128))
    del model
    gc.collect()
    assert (storage.expired(), isinstance(drawing, fxdraw.Drawing)) == (True, True)


@dataclasses.dataclass(eq=False)
class Mode:
    name: str
    uses: int = 0


FAST, SLOW = Mode("fast"), Mode("slow")
SCALES = {SLOW: 3}


@every_look
def test_settings_and_modules_are_known_by_identity(look):
    def forward(self, x):
        self.mode.uses += 1
        x = self.dense(x) * SCALES[self.other]
        return x.sin() if self.mode is FAST else x.cos()

    model = module(forward, mode=FAST, other=SLOW, dense=nn.Linear(4, 4))
    shifts = {id(model.dense): 1}
    model.dense.register_forward_hook(lambda layer, _, y: y + shifts[id(layer)])
    words = all_text(look_at(look, model, X).view(depth=None).render()).split()
    # torch 2.6's Dynamo leaves this forward to Python, and the caption must say so.
    is_left_to_python = look == "dynamo" and "plain Python," in " ".join(words)
    assert ("sin" in words or is_left_to_python, FAST.uses) == (True, 0)


@every_look
def test_a_hook_that_records_in_another_file(look, monkeypatch):
    package, state = types.ModuleType("package"), types.ModuleType("package.state")
    package.state, state.dotted, state.imported = state, {"last": 1}, {"last": 2}
    monkeypatch.setitem(sys.modules, "package", package)
    log = []

    def importing(layer, args, output):
        from package import state

        state.imported["last"] = output
        log.append(1)

    model = nn.Linear(4, 4)
    model.register_forward_hook(lambda _, args, y: package.state.dotted.update(last=y))
    model.register_forward_hook(importing)
    look_at(look, model, X)
    assert (state.dotted, state.imported) == ({"last": 1}, {"last": 2})


@every_look
def test_hooks_on_all_modules(look):
    seen, model = [], nn.Sequential(nn.Linear(4, 4))
    with nn.modules.module.register_module_forward_hook(lambda *_: seen.append(1)):
        assert look_at(look, model, X)
        assert seen == []
        model(X)
    assert seen == [1, 1]


def test_a_replay_buffer_is_neither_copied_nor_changed():
    def forward(self, x):
        self.replay.append((x, 1))
        return x + self.replay[0][0].add_(1)

    model = module(forward, replay=[(torch.zeros(4), 0) for _ in range(2000)])
    with isolated() as sandbox:
        assert sandbox.copy(model).replay[5] is model.replay[5]
    fxdraw.profile(model, X)
    assert (len(model.replay), model.replay[0][0].sum()) == (2000, 0)
