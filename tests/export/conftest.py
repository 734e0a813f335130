import pytest
import torch
import torchvision

import fxdraw
from tests.support import hard_graphs, models, workloads


@pytest.fixture(scope="package")
def drawings():
    hard_graphs._library()
    soften = torch.ops.fxdraw_cases.soften.default
    named = {"input_ids": {1: "seq"}}
    return {
        "resnet18": fxdraw.draw(torchvision.models.resnet18().eval(), torch.zeros(1, 3, 224, 224)),
        "llama": fxdraw.draw(workloads.llama_model(2), workloads.TOKENS, dynamic_shapes=named),
        "cond": fxdraw.draw(models.Gate(), torch.ones(2, 4), capture="export"),
        "custom": fxdraw.draw(lambda x: soften(x.relu(), "gentle"), torch.ones(417)),
        "breaks": fxdraw.draw(models.ValueBranch(), torch.ones(2, 4)),
        "backward": fxdraw.draw(models.ConvNet(), torch.ones(2, 3, 8, 8), backward=True),
    }
