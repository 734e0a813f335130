import dataclasses
import json

from fxdraw.graph import json_io, model
from fxdraw.graph.json_schema import SCHEMA, Field
from tests.support.release_samples import FOLDER


def test_the_schema_has_a_key_for_every_attribute():
    classes = {kind for kind in vars(model).values() if isinstance(kind, type)}
    assert {kind for kind in classes if dataclasses.is_dataclass(kind)} <= set(SCHEMA)
    for kind, fields in SCHEMA.items():
        attributes = {field.name for field in dataclasses.fields(kind)}
        assert {field.attribute or field.key for field in fields} == attributes, kind


def test_the_docs_name_every_key():
    page = (FOLDER.parents[1] / "docs" / "json.md").read_text(encoding="utf-8")
    rows = {line.split("|")[1].strip(): line for line in page.splitlines() if line.startswith("| ")}
    for kind, fields in SCHEMA.items():
        row = rows["Value" if kind.__name__ in ("Ref", "Group") else kind.__name__]
        assert [field.key for field in fields if field.key not in row] == [], kind


def test_renaming_an_attribute_leaves_the_format_alone(monkeypatch):
    renamed = dataclasses.make_dataclass("Source", ["path", "line", "code"], frozen=True)
    file, *others = SCHEMA[model.Source]
    node_fields = tuple(
        Field("source", renamed | None, None) if field.key == "source" else field
        for field in SCHEMA[model.Node]
    )
    monkeypatch.setitem(SCHEMA, renamed, (dataclasses.replace(file, attribute="path"), *others))
    monkeypatch.setitem(SCHEMA, model.Node, node_fields)

    stored = (FOLDER / "release-1" / "profile.json").read_bytes()
    program, view = json_io.loads(stored)
    assert program.graphs[0].nodes[1].source.path == "net.py"
    assert json.loads(json_io.dumps(program, view))["program"] == json.loads(stored)["program"]
