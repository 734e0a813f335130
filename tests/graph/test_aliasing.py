"""Which writes a reader sees. A real run, with NaNs in one input at a time, is the oracle."""

import pytest
import torch
from torch import nn

import fxdraw
from fxdraw.graph.aliasing import MAX_SEPARATE_WRITES
from tests.support import growing_graphs
from tests.support.models import module
from tests.support.pictures import edges, words
from tests.support.random_models import add_into
from tests.support.truth import assert_true_edges, drawn_dependencies, true_dependencies

INPUTS = torch.rand(4, 4), torch.rand(4, 4)
#: Each stands between `h = a * 2` and `return h * 3`.
LINES = [
    "v = h.view(4, 4); h.add_(b); h = v",
    "h.reshape(-1).add_(b.view(-1))",
    "h.t().reshape(-1).add_(b.view(-1))",
    "h.diagonal().copy_(b[0])",
    "h.chunk(2)[0].add_(b[0])",
    "top, bottom = h.chunk(2); top.add_(b[0]); h = bottom",
    "left = h[:, :2]; h[:, 2:].add_(b[:, 2:]); h = left",
    "left = h[:, :3]; h[:, 2:].add_(b[:, 2:]); h = left",
    "first, second = h.unbind(0)[:2]; second.add_(b[0]); h = first",
    "h.detach().add_(b)",
    "h.float().add_(b)",
    "h.double().add_(b)",
    "h.clone().add_(b)",
    "h[[0, 1]].add_(b[:2])",
    "torch.add(a, b, out=h)",
    "torch._foreach_add_([h], [b])",
    "h.mul_(2).add_(b)",
    "g = h; g += b",
    "g = h + 1; h.add_(b); h = g",
    "self.cache[:2] = b[:2]; h = h @ self.cache",
    "h = h @ self.cache; self.cache[:2] = b[:2]",
    "z = torch.zeros(4, 4); z.index_add_(0, torch.arange(4), b); h = h + z",
    "add_into(self.cache, b); h = h + self.cache",
    "self.norm(b); h = h + self.norm.running_mean",
]


def writer(line):
    scope = {"torch": torch, "add_into": add_into}
    exec(f"def forward(self, a, b):\n h = a * 2\n {line}\n return h * 3", scope)
    return module(scope["forward"], cache=nn.Buffer(torch.zeros(4, 4)), norm=nn.BatchNorm1d(4))


@pytest.mark.parametrize("capture", ["auto", "export", "run", "make_fx"])
@pytest.mark.parametrize("line", LINES)
def test_a_write(line, capture):
    assert_true_edges(lambda: writer(line), INPUTS, capture=capture)


@pytest.mark.parametrize("line", [LINES[3], LINES[-2]])
def test_a_saved_graph_keeps_its_writes(line, tmp_path):
    saved = fxdraw.draw(writer(line), INPUTS, capture="export").save(tmp_path / "g.json")
    assert drawn_dependencies(fxdraw.load(saved)) == true_dependencies(lambda: writer(line), INPUTS)


def test_a_reader_gets_an_edge_from_the_last_write_only():
    drawing = fxdraw.draw(writer("h.sin_(); h.cos_(); h.tanh_()"), INPUTS)
    assert {tail for tail, head in edges(drawing) if head == "mul_1"} == {"tanh_"}


def test_symbolic_tracing_says_when_it_baked_in_a_written_tensor():
    drawing = fxdraw.draw(writer(LINES[-3]), INPUTS, capture="symbolic")
    assert "made and then changed" in " ".join(words(drawing).split())


@pytest.mark.parametrize("build", [growing_graphs.loop_of_writes, growing_graphs.foreach_step])
def test_edges_grow_as_the_nodes_do(build):
    picture = fxdraw.draw(*build(10 * MAX_SEPARATE_WRITES), fold=False, depth=None)._picture
    assert len(picture.boxes) < len(picture.links) <= 2.5 * len(picture.boxes)


@pytest.mark.parametrize("capture", ["auto", "export", "run", "make_fx"])
def test_buffers_that_share_memory(capture):
    def make():
        cache = torch.zeros(2, 4, 4)
        model = module(lambda self, a, b: (self.keys.copy_(b), self.both.sum() + a)[1])
        model.register_buffer("both", cache)
        model.register_buffer("keys", cache[0])
        return model

    assert_true_edges(make, INPUTS, capture=capture)


def test_an_update_of_weights_that_symbolic_tracing_does_not_see():
    def forward(self, x):
        with torch.no_grad():
            for weight in self.teacher.parameters():
                weight.mul_(0.9)
        return self.teacher(x)

    drawing = fxdraw.draw(module(forward, teacher=nn.Linear(4, 4)), INPUTS[0])
    assert sum("mul_" in tail for tail, _ in edges(drawing)) == 2


@pytest.mark.skipif(torch.__version__ < "2.8", reason="its collectives refuse proxies")
@pytest.mark.parametrize("receive", [torch.distributed.broadcast, torch.distributed.recv])
def test_a_collective_writes_to_what_it_receives_into(receive, mesh):
    def function(x):
        h = x * 2
        receive(h, 1)
        return h.sin()

    (tail,) = (tail for tail, head in edges(fxdraw.draw(function, INPUTS[0])) if head == "sin")
    assert receive.__name__ in tail
