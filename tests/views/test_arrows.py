import pytest
import torch
from torch import nn
from torch.nn import functional as F

import fxdraw
from tests.support.models import module

X = torch.rand(1, 2, 4, 4)


def labels_into(drawing, title):
    picture = drawing._picture
    boxes = {box.id: box.title for box in picture.boxes}
    return {boxes[link.tail]: link.label for link in picture.links if boxes[link.head] == title}


@pytest.mark.parametrize("capture", ["symbolic", "export", "run"])
def test_operands_with_roles_have_their_names(capture):
    def attend(q, k, v, mask):
        return F.scaled_dot_product_attention(q, k, value=v, attn_mask=mask)

    drawing = fxdraw.draw(attend, (X, X + 1, X + 2, X + 3), capture=capture)
    found = labels_into(drawing, "scaled_dot_product_attention")
    assert found == {"q": "query", "k": "key", "v": "value", "mask": "attn_mask"}


def test_one_tensor_in_several_roles():
    model = module(lambda self, x, y: self.mix(x, y, y)[0], mix=nn.MultiheadAttention(4, 2))
    drawing = fxdraw.draw(model, (X[0], X[0] + 1), capture="run")
    assert labels_into(drawing, "MultiheadAttention") == {"x": "query", "y": "key, value"}


@pytest.mark.parametrize("capture", ["symbolic", "export", "run"])
def test_an_edge_out_of_a_tuple_says_which_part(capture):
    def gate(x):
        halves = x.chunk(2, 1)
        return halves[1].sin() - halves[0]

    drawing = fxdraw.draw(gate, X, capture=capture)
    assert labels_into(drawing, "sin") == {"chunk": "[1]"}
    assert labels_into(drawing, "sub") == {"sin": "0", "chunk": "[0] as 1"}


def test_of_very_many_inputs_only_some_are_numbered():
    drawing = fxdraw.draw(lambda x: torch.cat([x * (at + 2) for at in range(100)]), X)
    numbers = [link.label for link in drawing._picture.links if link.label]
    assert (numbers[:2], numbers[-1]) == (["0", "5"], "99")
    assert len(numbers) <= 25
