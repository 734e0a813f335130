"""Draw ResNet-18 with shapes, as SVG and PNG."""

import torch
import torchvision
from torch.fx.passes.shape_prop import ShapeProp

from fxdraw import FxGraphDrawer

gm = torch.fx.symbolic_trace(torchvision.models.resnet18().eval())
ShapeProp(gm).propagate(torch.zeros(1, 3, 224, 224))

dot = FxGraphDrawer(gm, "resnet18").get_dot_graph()
dot.get_node("layer4_1_conv2")[0].set("fillcolor", "gold")  # edits show in the picture
dot.write_svg("resnet18.svg")
dot.write_png("resnet18.png")
