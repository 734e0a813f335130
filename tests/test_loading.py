import json
import random
import shutil
import zipfile

import pytest
import torch

import fxdraw
from fxdraw.cli import main
from fxdraw.graph import json_io
from tests.support import samples, workloads
from tests.support.pictures import all_text, run_python, texts
from tests.support.svg_geometry import measure

SAMPLES = sorted(file for file in samples.FOLDER.iterdir() if file.is_file())
JSON, ARCHIVE = samples.FOLDER / "version-1.json", samples.FOLDER / "torch-2.14.pt2"


@pytest.mark.parametrize("file", SAMPLES, ids=lambda file: file.name)
def test_samples_open_whole(file):
    drawing = fxdraw.load(file)
    svg = drawing.render()
    assert len(drawing.graphs) == 3
    nodes = next(iter(drawing.graphs.values())).nodes
    assert [r.path for node in nodes if node.name == "cond" for r in node.results] == ["[0]"]
    assert texts(svg, "cluster")["cluster_body"] == ["body", "Sequential"]
    assert {"data['bias']", "chosen", "rest[1]"} <= {lines[0] for lines in texts(svg).values()}
    symbol = texts(svg)["x"][-1].removeprefix("f32 ").removesuffix("×4")
    assert f"f16 (4*{symbol} - 2)" in all_text(svg)
    assert "max=inf" in all_text(svg)
    assert measure(svg).sound


def facts(drawing):
    """Each node's kind, operands, shapes and scopes. Old archives do not keep every name."""
    found = []
    for graph in drawing.graphs.values():
        nodes = [node for node in graph.nodes if node.op != "get_attr"]
        number = {node.name: index for index, node in enumerate(nodes)}
        for node in nodes:
            tensors = [r.value for r in node.results if not isinstance(r.value, str)]
            shapes = [(t.dtype, t.shape) for t in tensors if node.op != "output"]
            scopes = node.op == "call_function" and node.scopes
            found.append((node.target, [number.get(o) for o in node.operands], shapes, scopes))
    return found


@pytest.mark.parametrize("model", ["sample", "llama", "decomposed"])
def test_an_archive_draws_as_its_program_does(model, tmp_path):
    if model == "sample":
        program = samples.export()
    else:
        program = torch.export.export(
            workloads.llama_model(2).model.layers[0].mlp, (torch.ones(2, 64),)
        )
        if torch.__version__ >= "2.9":
            program = torch.export.export(workloads.llama_model(2), (), workloads.TOKENS)
        program = program.run_decompositions() if model == "decomposed" else program
    torch.export.save(program, tmp_path / "m.pt2")
    loaded, direct = fxdraw.load(tmp_path / "m.pt2"), fxdraw.draw(program, name="m")
    assert facts(loaded) == facts(direct)
    assert measure(loaded.render()).edges == measure(direct.render()).edges


def test_odd_module_names_and_constant_inputs(tmp_path):
    class Net(torch.nn.ModuleDict):
        def forward(self, x, count):
            return self["a;b,c"](x) * count

    net = Net({"a;b,c": torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.ReLU())})
    torch.export.save(
        torch.export.export(net, (torch.ones(2), 417), strict=False), tmp_path / "m.pt2"
    )
    svg = fxdraw.load(tmp_path / "m.pt2").render()
    assert list(texts(svg, "cluster").values()) == [["a;b,c", "Sequential"]]
    assert texts(svg)["count"][-1] == "417"


def test_saved_graphs_draw_without_torch(in_tmp):
    shutil.copytree(samples.FOLDER, "in")
    (in_tmp / "in" / ARCHIVE.name).rename("in/UPPER.PT2")
    code = """
        import sys
        from fxdraw.cli import main
        print(main("draw in -f svg,json,netron,onnx --theme dark".split()), "torch" in sys.modules)
    """
    assert run_python(code).stdout.split()[-2:] == ["0", "False"]
    assert (in_tmp / "UPPER.svg").read_bytes().startswith(fxdraw.load("UPPER.json").render())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_reformatted_file_reads_the_same(encoding, tmp_path):
    text = json.dumps(json.loads(JSON.read_text()), indent=3, sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "g.JSON").write_bytes(text.encode(encoding))
    assert fxdraw.load(tmp_path / "g.JSON").graphs == fxdraw.load(JSON).graphs


def archive_with(path, data):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("m/models/model.json", data)
    return path


