"""Running the examples on a page of the manual.

A `python` block runs, unless it begins with a comment such as `# net.py`: then it is that file. A
`pycon` block is a doctest. In a `sh` block each fxdraw command runs. A `text` block straight after
one of these is what that prints, with `...` for anything. A `py` block is a signature, and
a `latex` block is set in a two-column article.

`python -m tests.support.manual` redraws the tutorial's pictures.
"""

import contextlib
import doctest
import io
import linecache
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import torch
from markdown_it import MarkdownIt

from fxdraw.cli import main
from tests.support.programs import program

ROOT = Path(__file__).parents[2]
_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_page(page):
    """In the current folder."""
    namespace, printed = {"__name__": "example"}, None
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.type != "fence":
            printed = None
            continue
        place = f"{page.name}:{token.map[0] + 1}"
        if token.info == "text" and printed is not None:
            is_right = doctest.OutputChecker().check_output(token.content, printed, _FLAGS)
            assert is_right, f"{place} should be:\n{printed}"
        elif token.info not in ("text", "py", "diff", "{toctree}"):
            printed = _RUNNERS[token.info](token.content, place, namespace)
            torch.compiler.reset()


def _run_python(code, place, namespace):
    if file := re.match(r"# (\w+\.py)\n", code):
        Path(file[1]).write_text(code, encoding="utf-8")
        return None
    linecache.cache[place] = len(code), None, code.splitlines(keepends=True), place
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(code, place, "exec"), namespace)
    return printed.getvalue()


def _run_doctest(text, place, namespace):
    test = doctest.DocTestParser().get_doctest(text, namespace, place, place, 0)
    report = []
    with warnings.catch_warnings():
        runner = doctest.DocTestRunner(optionflags=_FLAGS, verbose=False)
        assert not runner.run(test, out=report.append).failed, "".join(report)


def _run_commands(text, place, namespace):
    for line in text.splitlines():
        for command in line.split(" && "):
            program, *arguments = shlex.split(command, comments=True)
            if Path(program).name == "fxdraw":
                status = re.search(r"# exits with (\d)", command)
                assert main(arguments) == (int(status[1]) if status else 0), f"{place}: {command}"
            else:  # installing and testing, which .ci/run does
                assert Path(program).name in ("python3", "pip", "pytest"), f"{place}: {command}"


def _run_latex(text, place, namespace):
    start = r"\documentclass[twocolumn]{article}\usepackage[margin=0.75in]{geometry}"
    paper = start + r"\usepackage{graphicx}\begin{document}" + text + r"\end{document}"
    Path("paper.tex").write_text(paper, encoding="utf-8")
    command = [program("pdflatex"), "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{place}: {done.stdout}"
    assert not re.search("Overfull|too large", done.stdout), f"{place}: {done.stdout}"


_RUNNERS = {"python": _run_python, "pycon": _run_doctest, "sh": _run_commands, "latex": _run_latex}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        sys.path.insert(0, folder)
        run_page(ROOT / "docs" / "tutorial.md")
        for picture in Path(folder).glob("*.svg"):
            shutil.copy(picture, ROOT / "docs" / "images" / f"tutorial-{picture.name}")
        os.chdir(ROOT)
