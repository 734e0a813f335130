"""A module's path is the one that named_modules() gives, however the graph was cut up."""

import pytest
import torch
from torch import nn

import fxdraw
from tests.support.models import Block, Stack

X = torch.ones(2, 4)


def paths(drawing):
    nodes = drawing.view(fold=False, depth=None)._tree.nodes
    enclosures = [each for node in nodes for each in (*node.place, node.module) if each]
    found = {each.path for each in enclosures if each.kind == "module"}
    return {path for path in found if not path.endswith("layers")}  # some tracers frame the list


def called_modules(model):
    return {path for path, m in model.named_modules() if path and type(m) is not nn.ModuleList}


def test_an_unflattened_program():
    model = Stack([Stack([Block()]), Block(5)])
    unflattened = torch.export.unflatten(torch.export.export(model, (X,)))
    assert paths(fxdraw.draw(unflattened)) == called_modules(model)


@pytest.mark.skipif(torch.__version__ < "2.8", reason="older stages have other names")
def test_pipeline_stages():
    from torch.distributed.pipelining import SplitPoint, pipeline

    model = Stack([Block(), Block(5), Block(6)])
    pipe = pipeline(model, (X,), split_spec={"layers.2": SplitPoint.BEGINNING})
    found = [paths(fxdraw.draw(pipe.get_stage_module(stage), X)) for stage in (0, 1)]
    assert found[1] == {"layers.2", "layers.2.up", "layers.2.down"}
    assert found[0] | found[1] == called_modules(model)


@pytest.mark.skipif(torch.__version__ < "2.8", reason="it has no nested compile regions")
def test_a_compile_region_that_blocks_share():
    class Region(Block):
        @torch.compiler.nested_compile_region
        def forward(self, x):
            return super().forward(x)

    model, graphs = Stack([Region() for _ in range(3)]), []
    torch.compile(model, backend=lambda gm, inputs: graphs.append(gm) or gm, fullgraph=True)(X)
    assert "invoke_subgraph" in graphs[0].code
    assert paths(fxdraw.draw(graphs[0])) == called_modules(model)
