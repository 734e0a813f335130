"""Every example in the README, the docs and the docstrings runs, and prints what the page says."""

import inspect
import re
import sys

import pytest
import torch

import fxdraw
from scripts import write_reference
from tests.support.manual import ROOT, run_page

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_EXAMPLES = [page for page in PAGES if re.search("```(python|sh)", page.read_text("utf-8"))]


@pytest.fixture
def newcomers_folder(in_tmp, monkeypatch):
    monkeypatch.syspath_prepend(in_tmp)
    monkeypatch.setattr("webbrowser.open", lambda address: True)
    yield in_tmp
    for file in in_tmp.glob("*.py"):
        sys.modules.pop(file.stem, None)


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_of_a_page(page, newcomers_folder, request):
    text = page.read_text("utf-8")
    if "hf://openai-community/gpt2" in text:
        folder = request.getfixturevalue("hub").folder / "openai-community/gpt2"
        pytest.importorskip("transformers").GPT2Config().save_pretrained(folder)
    if "Failed to trace" in text and torch.__version__ < "2.7":
        pytest.skip("Dynamo has other words")
    if 'backend="inductor"' in text:
        request.getfixturevalue("cpp_compiler")
    run_page(page)


def test_the_reference_is_that_of_the_docstrings():
    stored = write_reference.PAGE.read_text("utf-8")
    assert stored == write_reference.reference(), "run python -m scripts.write_reference"


def test_the_reference_has_every_public_name_with_its_arguments_and_an_example():
    documented = dict(write_reference.public_objects())
    assert sorted(name for name in documented if "." not in name) == fxdraw.__all__
    methods = {name.partition(".")[2] for name in documented}
    for name, value in documented.items():
        docstring = inspect.getdoc(value)
        assert ">>>" in docstring, name
        if inspect.isfunction(value) or value is fxdraw.FxGraphDrawer:
            arguments = set(inspect.signature(value).parameters) - {"self"}
            assert arguments == set(re.findall(r"^    \**([a-z_]+):", docstring, re.M)), name
        if inspect.isclass(value) and not name.endswith(("Node", "Graph", "Break")):
            own = inspect.getmembers(value, inspect.isfunction)
            assert {method for method, _ in own if method[0] != "_"} <= methods, name


def test_the_readme_links_to_every_page():
    linked = re.findall(r"\]\(([^)#]+)", PAGES[0].read_text("utf-8"))
    assert all((ROOT / link).exists() for link in linked)
    assert {page.name for page in PAGES} - {link.split("/")[-1] for link in linked} == {
        "README.md",
        "index.md",
    }
