"""What differs between Linux, macOS and Windows. It needs no torch, so it also runs under Wine."""

import os
import shutil
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest

import fxdraw

SAMPLES = Path(__file__).parent / "samples"
STARTS = {"svg": b"<?xml", "png": b"\x89PNG", "pdf": b"%PDF", "html": b"<!doctype", "json": b"{"}


def python(*words, cwd, **environment):
    environment["PYTHONPATH"] = str(Path(fxdraw.__file__).parents[1])
    return subprocess.run(
        [sys.executable, *map(str, words)],
        cwd=cwd,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=200,
    )


@pytest.mark.parametrize(
    "sample",
    ["version-1.json", "release-1/diff.json", "torch-2.14.pt2", "logs/torch-2.14.trace.gz"],
)
def test_saved_graphs_render(sample):
    drawing = fxdraw.load(SAMPLES / sample)
    for format, start in STARTS.items():
        assert drawing.render(format).startswith(start)


def test_the_command_takes_names_with_spaces_and_accents(tmp_path):
    shutil.copy(SAMPLES / "version-1.json", tmp_path / "mon modèle.json")
    done = python("-m", "fxdraw", "draw", "mon modèle.json", "-o", "größe/图.png", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, b"")
    assert (tmp_path / "größe" / "图.png").read_bytes().startswith(STARTS["png"])


def test_no_process_holds_the_callers_folder(tmp_path):
    code = """if True:
        import os, sys, fxdraw
        os.mkdir("work")
        os.chdir("work")
        fxdraw.load(sys.argv[1]).render("svg")
        if sys.platform == "linux":  # which lets a folder go whoever is in it
            import psutil
            assert os.getcwd() not in [child.cwd() for child in psutil.Process().children()]
        os.chdir("..")
        os.rmdir("work")
    """
    done = python("-c", code, SAMPLES / "version-1.json", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("encoding", ["cp1251", "cp437"])
def test_a_redirected_diff_survives_a_code_page(encoding, tmp_path):
    pair = SAMPLES / "version-1.json", SAMPLES / "release-1" / "drawing.json"
    summary = str(fxdraw.diff(*pair))
    done = python("-m", "fxdraw", "diff", *pair, cwd=tmp_path, PYTHONIOENCODING=encoding)
    assert "×" in summary and (done.returncode, done.stderr) == (1, b"")
    assert (
        done.stdout.decode(encoding).split()
        == summary.replace("×", "x").replace("…", "...").split()
    )


def test_a_pdf_is_the_same_in_every_run(tmp_path):
    first = fxdraw.load(SAMPLES / "version-1.json").render("pdf")
    time.sleep(1.1)  # a date in it would count seconds
    python("-m", "fxdraw", "draw", SAMPLES / "version-1.json", "-o", "again.pdf", cwd=tmp_path)
    assert (tmp_path / "again.pdf").read_bytes() == first


@pytest.mark.parametrize("layout", ["plain", "bands"])
def test_fxdraw_itself_shrinks_a_huge_png(layout):
    dot = fxdraw.load(SAMPLES / "version-1.json").to_pydot().configure(layout=layout)
    dot.set("ranksep", "400")
    with pytest.warns(fxdraw.FxDrawWarning, match="was shrunk"):
        png = dot.create_png()
    # Cairo, which macOS lacks, would stop at 32,767.
    assert 31_000 < max(struct.unpack(">II", png[16:24])) < 32_100
