import copy
import os
import shutil
import subprocess
import sys
import warnings

import pydot
import pytest
from torch import nn

import fxdraw
from fxdraw import FxDrawWarning, InputError, RenderError
from fxdraw.dot.dot_graph import DotGraph
from tests.support.pictures import small_dot, texts
from tests.support.svg_geometry import measure


@pytest.mark.parametrize(
    ("format", "start"),
    [
        ("svg", b"<?xml"),
        ("png", b"\x89PNG"),
        ("pdf", b"%PDF"),
        ("dot", b"digraph"),
        ("ps", b"%!PS"),
    ],
)
def test_formats_need_no_graphviz_and_print_nothing(format, start, no_dot, tmp_path, capfd):
    getattr(small_dot(), f"write_{format}")(tmp_path / "out")
    assert (tmp_path / "out").read_bytes().startswith(start)
    assert capfd.readouterr() == ("", "")


def test_prog_takes_flags(no_dot):
    dot = small_dot()
    tall = measure(dot.create_svg())
    svg = dot.create_svg(
        prog=["dot", "-Grankdir=LR", "-Npenwidth=7", "-Ecolor=red", "-Nfontsize=21"]
    )
    assert measure(svg).width > tall.width
    assert b'stroke-width="7"' in svg
    assert b'stroke="red"' in svg
    assert b'font-size="21' in svg
    assert measure(dot.create_svg()) == tall
    assert (
        dot.create_svg(prog="circo") == dot.create_svg(prog=["dot", "-Kcirco"]) != dot.create_svg()
    )


def test_images_are_found(tmp_path):
    small_dot().write_png(tmp_path / "inset.png")
    dot = DotGraph("g")
    dot.add_node(pydot.Node("n", image="inset.png"))
    dot.set_shape_files(str(tmp_path / "inset.png"))
    assert b"<image" in dot.create_svg()


@pytest.mark.parametrize(
    ("attribute", "value", "said"),
    [
        ("label", "{unclosed", "bad label format"),
        ("label", "<<b>unclosed>", "label of node"),
        ("fillcolor", "sky-blue-pink", "not a known color"),
        ("label", "tail\\", "syntax error"),
    ],
)
def test_a_complaint_is_an_error_every_time(attribute, value, said, tmp_path):
    dot, file = small_dot(), tmp_path / "kept.svg"
    dot.get_node("_1")[0].set(attribute, value)
    file.write_text("old")
    for _ in range(2):
        with pytest.raises(RenderError, match=said):
            dot.write_svg(file)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    assert "_1" in texts(small_dot().create_svg())


def test_installed_graphviz_serves_when_asked_or_needed(installed_dot):
    version = subprocess.run(["dot", "-V"], capture_output=True).stderr.split()[4]
    dot = small_dot()
    assert version in dot.create_svg(prog=installed_dot)
    assert version in dot.create_svg(prog=["dot", "-y"])
    assert "_1" in texts(dot.create_svg(prog="sfdp"))
    assert version in copy.deepcopy(dot.configure(engine="installed")).create_svg()


@pytest.mark.skipif(os.name != "posix", reason="the stand-in is a shell script")
def test_a_format_that_the_wheel_lacks_goes_to_the_installed_program(no_dot, tmp_path):
    with pytest.raises(RenderError, match=r"cannot write 'webp'.*Install Graphviz"):
        small_dot().create(format="webp")
    (tmp_path / "dot").write_text('#!/bin/sh\necho "$@"')
    (tmp_path / "dot").chmod(0o755)
    assert small_dot().create(format="webp") == b"-Twebp\n"
    with pytest.raises(RenderError, match="cannot write 'webp'"):
        small_dot().configure(engine="bundled").create(format="webp")


def test_without_the_wheel(installed_dot, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert "_1" in texts(small_dot().create_svg())
    monkeypatch.setenv("PATH", "")
    with pytest.raises(RenderError, match=r"pygraphviz 2.* is not installed.*Install Graphviz"):
        small_dot().create_svg()


def test_an_empty_bitmap_is_an_error():
    with pytest.raises(RenderError, match="empty file"):
        small_dot().create_png(prog=["dot", "-Gdpi=0.001"])


@pytest.mark.parametrize("prog", [5, ["dot", 3], "dot -Grankdir=LR"])
def test_a_bad_prog_is_shown_the_right_form(prog):
    with pytest.raises(InputError, match="a program or a list"):
        small_dot().create_svg(prog=prog)


def test_bad_settings_are_named(monkeypatch):
    with pytest.raises(InputError, match="engine must be one of auto, bundled, installed"):
        small_dot().configure(engine="fast")
    monkeypatch.setenv("FXDRAW_TIMEOUT", "soon")
    with pytest.raises(InputError, match="FXDRAW_TIMEOUT must be a number"):
        small_dot().create_svg()


def test_a_shrunken_png_warns_at_the_callers_line():
    dot = small_dot()
    dot.set("ranksep", "400")
    with pytest.warns(FxDrawWarning, match="Write SVG") as caught:
        dot.create_png()
    assert caught[0].filename == __file__


@pytest.mark.skipif(sys.platform != "linux", reason="hides the fonts from Fontconfig")
def test_no_fonts_warns(in_tmp):
    (in_tmp / "fonts.conf").write_text("<fontconfig></fontconfig>")
    (in_tmp / "g.dot").write_text("digraph { a }")
    done = subprocess.run(
        [sys.executable, "-m", "fxdraw", "draw", "g.dot", "-f", "png"],
        env=os.environ | {"FONTCONFIG_FILE": str(in_tmp / "fonts.conf")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0
    assert "warning: Graphviz finds no fonts" in done.stderr


@pytest.mark.skipif(not shutil.which("fc-list"), reason="Fontconfig says which letters it has")
@pytest.mark.parametrize("engine", ["bundled", "installed"])
def test_the_letters_that_no_font_has_are_named(engine, installed_dot):
    for letter in "é×Жאع∑漢あ한ไ😀ᚠ\u0301\u0951\U00010f30":
        fonts = subprocess.check_output(["fc-list", f":charset={ord(letter):x}"])
        drawing = fxdraw.draw(nn.Tanh(), name=f"a{letter}")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            drawing.render("svg", engine=engine)
            drawing.render("png", engine=engine)
        named = [f"U+{ord(letter):04X}" in str(each.message) for each in caught]
        assert named == ([] if fonts else [True]), letter


@pytest.mark.skipif(os.name != "posix", reason="the stand-in is a shell script")
def test_a_system_librarys_note_is_no_fault(installed_dot, tmp_path):
    note = "2024-05-01 dot[7:9] CoreText note: Client requested name Helvetica"
    (tmp_path / "dot").write_text(f'#!/bin/sh\necho "{note}" >&2\nexec {installed_dot} "$@"')
    (tmp_path / "dot").chmod(0o755)
    assert "_1" in texts(small_dot().create_svg(prog=tmp_path / "dot"))
