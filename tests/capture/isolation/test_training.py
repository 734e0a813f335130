"""Training gives bitwise the same weights, whether or not fxdraw looks between the steps."""

import copy
import random

import pytest
import torch
import transformers
from torch import nn
from torch.ao import quantization
from torch.ao.quantization import quantize_fx

import fxdraw
from tests.support.looking import module


def conv_net():
    layers = nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 32, 3)
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.2), nn.Linear(128, 4))


def images():
    return (torch.randn(2, 3, 6, 6),)


def rows():
    return (torch.randn(4, 64),)


def eager_qat():
    model = quantization.QuantWrapper(conv_net())
    model.qconfig = quantization.get_default_qat_qconfig("x86")
    quantization.fuse_modules_qat(model.module, ["0", "1", "2"], inplace=True)
    return quantization.prepare_qat(model), images


def fx_qat():
    mapping = quantization.get_default_qat_qconfig_mapping("x86")
    return quantize_fx.prepare_qat_fx(conv_net(), mapping, images()), images


def pt2e_qat():
    pt2e = pytest.importorskip("torchao.quantization.pt2e.quantize_pt2e")
    from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

    config = x86.get_default_x86_inductor_quantization_config(is_qat=True)
    exported = torch.export.export(conv_net(), images()).module()
    return pt2e.prepare_qat_pt2e(exported, x86.X86InductorQuantizer().set_global(config)), images


def growing_cache():
    config = transformers.LlamaConfig(
        vocab_size=64,
        hidden_size=64,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
    )

    def forward(self, ids):
        with torch.no_grad():
            context = self.llama(ids, past_key_values=self.cache, use_cache=True)
        return self.head(context.last_hidden_state)

    llama, cache = transformers.LlamaModel(config), transformers.DynamicCache()
    model = module(forward, llama=llama, cache=cache, head=nn.Linear(64, 4))
    return model, lambda: (torch.randint(64, (1, 3)),)


def static_cache():
    def forward(self, x):
        keys = self.project(x)
        self.keys.index_copy_(0, self.position, keys.detach())
        self.position.add_(4)
        return (keys @ self.keys.T).softmax(-1) @ self.keys

    buffers = {"keys": nn.Buffer(torch.zeros(16, 64)), "position": nn.Buffer(torch.arange(4))}
    return module(forward, project=nn.Linear(64, 64), **buffers), rows


def lazy():
    return nn.Sequential(nn.LazyConv2d(4, 3), nn.LazyBatchNorm2d(), nn.LazyLinear(3)), images


def moving_average():
    def forward(self, x):
        with torch.no_grad():
            for mean, weight in zip(self.teacher.parameters(), self.student.parameters()):
                mean.lerp_(weight, 0.1)
        return self.student(x) - self.teacher(x * 2)

    student = nn.Sequential(nn.Linear(64, 64), nn.Tanh())
    teacher = copy.deepcopy(student).requires_grad_(False)
    return module(forward, student=student, teacher=teacher), rows


def averaged_model():
    def forward(self, x):
        self.average.update_parameters(self.student)
        return self.student(x) - self.average(x * 2).detach()

    student = nn.Linear(64, 64)
    return module(
        forward, student=student, average=torch.optim.swa_utils.AveragedModel(student)
    ), rows


def recording_hooks():
    class Normalizer:
        def __init__(self):
            self.seen = []

        def hook(self, layer, args, output):
            self.seen.append(output.detach().abs().mean())
            return output / sum(self.seen)

    model, calls = nn.Sequential(nn.Linear(64, 64), nn.Linear(64, 4)), []
    model[0].register_forward_hook(Normalizer().hook)
    model[1].register_forward_pre_hook(lambda _, args: calls.append(1) or args[0] * len(calls))
    model[1].weight.register_hook(lambda grad: calls.append(1) or grad * len(calls))
    return model, rows


def reparametrized():
    from torch.nn.utils import parametrizations, prune

    layers = [nn.Linear(64, 64) for _ in range(3)]
    parametrizations.spectral_norm(layers[0])
    nn.utils.spectral_norm(layers[1])
    prune.random_unstructured(layers[2], "weight", 0.5)
    return nn.Sequential(*layers), rows


def recurrent_state():
    def forward(self, x):
        y, state = self.lstm(x, self.state)
        self.state = tuple(part.detach() for part in state)
        return y + self.noise.random()

    noise = random.Random(1)
    return module(forward, lstm=nn.LSTM(64, 32), state=None, noise=noise), rows


def codebook():
    def forward(self, x):
        codes = self.encode(x)
        nearest = torch.cdist(codes, self.table.weight).argmin(1)
        if not self.started:
            self.table.weight.data[:4] = codes.detach()
            self.started.fill_(True)
        return codes - self.table(nearest)

    table, started = nn.Embedding(64, 64, max_norm=1), nn.Buffer(torch.tensor(False))
    return module(forward, encode=nn.Linear(64, 64), table=table, started=started), rows


def checkpointed():
    def forward(self, x):
        return torch.utils.checkpoint.checkpoint(self.body, x, use_reentrant=False)

    return module(forward, body=conv_net()), images


def compiled():
    return torch.compile(conv_net(), backend="aot_eager"), images


def look(model, inputs):
    fxdraw.draw(model, inputs)
    fxdraw.draw(model, inputs, backward=True)
    assert fxdraw.profile(model, inputs).failed is None


def train(make, between_steps):
    """Also looks between the forward and the backward pass, when autograd holds the weights."""
    torch.manual_seed(0)
    model, make_inputs = make()
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    for step in range(3):
        inputs = make_inputs()
        if step != 1:
            between_steps(model, inputs)
        loss = model(*inputs).square().mean()
        if step == 1:
            between_steps(model, inputs)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return {name: tensor.numpy().tobytes() for name, tensor in model.state_dict().items()}


@pytest.mark.parametrize(
    "make",
    [
        eager_qat,
        fx_qat,
        pt2e_qat,
        growing_cache,
        static_cache,
        lazy,
        moving_average,
        averaged_model,
        recording_hooks,
        reparametrized,
        recurrent_state,
        codebook,
        checkpointed,
        compiled,
    ],
)
def test_training_is_not_disturbed(make):
    assert train(make, look) == train(make, lambda *_: None)
