"""Finds the family that gives a box its colour. Only this file may guess from a name."""

from __future__ import annotations

import functools
import re

from fxdraw.graph.model import Node
from fxdraw.graph.ops import op_name, op_of, op_of_class, short_class, table

#: For what the table of ops does not have. The first family with a word of the name wins.
_WORDS = {
    "quantize": "quant quantize dequantize observer",
    "attention": "attention attn",
    "norm": "norm layernorm rmsnorm batchnorm dropout drop stochastic",
    "other": "rotary",
    "linear": "conv linear embed embedding embeddings lstm gru rnn matmul gemm",
    "activation": "activation relu gelu geglu silu swish swiglu softmax sigmoid tanh",
    "reduce": "pool pooler pooling loss entropy",
}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def family_of(node: Node) -> str:
    return op_of(node).family or _guess(op_name(node))


def family_of_class(class_name: str) -> str:
    return op_of_class(class_name).family or _guess(short_class(class_name))


@functools.lru_cache(2048)
def _guess(name: str) -> str:
    plain = name.rpartition("::")[2]
    if (op := table().get(plain.lower())) and op.family:
        return op.family
    # As in LeakyReLU and SiLUActivation, whose capitals begin no word.
    words = {word.lower() for word in _WORD.findall(re.sub(r"(?<=[a-z])LU", "lu", plain))}
    return next((f for f, known in _WORDS.items() if not words.isdisjoint(known.split())), "other")
