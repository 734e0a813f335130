"""Models to train, and a real step of each under torch's own counters."""

import contextlib
import copy
import warnings

import torch
import torchvision
import transformers
from torch import nn
from torch.distributed._tools.mem_tracker import MemTracker, _MemRefType
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

PARTS = {
    "weights": (_MemRefType.PARAM, _MemRefType.BUFFER),
    "gradients": (_MemRefType.GRAD,),
    "optimizer": (_MemRefType.OPT,),
    "saved": (_MemRefType.ACT,),
    "temporary": (_MemRefType.TEMP,),
}


class Classifier(nn.Module):
    def __init__(self, reentrant):
        super().__init__()
        block = torchvision.models.resnet.BasicBlock
        self.stem, self.head = nn.Conv2d(3, 16, 3, padding=1), nn.Linear(16, 10)
        self.blocks, self.drop = nn.ModuleList(block(16, 16) for _ in range(3)), nn.Dropout(0.2)
        self.reentrant = reentrant

    def forward(self, images, labels):
        x = self.stem(images)
        for block in self.blocks:
            is_plain = self.reentrant is None
            x = block(x) if is_plain else checkpoint(block, x, use_reentrant=self.reentrant)
        logits = self.head(self.drop(x.mean((2, 3))))
        return {"loss": nn.functional.cross_entropy(logits, labels)}


class Adapted(nn.Module):
    """A frozen layer with a low-rank adapter."""

    def __init__(self, base):
        super().__init__()
        self.base = base
        self.down = nn.Linear(base.in_features, 4, bias=False)
        self.up = nn.Linear(4, base.out_features, bias=False)

    def forward(self, x):
        return self.base(x) + self.up(self.down(x))


def cnn(reentrant=None):
    inputs = {"images": torch.randn(8, 3, 16, 16), "labels": torch.arange(8)}
    return Classifier(reentrant), inputs


def transformer(reentrant=None, attention="eager", layers=3):
    config = transformers.LlamaConfig(
        vocab_size=128,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=layers,
        num_attention_heads=4,
        num_key_value_heads=2,
        use_cache=False,
        attn_implementation=attention,
    )
    model = transformers.LlamaForCausalLM(config).train()
    if reentrant is not None:
        with warnings.catch_warnings():  # its new name is not in older versions
            warnings.simplefilter("ignore", FutureWarning)
            model.gradient_checkpointing_enable({"use_reentrant": reentrant})
    ids = torch.randint(128, (4, 64), device="cpu")
    return model, {"input_ids": ids, "labels": ids.clone()}


def lora(reentrant=None):
    model, inputs = transformer(reentrant)
    model.requires_grad_(False)
    if reentrant:
        model.enable_input_require_grads()
    for layer in model.model.layers:
        layer.self_attn.q_proj = Adapted(layer.self_attn.q_proj)
        layer.self_attn.v_proj = Adapted(layer.self_attn.v_proj)
    return model, inputs


def step_of(model, optimizer=None, *, autocast=False):
    def step(inputs):
        with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
            loss = model(**inputs)["loss"]
        loss.backward()
        if optimizer:
            optimizer.step()
            optimizer.zero_grad()
        return loss

    return step


@contextlib.contextmanager
def same_random_state():
    with torch.random.fork_rng(devices=[]):
        yield


def real_norms(model, inputs, **options):
    twin = copy.deepcopy(model)
    with same_random_state():
        step_of(twin, **options)(inputs)
    gradients = {path: p.grad for path, p in twin.named_parameters() if p.grad is not None}
    return {path: float(gradient.double().norm()) for path, gradient in gradients.items()}


def real_flops(model, inputs, **options):
    with same_random_state(), FlopCounterMode(display=False) as counter:
        step_of(copy.deepcopy(model), **options)(inputs)
    return counter.get_total_flops()


def real_memory(model, inputs, optimizer=None, **options):
    model, optimizer = copy.deepcopy((model, optimizer))
    tracker = MemTracker()
    tracker.track_external(*filter(None, [model, optimizer]), *inputs.values())
    # The tracker would hook frozen weights too, which torch refuses.
    for weight in model.parameters():
        if not weight.requires_grad:
            tracker._param_to_grad_hook_handles[weight] = (_NoHook(), _NoHook())
    with same_random_state(), tracker:
        step_of(model, optimizer, **options)(inputs)
    (peak,) = tracker.get_tracker_snapshot("peak").values()
    return {part: sum(peak[kind] for kind in kinds) for part, kinds in PARTS.items()}


class _NoHook:
    def remove(self):
        pass
