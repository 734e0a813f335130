"""Write four graphs for `tensorboard --logdir runs`."""

import torch
import torchvision
from torch import nn
from torch.utils.tensorboard import SummaryWriter

import fxdraw

for name in "vgg11", "resnet18", "densenet121":
    model = torchvision.models.get_model(name).eval()
    fxdraw.draw(model, torch.zeros(1, 3, 224, 224)).to_tensorboard(f"runs/{name}")


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.rnn = nn.Embedding(100, 16), nn.GRU(16, 32, batch_first=True)

    def forward(self, data):
        states, last = self.rnn(self.words(data["words"]), data["state"])
        return {"states": states, "last": last}


data = {"words": torch.zeros(2, 7, dtype=torch.long), "state": torch.zeros(1, 2, 32)}
with SummaryWriter("runs/rnn") as writer:
    fxdraw.draw(Tagger(), data).to_tensorboard(writer)
