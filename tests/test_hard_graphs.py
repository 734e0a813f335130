import pytest

from fxdraw import FxGraphDrawer
from tests.support import hard_graphs
from tests.support.pictures import all_text, texts

CASES = [name for name in vars(hard_graphs) if name.startswith("case_")]


def squeeze(text):
    return "".join(text.split())


@pytest.mark.parametrize("engine", ["bundled", "installed"])
@pytest.mark.parametrize("name", CASES)
def test_case_holds(name, engine, request):
    if engine == "installed":
        request.getfixturevalue("installed_dot")
    case = getattr(hard_graphs, name)()
    dots = FxGraphDrawer(case.gm, **{"name": name, **case.options}).get_all_dot_graphs()
    svgs = [dot.configure(engine=engine).create_svg() for dot in dots.values()]

    assert len(svgs) == case.graphs
    hidden = "get_attr" if case.options.get("ignore_getattr") else None
    assert {n.name for n in case.gm.graph.nodes if n.op != hidden} <= set(texts(svgs[0]))
    shown = squeeze("".join(map(all_text, svgs)))
    assert [text for text in case.must_show if squeeze(text) not in shown] == []
