"""Nothing that leaves the process holds more of the user's than the manual says."""

import base64
import contextlib
import importlib.util
import io
import json
import os
import pickle
import re
import runpy
import shutil
import sys
import zipfile
import zlib
from pathlib import Path

import nbclient
import nbformat
import pytest
import torch
from torch import nn

import fxdraw
from fxdraw.export.formats import FORMATS
from tests.support.release_samples import FOLDER

#: Each secret has MARKED in it, with the kind of its place.
SCRIPT = '''
import os, torch, fxdraw
from torch import nn

class Net(nn.Module):
    def __init__(self, key, shift=2):
        super().__init__()
        self.dense, self.shift = nn.Linear(4, 4), shift
        self.dense.api_key, self.dense.home = key, os.environ["SECRET"]

    def forward(self, x, unused="MARKED_default"):
        """MARKED_docstring"""
        # MARKED_comment
        bucket = "MARKED_statement"
        user = "MARKED_neighbour"; x = self.dense(x)
        x = torch.add(  # MARKED_comment
            # MARKED_comment
            x.abs().neg(),
            -self.shift,
        )
        return x.log()  # MARKED_comment

def with_a_break(x):
    x = x.sin() * 2  # MARKED_comment
    if x.sum() > 0:  # MARKED_comment
        return x.cos()
    return x

def failing(x):
    x = x.sin()
    open(os.path.join(os.environ["HOME"], "data", "missing.txt"))  # MARKED_comment

def main():
    token = "MARKED_statement"
    net, x = Net("MARKED_attribute"), torch.ones(2, 4)
    made = {"drawing": fxdraw.draw(lambda x: net(x).sin(), x, name="MARKED_neighbour"[:0] or "f")}
    made["figure"] = fxdraw.figure(net, x)
    for capture in "symbolic", "export", "dynamo", "make_fx":
        made[capture] = fxdraw.draw(net, x, capture=capture, detail="full")
    made["diff"] = fxdraw.diff(fxdraw.draw(net, x), fxdraw.draw(Net("MARKED_other", 3), x))
    made["profile"] = fxdraw.profile(net, x)
    made["backward profile"] = fxdraw.profile(lambda x: (x * 0).sqrt(),  # MARKED_comment
                                              x.clone().requires_grad_(), backward=True)
    made["failed profile"] = fxdraw.profile(failing, x)
    try:
        fxdraw.draw(failing, x)
    except fxdraw.CaptureError as error:
        made["failure"] = error.drawing
    with fxdraw.record() as made["recording"]:
        compiled = torch.compile(with_a_break, backend=os.environ["BACKEND"])
        compiled(x), compiled(x.double())
        made["recording"].step("before", torch.export.export(net, (x,)))
        made["recording"].step("after", torch.export.export(Net("MARKED_other", 3), (x,)))
    return made
'''
KINDS = [
    *("drawing", "figure", "symbolic", "export", "dynamo", "make_fx", "diff", "profile"),
    *("backward profile", "failed profile", "failure", "recording"),
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    home = tmp_path_factory.mktemp("machine") / "MARKED user"
    (home / "project" / "src").mkdir(parents=True)
    (home / "project" / "src" / "train.py").write_text(SCRIPT)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home / "project")
        patch.setenv("HOME", str(home))
        patch.setenv("SECRET", "MARKED_environment")
        patch.setenv("TORCHINDUCTOR_CACHE_DIR", str(home.with_name("MARKED_cache")))
        patch.setenv("BACKEND", "inductor" if shutil.which("g++") else "aot_eager")
        spec = importlib.util.spec_from_file_location("train", os.path.abspath("src/train.py"))
        script = importlib.util.module_from_spec(spec)
        patch.setitem(sys.modules, "train", script)
        spec.loader.exec_module(script)
        yield script.main()


def unpacked(data):
    """With what a PDF or a zip file compresses and a notebook encodes."""
    parts = [data, *map(base64.b64decode, re.findall(rb"base64,([\w+/=]+)", data))]
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            parts += map(archive.read, archive.namelist())
    for stream in re.findall(rb"stream\r?\n(.*?)endstream", data, re.DOTALL):
        with contextlib.suppress(zlib.error):
            parts.append(zlib.decompress(stream))
    return b"\n".join(parts)


def leaks_in(data):
    machine = [sys.prefix, os.path.dirname(torch.__path__[0])]
    pattern = "|".join([r"MARKED\w*", *map(re.escape, machine)])
    return set(re.findall(pattern.encode(), unpacked(data)))


