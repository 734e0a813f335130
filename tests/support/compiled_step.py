"""A training step with a checkpoint, a break, a recompilation and a skipped frame.

    python -m tests.support.compiled_step

stores its TORCH_LOGS output and its TORCH_TRACE, as the installed torch writes them, in
tests/samples/logs. Saved samples are never changed.
"""

import gzip
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "samples" / "logs"
SCRIPT = """\
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.out = nn.Linear(4, 8), nn.Linear(8, 2)

    def block(self, x):
        return self.fc(x).sin() * 3

    def forward(self, x):
        h = torch.utils.checkpoint.checkpoint(self.block, x, use_reentrant=False)
        y = self.out(h.relu())
        if y.sum() > 1000:
            y = y * 2
        return y.sum()

def shifted(x):
    return x.cos() + 1

def looped(x):
    for _ in range(2):
        x = x.sin()
        print(end="")
    return x

torch.compile(Net())(torch.ones(3, 4)).backward()
for size in 2, 3:
    torch.compile(shifted, backend="eager")(torch.ones(size))
torch.compile(looped, backend="eager")(torch.ones(2))
"""
LOGS = "graph_code,graph_breaks,recompiles,aot_graphs,post_grad_graphs,output_code"
#: Of a trace, the samples keep these events. The others describe the machine.
_EVENTS = (
    r"dynamo_(start|output_graph|graph_break|error)|aot_\w+_graph\"|post_grad_graph|recompile_r"
)
_EVENTS += "|inductor_output_code"


def run(folder, *command, script=SCRIPT, **variables):
    """Run the script in a folder, with `fxdraw record` if that is the command. Returns stderr."""
    (folder / "step.py").write_text(script)
    variables = {"TORCHINDUCTOR_FORCE_DISABLE_CACHES": "1", **os.environ, **variables}
    variables["PYTHONPATH"] = str(Path(__file__).parents[2])
    words = [sys.executable, *command, "step.py"]
    done = subprocess.run(
        words, cwd=folder, env=variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stderr


def _portable(text, folder):
    text = re.sub(r"/[\w./-]*/(site-packages|lib/python[\d.]+)/", r"/env/\1/", text)
    return re.sub(r"/tmp/[\w./-]*torchinductor\w*", "/cache", text.replace(f"{folder}/", ""))


if __name__ == "__main__":
    import torch

    version = ".".join(torch.__version__.split(".")[:2])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        log = run(folder, TORCH_LOGS=LOGS, TORCH_TRACE=str(folder / "trace"))
        events = re.split(r"\n(?!\t)", next((folder / "trace").iterdir()).read_text())
        trace = "\n".join(
            each for each in events if re.search(_EVENTS, each.partition("\n")[0][:200])
        )
        log = "".join(line for line in log.splitlines(True) if "[__" in line)
        for kind, text in ("log", log), ("trace", trace + "\n"):
            data = gzip.compress(_portable(text, folder).encode(), mtime=0)
            (FOLDER / f"torch-{version}.{kind}.gz").write_bytes(data)
