"""A profile of one step of a 70B Llama on the meta device, beside the step itself.

python -m tests.benchmarks.training_step
"""

import functools

import torch
import transformers

import fxdraw
from tests.benchmarks import measuring
from tests.support.training import step_of


def llama():
    config = transformers.LlamaConfig(
        vocab_size=128256,
        hidden_size=8192,
        intermediate_size=28672,
        num_hidden_layers=80,
        num_attention_heads=64,
        num_key_value_heads=8,
        max_position_embeddings=8192,
        use_cache=False,
    )
    with torch.device("meta"):
        return transformers.LlamaForCausalLM(config).bfloat16().train()


def plain_step(model, step, inputs):
    step(inputs)
    model.zero_grad()


if __name__ == "__main__":
    print(measuring.machine())
    model, ids = llama(), torch.zeros(1, 8192, dtype=torch.long, device="meta")
    # Without a mask, transformers asks the meta device for values, which only fxdraw can give.
    mask = torch.zeros(1, 1, 8192, 8192, dtype=torch.bfloat16, device="meta")
    inputs = {"input_ids": ids, "labels": ids, "attention_mask": mask}
    for name, optimizer in ("forward and backward", None), ("with AdamW", torch.optim.AdamW):
        step = step_of(model, optimizer and optimizer(model.parameters()))
        actions = (
            functools.partial(plain_step, model, step, inputs),
            functools.partial(fxdraw.profile, step, (inputs,)),
        )
        own, profiled = measuring.medians(actions, 3)
        measuring.print_row(name, f"{own:.1f} s", f"{profiled:.1f} s", f"{profiled / own:.1f}")
