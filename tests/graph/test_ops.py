"""The table of ops against the installed torch."""

import pytest
import torch

from fxdraw.capture.read.schemas import aliased_arguments, written_arguments
from fxdraw.graph.ops import Trait, table
from fxdraw.style.themes import FAMILY_HUES
from scripts import update_op_table


def test_it_has_all_that_the_schemas_say():
    """A newer torch has new ops, and Inductor adds prims. Capture reads the schemas of those."""
    installed = update_op_table.version_of(torch.__version__)
    is_newer = installed > update_op_table.newest_version_in_table()
    checked = 0
    for name, schemas in update_op_table.installed_schemas().items():
        aliases, writes = set(aliased_arguments(schemas)), set(written_arguments(schemas))
        may_be_new = is_newer or name.startswith("prims::")
        if (aliases or writes) and (name in table() or not may_be_new):
            assert aliases <= set(table()[name].aliases), name
            assert writes <= set(table()[name].writes), name
            checked += 1
    assert checked > 900


def test_every_family_has_a_colour():
    assert {op.family for op in table().values()} - {""} <= set(FAMILY_HUES)


X = torch.arange(24.0).view(2, 3, 4)
ARGUMENTS = [(), (0,), (0, 1), ((2, 1, 0),), ((4, 6),), (2, (2, 2)), (X,), ((1, 2, 3, 4),)]


def results_of(name):
    for arguments in ARGUMENTS:
        try:
            yield getattr(torch.ops.aten, name)(X, *arguments)
        except (AttributeError, IndexError, RuntimeError):
            continue


@pytest.mark.filterwarnings("ignore")
def test_lossless_ops_keep_each_element_once():
    names = [name for name, op in table().items() if Trait.LOSSLESS in op.traits]
    found = [(name, result) for name in names for result in results_of(name)]
    found = [(name, result) for name, result in found if result.dtype == X.dtype]  # as views check
    for name, result in found:
        assert sorted(result.flatten().tolist()) == list(range(24)), name
    assert len(dict(found)) >= 20
