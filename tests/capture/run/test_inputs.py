"""The copy of the inputs has the structure that the inputs have."""

import collections.abc

import pytest
import torch
import transformers
from torch import nn

import fxdraw
from tests.support.models import module
from tests.support.pictures import edges, titles, words

X = torch.ones(3)
IDS = torch.ones(1, 4, dtype=torch.long)


def labels(drawing):
    (graph,) = drawing.graphs.values()
    return [node.labels[0] for node in graph.nodes if node.op == "placeholder" and not node.holds]


class Store(collections.abc.Mapping):
    def __init__(self, **items):
        self._items = items

    def __getitem__(self, key):
        return self._items[key]

    def __iter__(self):
        return iter(self._items)

    def __len__(self):
        return len(self._items)

    def first(self):
        return next(iter(self._items.values()))


class Sample:
    """It can be called, keeps its tensors in a mapping of its own, and leads back to itself."""

    def __init__(self):
        self._store, self.owner, self.others = Store(x=torch.ones(5, 3)), self, [self]

    def __call__(self):
        return iter(self._store)


@pytest.mark.parametrize("capture", ["auto", "export", "make_fx"])
def test_a_callable_object_with_cycles(capture):
    def forward(self, sample):
        assert sample.owner is sample is sample.others[0]
        return self.dense(sample._store.first())

    model = module(forward, dense=nn.Linear(3, 2))
    assert labels(fxdraw.draw(model, Sample(), capture=capture)) == ["sample['x']"]
    assert fxdraw.profile(model, Sample(), capture=capture).failed is None


def test_objects_that_all_refer_to_each_other():
    nodes = [Sample() for _ in range(40)]
    for node in nodes:
        vars(node).update({f"link{at}": other for at, other in enumerate(nodes)})
    assert "sample['x']" in labels(fxdraw.draw(lambda sample: sample._store["x"] + 1, nodes[0]))


@pytest.mark.parametrize("size", [3, 2**23])
@pytest.mark.parametrize("second", [lambda x: x, lambda x: x[1:]])
def test_inputs_that_share_memory(size, second):
    def function(a, b):
        a.sub_(2)
        return b.log()

    x = torch.ones(size)
    assert fxdraw.profile(function, (x, second(x))).first_nonfinite == "log"
    assert ("sub_", "log") in edges(fxdraw.draw(function, (x, second(x))))
    assert x.min() == 1


def test_a_tensor_that_is_given_twice_is_two_inputs():
    drawing = fxdraw.draw(lambda a, b: (a.sin(), b.cos()), (X, X))
    assert {("a", "sin"), ("b", "cos")} <= edges(drawing)


def test_it_is_one_input_where_the_model_can_tell():
    def inner(self, query, key):
        return query.sin() if query is key else query.cos()

    model = module(lambda self, a, b: self.inner(a, b), inner=module(inner))
    assert titles(fxdraw.draw(model, (X, X))) == ["a = b", "Net", "output"]
    assert "sin" in words(fxdraw.draw(model, (X, X)))
    assert "cos" in words(fxdraw.draw(model, (X, X.clone())))


class Wrapper(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, *args, **kwargs):
        return self.inner(*args, **kwargs)


@pytest.mark.parametrize(
    ("model", "label"),
    [
        (Wrapper(module(lambda self, x: x + 1)), "x"),
        (Wrapper(module(lambda self, batch: batch["x"] + 1)), "args[0]['x']"),
        (lambda **inputs: inputs["x"] + 1, "x"),
        (lambda batch, **options: batch["x"] + 1, "batch['x']"),
    ],
)
def test_a_dict_for_a_model_that_takes_any_keywords(model, label):
    assert labels(fxdraw.draw(model, {"x": X})) == [label]


def small_llama():
    sizes = {"hidden_size": 32, "intermediate_size": 8, "num_hidden_layers": 2, "vocab_size": 9}
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(num_attention_heads=4, **sizes))


def test_a_model_under_peft():
    peft = pytest.importorskip("peft")
    model = peft.get_peft_model(small_llama(), peft.LoraConfig(r=2, target_modules=["q_proj"]))
    assert "lora_A" in words(fxdraw.draw(model, {"input_ids": IDS}, depth=None))


@pytest.mark.parametrize("place", ["cpu", "disk"])
def test_an_offloaded_model_has_the_layers_of_the_plain_one(place, tmp_path):
    accelerate = pytest.importorskip("accelerate")

    def calls(model):
        (graph,) = fxdraw.draw(model, IDS).graphs.values()
        return [node.target for node in graph.nodes if node.layer or node.holds]

    model = small_llama().eval()
    plain, logits, device = calls(model), model(IDS).logits, torch.device("cpu")
    if place == "cpu":
        accelerate.cpu_offload(model, device)
    else:
        accelerate.disk_offload(model, tmp_path, device)
    assert calls(model) == plain
    assert fxdraw.profile(model, IDS).failed is None
    assert model(IDS).logits.equal(logits)


def test_annotations_are_not_evaluated():
    scope = {}
    exec("def function(x: 'Missing'): return x + 1", scope)
    if hasattr(scope["function"], "__annotate__"):  # from Python 3.14 on they need no quotes
        exec("def function(x: Missing): return x + 1", scope)
    assert labels(fxdraw.draw(scope["function"], X)) == ["x"]


def test_without_the_source_it_is_one_input():
    function = eval("lambda a, b: a.sin() if a is b else a.cos()")
    assert titles(fxdraw.draw(function, (X, X))) == ["a = b", "sin", "output"]


def test_an_input_that_is_a_key():
    assert "sin" in titles(fxdraw.draw(lambda a, b: {a: a.sin()}[b], (X, X)))
