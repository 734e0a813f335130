import pytest

from fxdraw.graph.file_paths import short_path, with_short_paths


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path / "users" / "me"
    for file in "project/src/net.py", "library/pkg/__init__.py", "library/pkg/ops/__init__.py":
        (home / file).parent.mkdir(parents=True, exist_ok=True)
        (home / file).touch()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.chdir(home / "project")
    return home


@pytest.mark.parametrize(
    ("file", "short"),
    [
        ("{home}/project/src/net.py", "src/net.py"),
        ("{home}/project/.venv/lib/python3.11/site-packages/timm/a.py", "timm/a.py"),
        ("{home}/library/pkg/ops/conv.py", "pkg/ops/conv.py"),
        ("{home}/script.py", "script.py"),
        ("../../me/script.py", "script.py"),
        ("src/net.py", "src/net.py"),
        ("/usr/lib/python3.12/logging/__init__.py", "logging/__init__.py"),
        ("/home/other/work/net.py", "net.py"),
        (r"C:\Users\Some One\work\net.py", "net.py"),
        (r"C:\Users\me\env\Lib\site-packages\timm\a.py", "timm/a.py"),
        ("/tmp/ipykernel_4242/1390380481.py", "cell"),
        ("/tmp/ipython-input-1390380481.py", "cell"),
        ("<ipython-input-3-0a1b2c>", "cell"),
        ("<stdin>", "<stdin>"),
    ],
)
def test_a_file(file, short, home):
    assert short_path(file.format(home=home)) == short == short_path(short)


def test_a_working_folder_above_the_home_gives_no_name_away(home, monkeypatch):
    for folder in home.parent, home.anchor:
        monkeypatch.chdir(folder)
        assert short_path(str(home / "project/src/net.py")) == "net.py"


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ("in {home}/project/src/net.py:12, twice", "in src/net.py:12, twice"),
        ("No such file: '/home/Some One/my data/a b.txt'", "No such file: 'a b.txt'"),
        ("at /Users/Some One/work/net.py line 3", "at net.py line 3"),
        (r"open 'C:\\Users\\me\\a.txt' or D:\me\b.txt", "open 'a.txt' or b.txt"),
        ("not in /home/first.last or /tmp/torchinductor_me.", "not in … or …."),
        (r"\\host\me\a.txt and '\\\\host\\me\\b.txt'", "a.txt and 'b.txt'"),
        ("at:/home/me/a.py file:///home/me/b.py", "at:a.py b.py"),
        ("g++ -I/home/me/inc/a.h -L/home/me/lib", "g++ -Ia.h -L…"),
        ("on //host/me/a.txt or ../../me/b.txt", "on a.txt or b.txt"),
        ("in ~me/a.txt and '~me/my data/b.txt'", "in a.txt and 'b.txt'"),
        ("at /home/me/work (copy)/me/net.py:3", "at net.py:3"),
        ('#include "/tmp/torchinductor_me/pi/c.h"', '#include "c.h"'),
    ],
)
def test_paths_in_a_text(text, short, home):
    assert with_short_paths(text.format(home=home)) == short


@pytest.mark.parametrize(
    "text",
    [
        "see https://pytorch.org/docs/a.html and hf://org/name",
        "graph/relu and a/b/c, 1/2/3, x / y / z, (a)/b/c",
        "#include <torch/csrc/inductor/cpp_prefix.h> // a/b",
        r"'\\d+\\s' and 'a\nb'",
    ],
)
def test_what_is_no_path_stays(text):
    assert with_short_paths(text) == text