def archived_json():
    with zipfile.ZipFile(ARCHIVE) as archive:
        return archive.read(
            next(name for name in archive.namelist() if name.endswith("/model.json"))
        )


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.json", b"", "empty"),
        ("a.pt2", b"", "empty"),
        ("a.json", lambda: JSON.read_bytes()[:900], "cut short"),
        ("a.pt2", lambda: ARCHIVE.read_bytes()[:900], "cut short"),
        ("a.json", ARCHIVE.read_bytes, "name it .pt2"),
        ("a.pt2", JSON.read_bytes, "name it .json"),
        ("a.json", b'{"model_type": "bert"}', "not a graph that fxdraw saved"),
        ("a.json", b'{"format": "fxdraw", "version": 99}', "Upgrade fxdraw"),
        ("a.json", b"[" * 100_000, "nests too deeply"),
        ("a.onnx", b"x", "holds no graph"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line(name, content, said, in_tmp):
    (in_tmp / name).write_bytes(content() if callable(content) else content)
    with pytest.raises(fxdraw.InputError, match=rf"\A{name}: [^\n]*{said}[^\n]*\Z"):
        fxdraw.load(name)


def test_archives_that_are_too_large_too_new_or_no_graph(in_tmp, capsys):
    archive_with("large.pt2", b" " * (json_io.MAX_BYTES + 1))
    archive_with("new.pt2", b'{"schema_version": {"major": 9}}')
    torch.save({}, "weights.pt2")
    assert main(["draw", "."]) == 1
    large, new, weights = capsys.readouterr().err.splitlines()
    assert "Its graph unpacks to over 256 MiB, the limit. Draw a submodule" in large
    assert ("too new" in new, "torch.export.save" in weights) == (True, True)


def test_size_expressions_are_never_evaluated(in_tmp):
    planted = archived_json().replace(b"Symbol(", b"__import__('os').mkdir('ran') or Symbol(")
    assert "__import__" in all_text(fxdraw.load(archive_with("m.pt2", planted)).render())
    assert not (in_tmp / "ran").exists()


def mutated(data, rng):
    if rng.random() < 0.15:
        at = rng.randrange(len(data))
        return data[:at] + rng.randbytes(rng.randint(0, 3)) + data[at + rng.randint(0, 9) :]
    document = json.loads(data)
    slots, pending = [], [document]
    while pending:
        holder = pending.pop()
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            slots.append((holder, key))
            pending += [holder[key]] if isinstance(holder[key], dict | list) else []
    (holder, key), (other, other_key) = rng.choice(slots), rng.choice(slots)
    choices = [
        None,
        True,
        -1,
        10**30,
        0.5,
        "",
        "x",
        "\ud800",
        [],
        {},
        json.loads(json.dumps(other[other_key])),
    ]
    if rng.random() < 0.25:
        del holder[key]
    else:
        holder[key] = rng.choice(choices)
    return json.dumps(document).encode()


@pytest.mark.parametrize("kind", ["json", "pt2", "zip"])
def test_mutated_files_open_or_are_refused(kind, tmp_path):
    rng, opened, refused = random.Random(kind), 0, 0
    file = tmp_path / ("m.json" if kind == "json" else "m.pt2")
    for _ in range(700):
        if kind == "json":
            file.write_bytes(mutated(JSON.read_bytes(), rng))
        elif kind == "pt2":
            archive_with(file, mutated(archived_json(), rng))
        else:
            data = bytearray(ARCHIVE.read_bytes())
            data[rng.randrange(len(data))] = rng.randrange(256)
            file.write_bytes(data)
        try:
            drawing = fxdraw.load(file)
        except fxdraw.InputError as error:
            assert "\n" not in str(error)
            refused += 1
            continue
        for detail in ("compact", "full") * (kind != "zip"):
            drawing.view(detail=detail).to_pydot()
        opened += 1
    assert min(opened, refused) > 30


def test_an_argument_of_an_unknown_kind_keeps_its_edge(tmp_path):
    document = json.loads(archived_json())
    node = document["graph_module"]["graph"]["nodes"][-1]
    node["inputs"].append(
        {"name": "new", "arg": {"as_wrapped": {"inner": {"name": "x"}}}, "kind": 2}
    )
    (graph, *_) = fxdraw.load(
        archive_with(tmp_path / "new.pt2", json.dumps(document))
    ).graphs.values()
    assert next(each for each in graph.nodes if "new" in dict(each.kwargs)).operands[-1] == "x"


def test_an_aotinductor_package(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.pt2", "w") as archive:
        archive.writestr("m/data/aotinductor/model/code.wrapper.so", b"")
    with pytest.raises(fxdraw.InputError, match="AOTInductor package"):
        fxdraw.load(tmp_path / "m.pt2")
