"""Redraw the figures of the docs, in docs/images under the current folder."""

from pathlib import Path

import diffusers
import peft
import torch
import torchvision
import transformers

import fxdraw

folder = Path("docs/images")
image, tokens = torch.zeros(1, 3, 224, 224), {"input_ids": torch.ones(1, 128, dtype=torch.long)}


def save(name, title, model, inputs):
    fxdraw.figure(model.eval(), inputs, name=title).save(folder / f"figure-{name}.svg")


TEXT_MODELS = {
    "llama": "Llama",
    "gpt2": "GPT-2",
    "bert": "BERT",
    "gemma2": "Gemma 2",
    "deepseek_v3": "DeepSeek-V3",
    "mamba": "Mamba",
}
for name, title in TEXT_MODELS.items():
    kind = transformers.AutoModel if name == "bert" else transformers.AutoModelForCausalLM
    with torch.device("meta"):
        model = kind.from_config(transformers.AutoConfig.for_model(name, use_cache=False))
    # Without its fast kernels, Mamba runs a Python loop over the tokens.
    save(
        name, title, model, {"input_ids": tokens["input_ids"][:, :8]} if name == "mamba" else tokens
    )

with torch.device("meta"):
    llama = transformers.LlamaForCausalLM(transformers.LlamaConfig(use_cache=False))
    step = {**tokens, "labels": tokens["input_ids"]}
    fxdraw.figure(llama, step, name="Llama", backward=True).save(folder / "figure-backward.svg")
    tuned = peft.get_peft_model(llama, peft.LoraConfig(target_modules=["q_proj", "v_proj"]))
adapters = fxdraw.figure(tuned, tokens, name="Llama with LoRA", color="trainable")
adapters.save(folder / "figure-trainable.svg")


def drawing(kind, **sizes):
    config = transformers.AutoConfig.for_model(
        kind, num_key_value_heads=8, use_cache=False, **sizes
    )
    with torch.device("meta"):
        return fxdraw.draw(transformers.AutoModelForCausalLM.from_config(config), tokens)


before = drawing("llama", vocab_size=128256, intermediate_size=14336)
after = drawing("qwen3", num_hidden_layers=36, intermediate_size=12288)
fxdraw.diff(before, after, detail="figure").save(folder / "figure-diff.svg")

IMAGE_MODELS = {
    "resnet50": "ResNet-50",
    "vit_b_16": "ViT-B/16",
    "swin_t": "Swin-T",
    "efficientnet_b0": "EfficientNet-B0",
}
for name, title in IMAGE_MODELS.items():
    save(name, title, torchvision.models.get_model(name), image)

fxdraw.figure(
    torchvision.models.resnet50().eval(),
    image,
    width="3.3in",
    labels={"fc": "Classifier", "MaxPool2d": "Max pool"},
    groups={"Backbone": "layer?"},
    highlight="*.downsample",
    hide="BatchNorm2d",
    caption=False,
    font="Times",
).save(folder / "figure-column.svg")

sentences = torch.zeros(1, 40, 512), torch.zeros(1, 30, 512)
save("transformer", "Transformer", torch.nn.Transformer(batch_first=True), sentences)

with torch.device("meta"):
    unet = diffusers.UNet2DConditionModel(cross_attention_dim=768)
inputs = torch.zeros(1, 4, 64, 64), torch.tensor([1]), torch.zeros(1, 77, 768)
save("stable_diffusion", "Stable Diffusion's UNet", unet, inputs)
