"""Draw a quantized model: scales, zero points and packed weights."""

import torch
from torch import nn
from torch.ao.quantization import get_default_qconfig_mapping, quantize_fx
from torch.fx.passes.shape_prop import ShapeProp

from fxdraw import FxGraphDrawer

torch.manual_seed(0)
model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(288, 10)).eval()
images = torch.randn(4, 3, 8, 8)

qconfigs = get_default_qconfig_mapping(torch.backends.quantized.engine)
prepared = quantize_fx.prepare_fx(model, qconfigs, (images,))
prepared(images)
gm = quantize_fx.convert_fx(prepared)
ShapeProp(gm).propagate(images)

dot = FxGraphDrawer(gm, "quantized").get_dot_graph()
dot.write_svg("quantized.svg")
dot.write_png("quantized.png")