def all_that_leaves(drawing, folder):
    saved = {format: drawing.render(format) for format in FORMATS}
    saved["pickle"] = pickle.dumps(drawing)
    saved["notebook"] = json.dumps(drawing._repr_mimebundle_()).encode()
    saved["graphviz"] = drawing.to_graphviz().source.encode()
    drawing.save(folder / "parts")
    drawing.to_tensorboard(folder / "tensorboard")
    return saved | {file: file.read_bytes() for file in folder.glob("*/*")}


@pytest.mark.parametrize("kind", KINDS)
def test_no_secret_is_in_any_format(kind, project, tmp_path):
    saved = all_that_leaves(project[kind], tmp_path)
    assert {form: found for form, data in saved.items() if (found := leaks_in(data))} == {}
    assert b'"src/train.py"' in saved["json"]


@pytest.mark.parametrize("kind", KINDS)
def test_whole_functions_hold_no_attribute_path_or_caller(kind, project):
    within_functions = {"comment", "statement", "neighbour", "docstring", "default"}
    for format in "json", "html":
        found = leaks_in(project[kind].render(format, source="functions"))
        assert found <= {f"MARKED_{place}".encode() for place in within_functions}
    assert b"token" not in project[kind].render("json", source="functions")


def test_whole_functions_are_saved_on_request_and_shown_on_this_machine(project, monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda address: True)
    drawing = project["drawing"]
    again = fxdraw.loads(drawing.render("json", source="functions"))
    for page in drawing.show().read_bytes(), again.render("html", source="functions"):
        assert {b"MARKED_comment", b"MARKED_docstring"} <= leaks_in(page)
    assert again.render("json") == drawing.render("json")


@pytest.mark.parametrize("kind", KINDS)
def test_none_holds_no_code(kind, project):
    code = rb"x\.log\(\)|x\.sum\(\) |x\.sin\(\)|self\.dense\(|\.sqrt\(\)|os\.path|extern \\?\"C"
    assert re.search(code, project[kind].render("json"))
    for format in FORMATS:
        assert not re.findall(code, unpacked(project[kind].render(format, source="none"))), format


def test_the_statements_stay_whole_under_their_functions_name(project):
    functions = json.loads(project["drawing"].render("json"))["program"]["functions"]
    lines = {
        each["name"]: [line.strip() for line in each["text"].split("\n")] for each in functions
    }
    assert lines == {
        "<lambda>": ["lambda x: net(x).sin()"],
        "Net.forward": [
            *("x = self.dense(x)", "x = torch.add(", "", "x.abs().neg(),", "-self.shift,", ")"),
            "return x.log()",
        ],
    }


@pytest.mark.parametrize("kind", KINDS)
def test_saving_what_was_loaded_loses_nothing_more(kind, project):
    saved = project[kind].render("json")
    first, again = json.loads(saved), json.loads(fxdraw.loads(saved).render("json"))
    if kind == "recording":  # its overview is made anew, from the graphs' own excerpts
        del first["program"]["functions"], again["program"]["functions"]
    assert again == first


def test_a_report_quotes_the_statement_and_the_missing_file(project):
    assert "backward pass (div), at train.py:42: lambda x: (x * 0).sqrt()." in str(
        project["backward profile"]
    )
    assert "No such file or directory: missing.txt" in str(project["failed profile"])


def test_the_drawer_shows_a_statement_without_its_comment():
    class Net(nn.Module):
        def forward(self, x):
            return x.sin()  # MARKED_comment

    program = torch.export.export(Net(), (torch.ones(2),))
    text = fxdraw.FxGraphDrawer(program, "g", parse_stack_trace=True).get_dot_graph().to_string()
    assert "return x.sin()" in text and not leaks_in(text.encode())


def test_only_the_running_statement_of_a_line_is_kept():
    def forward(x):
        len("MARKED_neighbour"); return x.sin()  # fmt: skip  # noqa: E702

    saved = fxdraw.draw(forward, torch.ones(2)).render("json")
    assert b"return x.sin()" in saved and not leaks_in(saved)


class Layer(nn.Linear):
    __constants__ = ("version",)
    __module__ = "torch.nn.modules.made_up"  # so that it is one node

    def __init__(self, table):
        super().__init__(4, 4)
        self.table, self.version = table, "v7"


def stack_of(*keys, table="plain"):
    layers = [Layer(table) for _ in keys]
    for layer, key in zip(layers, keys):
        layer.key = key
    blocks = (nn.Sequential(layer, nn.Tanh()) for layer in layers)
    return fxdraw.draw(nn.Sequential(*blocks), torch.ones(4))


