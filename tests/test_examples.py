import base64
import re
import runpy
from pathlib import Path

import nbclient
import nbformat
import pytest

from tests.support.pictures import all_text

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("script", "picture", "text"),
    [
        ("resnet18.py", "resnet18.svg", "shape=(1, 1000)"),
        ("quantized.py", "quantized.svg", "q_zero_point="),
        ("nested.py", "gate_true_graph_0.svg", "aten.sin"),
        ("batch.py", "pictures/vgg11.svg", "MaxPool2d"),
    ],
)
def test_script(script, picture, text, in_tmp, no_dot):
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert text in all_text((in_tmp / picture).read_bytes())


def test_notebook():
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", as_version=4)
    nbclient.execute(notebook, timeout=300)
    drawer, edited, drawing = (
        o.data for c in notebook.cells for o in c.get("outputs", ()) if "data" in o
    )
    for shown, is_edited in (drawer, False), (edited, True):
        svg = base64.b64decode(re.search(r'base64,([^"]+)', shown["text/html"])[1])
        assert "name=%layer4_1_conv2" in all_text(svg)
        assert (b'fill="gold"' in svg) == is_edited
        assert "overflow:auto" in shown["text/html"]
        assert "resnet18: 71 nodes" in shown["text/plain"]
    assert "Drawing of ResNet" in drawing["text/plain"]
    assert "<iframe" in drawing["text/html"]
    assert "BasicBlock" in all_text(drawing["image/svg+xml"].encode())


def test_tensorboard_example(in_tmp):
    runpy.run_path(str(ROOT / "examples" / "tensorboard_runs.py"), run_name="__main__")
    runs = {file.parent.name: file.read_bytes() for file in in_tmp.glob("runs/*/events*")}
    assert set(runs) == {"vgg11", "resnet18", "densenet121", "rnn"}
    assert b"GRU[rnn]" in runs["rnn"]
