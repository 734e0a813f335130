"""What reaches the user's terminal."""

import io
import sys
import threading

import pytest
import torch

import fxdraw
from fxdraw.cli import main, terminal

ESCAPE = "\x1b]0;title\x07"
NETS = f"""
from torch import nn

def make(layer):
    net = nn.Sequential()
    net.add_module({ESCAPE!r}, layer)
    return net

def fail(x):
    raise ValueError({ESCAPE!r})

narrow, keyed = make(nn.Linear(2, 2)), lambda x: {{{ESCAPE!r}: x}}
plain = lambda x: {{"y": x}}
"""


@pytest.mark.parametrize(
    "line",
    [
        "diff escapes.py:plain escapes.py:keyed -i 2 --capture run",
        "profile escapes.py:fail -i 5 --capture run",
        "draw escapes.py:narrow -i 5 --capture run -o -",
        f"draw {ESCAPE}.dot",
        f"draw escapes.py:narrow -i 2 --capture run -o {ESCAPE}",
        f"record {ESCAPE}.py",
    ],
    ids=lambda line: ascii(line),
)
def test_names_send_no_escape_codes(line, in_tmp, capsys):
    (in_tmp / "escapes.py").write_text(NETS)
    main(line.split())
    sys.modules.pop("escapes", None)
    said = "".join(capsys.readouterr())
    assert "\x1b" not in said and "\\x1b" in said


def test_nor_does_a_printed_drawing():
    assert "\x1b" not in repr(fxdraw.draw(torch.nn.ReLU(), name=ESCAPE))


@pytest.mark.parametrize(
    ("line", "nearest"),
    [
        ("drwa", "draw"),
        ("draw g.dot --colour op", "--color"),
        ("draw g --capture exprot", "export"),
    ],
)
def test_a_mistyped_word_gets_the_nearest(line, nearest, capsys):
    with pytest.raises(SystemExit):
        main(line.split())
    assert f"Nearest: '{nearest}'" in capsys.readouterr().err


class Screen(io.StringIO):
    def __init__(self):
        super().__init__()
        self.shows_progress = threading.Event()

    def isatty(self):
        return True

    def write(self, text):
        if "Capturing" in text:
            self.shows_progress.set()
        return super().write(text)


def waits_for_progress(x):
    sys.screen.shows_progress.wait(30)
    return x.sin()


def test_a_slow_capture_shows_progress(in_tmp, monkeypatch):
    monkeypatch.setattr(terminal, "_PATIENCE_SECONDS", 0.3)
    screen = Screen()
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(sys, "screen", screen, raising=False)  # where capture makes no copy of it
    assert main(["draw", f"{__name__}:waits_for_progress", "-i", "2", "--capture", "run"]) == 0
    assert f"Capturing {__name__}:waits_for_progress: 00:0" in screen.getvalue()
