import os
import sys

import hypothesis
import pytest

from tests.support.hub import local_hub
from tests.support.programs import program

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def fresh_compiler():
    """What one test compiled would change what the next one records."""
    yield
    if "torch._dynamo" in sys.modules:
        sys.modules["torch"].compiler.reset()


@pytest.fixture
def installed_dot():
    return program("dot")


@pytest.fixture
def cpp_compiler():
    return program("g++")


@pytest.fixture
def no_dot(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.fixture
def in_tmp(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def browser():
    from tests.support.browser import launched

    with launched(program(os.environ.get("FXDRAW_BROWSER", "chromium"))) as running:
        yield running


@pytest.fixture
def mesh():
    """Four ranks, of which this process is the first and the others are not there."""
    import torch.distributed
    from torch.distributed.device_mesh import init_device_mesh
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=0, world_size=4, store=FakeStore())
    yield init_device_mesh("cpu", (4,))
    torch.distributed.destroy_process_group()


@pytest.fixture
def hub(in_tmp, tmp_path_factory):
    with local_hub(tmp_path_factory.mktemp("hub"), tmp_path_factory.mktemp("cache")) as server:
        yield server
