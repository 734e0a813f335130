"""The atlas, with a few models."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import torchvision

from fxdraw.cli import main
from scripts.atlas.entries import entries_in
from tests.benchmarks import sweep

pytest.importorskip("transformers", "5", reason="older ones have other architectures")
pytest.importorskip("pptx")

CHOICES = "transformers/distilbert", "transformers/bark", "torchvision/squeezenet1_1"


def build(folder, *arguments):
    command = [sys.executable, "-m", "scripts.atlas", folder, *(arguments or CHOICES)]
    root = Path(__file__).parents[1]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout


def test_an_atlas(tmp_path, browser, monkeypatch):
    build(tmp_path, CHOICES[-1], "--quick")  # which a full run draws again
    build(tmp_path)
    squeezenet, bark, distilbert = entries_in(tmp_path)
    parameters = sum(each.numel() for each in torchvision.models.squeezenet1_1().parameters())
    assert (squeezenet.parameters, round(squeezenet.flops / 2e7)) == (parameters, 35)
    assert list(sweep.verdicts(distilbert, tmp_path).values()) == [1, 1, 1, 0, 1, 1]

    (squeezenet.folder(tmp_path) / "entry.json").unlink()  # as after an interruption
    assert build(tmp_path).split()[:-1] == ["torchvision/squeezenet1_1"]

    with browser.new_page() as page:
        page.goto((tmp_path / "index.html").as_uri())
        assert bark.reason in page.locator("tr", has_text="bark").inner_text() != ""
        page.fill("input", "Distil-BERT")
        page.locator("tbody tr:visible a").click()
        links = page.locator("p a").evaluate_all("all => all.map(a => a.getAttribute('href'))")
        command = page.inner_text("pre")
    monkeypatch.chdir(distilbert.folder(tmp_path))
    assert [link for link in links if not Path(link).exists()] == []
    assert main(shlex.split(command)[1:]) == 0
    # A file that the command names by itself also ends in a checksum.
    assert Path("distilbert.svg").read_bytes().startswith(Path("figure.svg").read_bytes())
