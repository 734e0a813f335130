"""A model may hand work to other threads. The same model in one thread is the oracle."""

import contextlib
import multiprocessing.pool
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn

import fxdraw
from tests.support.models import Block, module
from tests.support.pictures import edges

X = torch.rand(2, 4)


@contextlib.contextmanager
def in_one_thread():
    yield lambda function, items: list(map(function, items))


@contextlib.contextmanager
def in_a_new_pool():
    def mapped(function, items):
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(function, items))

    yield mapped


@contextlib.contextmanager
def in_a_lasting_pool():
    with ThreadPoolExecutor(2) as pool:
        pool.submit(int).result()
        yield lambda function, items: list(pool.map(function, items))
        assert pool.submit(torch._C._len_torch_dispatch_stack).result() == 0


@contextlib.contextmanager
def in_a_pool_of_multiprocessing():
    def mapped(function, items):
        with multiprocessing.pool.ThreadPool(2) as pool:
            return pool.map(function, items)

    yield mapped


@contextlib.contextmanager
def in_a_waiting_thread():
    tasks, results = queue.SimpleQueue(), queue.SimpleQueue()

    def serve():
        for task in iter(tasks.get, None):
            results.put(list(map(*task)))

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    yield lambda function, items: tasks.put((function, items)) or results.get(timeout=60)
    tasks.put(None)
    thread.join()


FOLLOWED = [in_a_new_pool, in_a_lasting_pool, in_a_pool_of_multiprocessing]


def towers(mapped, end):
    def forward(self, x):
        left, right = mapped(lambda layer: end(layer(x)), [self.a, self.b])
        return (left - right).tanh()

    return nn.Sequential(module(forward, a=Block(), b=nn.Linear(4, 4)))


def layers_and_edges(model):
    """Ops are numbered in the order in which the threads reach them."""
    (graph,) = fxdraw.draw(model, X).graphs.values()
    what = {node.name: (node.target, node.module) for node in graph.nodes}
    return sorted((what[node.name], [what[name] for name in node.operands]) for node in graph.nodes)


@pytest.mark.parametrize("way", [*FOLLOWED, in_a_waiting_thread])
def test_the_graph_is_that_of_one_thread(way):
    end = torch.sin if way in FOLLOWED else lambda result: result
    with way() as mapped, in_one_thread() as plain:
        assert layers_and_edges(towers(mapped, end)) == layers_and_edges(towers(plain, end))
        flops = [fxdraw.profile(towers(m, end), X).values["flops"] for m in (mapped, plain)]
    assert flops[0] == flops[1]


@pytest.mark.parametrize("way", [*FOLLOWED, in_a_waiting_thread])
def test_a_write_in_another_thread_stays_in_the_copy(way):
    def forward(self, ids):
        mapped(lambda layer: layer.weight.data.mul_(2), [self.dense])
        return mapped(self.table, [ids])

    model = module(forward, table=nn.Embedding(1000, 64, max_norm=1.0), dense=nn.Linear(99, 99))
    before = [weight.clone() for weight in model.parameters()]
    with way() as mapped:
        fxdraw.draw(model, torch.arange(9))
    assert all(map(torch.equal, before, model.parameters()))


def test_a_thread_that_outlives_the_run_is_still_guarded():
    may_write, threads = queue.SimpleQueue(), queue.SimpleQueue()

    def forward(self, x):
        thread = threading.Thread(target=lambda: may_write.get() and self.weight.data.zero_())
        thread.start()
        threads.put(thread)
        return x + 1

    model = module(forward, weight=nn.Parameter(torch.ones(99, 99)))
    assert ("x", "add") in edges(fxdraw.draw(model, X))
    may_write.put(True)
    threads.get().join()
    assert model.weight.min() == 1


def test_an_error_in_another_thread():
    with in_a_new_pool() as mapped, pytest.raises(fxdraw.CaptureError, match=r"in 0\.a\.up:"):
        fxdraw.draw(towers(mapped, torch.sin), torch.ones(2, 5))