def test_hidden_attributes_still_tell_layers_apart():
    assert "×3" in stack_of(1, 1, 1).render().decode()
    assert "×" not in stack_of(1, 2, 3).render().decode().replace("4×4", "")
    saved = fxdraw.loads(stack_of(918273645).render("json"))
    assert b"918273645" not in saved.render("json")
    assert b"'plain'" in saved.render("json") and b"'v7'" in saved.render("json")
    assert not fxdraw.diff(saved, stack_of(918273645))
    assert "key: <hidden" in str(fxdraw.diff(saved, stack_of(5)))


def test_a_saved_graph_equals_its_model_though_a_path_was_shortened():
    live = stack_of(1, table="/srv/MARKED_folder/table.bin")
    saved = live.render("json")
    assert b">/table.bin'" in saved and not leaks_in(saved)
    assert not fxdraw.diff(fxdraw.loads(saved), live)
    other = stack_of(1, table="/srv/other/table.bin")
    for changes in fxdraw.diff(live, other), fxdraw.diff(*map(copy_by_json, (live, other))):
        old, new = re.search(r"table: (.*) -> (.*bin')", str(changes)).groups()
        assert old != new and not leaks_in(str(changes).encode())


def copy_by_json(drawing):
    return fxdraw.loads(drawing.render("json"))


def test_a_failed_guard_keeps_its_variable_and_hides_its_string(tmp_path):
    def forward(x, settings):
        return x.sin() if settings["key"].startswith("a") else x.cos()

    with fxdraw.record() as run:
        for key in "MARKED_first", "MARKED_second":
            torch.compile(forward, backend="eager")(torch.ones(2), {"key": key})
    saved = all_that_leaves(run, tmp_path)
    assert "MARKED_first" in run.recompilations[0][1]
    assert b"['key'] == <hidden" in saved["json"]
    assert {form: found for form, data in saved.items() if (found := leaks_in(data))} == {}


def test_of_two_lambdas_on_a_line_only_the_running_one_is_kept():
    functions = [lambda x: x.sin(), lambda x: len("MARKED_neighbour")]
    for source in "lines", "functions":
        saved = fxdraw.draw(functions[0], torch.ones(2)).render("json", source=source)
        assert b"lambda x: x.sin()" in saved and not leaks_in(saved)


def test_a_file_that_was_edited_after_its_import_gives_no_other_line(tmp_path):
    file, before = tmp_path / "net.py", "def f(x):\n    return x.sin()\n"
    for after in "def f(x):\n    login('MARKED')\n", f"import os\nlogin('MARKED')\n{before}":
        file.write_text(before)
        function = runpy.run_path(str(file))["f"]
        file.write_text(after)
        assert not leaks_in(fxdraw.draw(function, torch.ones(2)).render("json"))
    file.write_text("def f(x):\n    return x.cos()\n")
    reloaded = runpy.run_path(str(file))["f"]
    assert b"return x.cos()" in fxdraw.draw(reloaded, torch.ones(2)).render("json")


def test_without_code_functions_still_have_their_classes(project):
    saved = json.loads(project["drawing"].render("json", source="none"))
    assert {each["name"] for each in saved["program"]["functions"]} == {"<lambda>", "Net.forward"}


@pytest.mark.parametrize("name", ["drawing.json", "diff.json", "profile.pkl", "diff.pkl"])
def test_a_file_of_release_2_opens_whole_and_is_saved_by_these_rules(name, tmp_path):
    file = FOLDER / "release-2-with-secrets" / name
    opened = fxdraw.load(file) if file.suffix == ".json" else pickle.loads(file.read_bytes())
    assert {b"MARKED_comment", b"MARKED_attribute", b"MARKED_user"} <= leaks_in(file.read_bytes())
    assert b"# MARKED_comment" in opened.render("html", source="functions")
    saved = all_that_leaves(opened, tmp_path)
    assert {form: found for form, data in saved.items() if (found := leaks_in(data))} == {}
    assert b"return x.log()" in saved["html"]


def test_a_notebook_calls_a_cell_a_cell(tmp_path):
    cells = [
        "import fxdraw, torch",
        "def f(x):\n    key = 'MARKED_statement'\n    return x.log()  # MARKED_comment",
        "fxdraw.profile(f, -torch.ones(2))",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = json.dumps(notebook.cells[-1].outputs).encode()
    assert b"cell 2:3" in shown and b"return x.log()" in shown
    assert not leaks_in(shown) and not re.search(rb"ipykernel|\d{6}\.py", unpacked(shown))


def test_an_unknown_amount_of_source_is_refused(tmp_path):
    drawing = fxdraw.draw(nn.Tanh())
    for call in drawing.render, lambda **options: drawing.save(tmp_path / "a.svg", **options):
        with pytest.raises(fxdraw.InputError, match="source must be one of lines, functions, none"):
            call(source="all")
    assert not list(Path(tmp_path).iterdir())
