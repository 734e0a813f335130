"""Draw several models into a folder. `python -m fxdraw` is the same as the `fxdraw` command."""

import subprocess
import sys

sources = [f"torchvision.models:{name}" for name in ("alexnet", "vgg11", "squeezenet1_1")]
options = ["--input", "1x3x224x224", "-o", "pictures", "-f", "svg,png"]
subprocess.run([sys.executable, "-m", "fxdraw", "draw", *sources, *options], check=True)
