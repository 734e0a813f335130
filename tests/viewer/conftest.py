"""The viewer in a real browser. Any console error or request fails a test."""

import pytest
import torch
import torchvision

import fxdraw
from tests.support import compiled_step, models, workloads


@pytest.fixture(scope="package")
def llama():
    return fxdraw.draw(workloads.llama_model(4), workloads.TOKENS, capture="export")


@pytest.fixture(scope="package")
def profiled():
    return fxdraw.profile(workloads.llama_model(2), workloads.TOKENS)


@pytest.fixture(scope="package")
def fused():
    from torch.fx.experimental.optimization import fuse

    model = torchvision.models.resnet18().eval()
    return fxdraw.diff(torch.fx.symbolic_trace(model), fuse(model))


@pytest.fixture(scope="package")
def recording():
    with fxdraw.record() as run:
        compiled = torch.compile(models.ValueBranch(), backend="aot_eager")
        compiled(torch.ones(2, 4)).sum().backward()
    return run


@pytest.fixture(scope="package")
def traced():
    return fxdraw.load(compiled_step.FOLDER / "torch-2.14.trace.gz")


@pytest.fixture(scope="package")
def html_of(tmp_path_factory):
    """Saves each drawing once."""
    saved = {}

    def path_of(drawing, source="lines"):
        if (id(drawing), source) not in saved:
            path = tmp_path_factory.mktemp("html") / "m.html"
            saved[id(drawing), source] = drawing, drawing.save(path, source=source)
        return saved[id(drawing), source][1]

    return path_of


@pytest.fixture(scope="package")
def window(browser):
    """One page for all tests, since a new one takes a second. With what went wrong in it."""
    troubles = []
    with browser.new_context() as context:
        context.set_default_timeout(20_000)
        page = context.new_page()
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(error.stack))
        page.on(
            "request",
            lambda request: request.is_navigation_request() or troubles.append(request.url),
        )
        yield page, troubles


@pytest.fixture
def visit(window, html_of):
    page, troubles = window
    troubles.clear()

    def open_drawing(drawing, fragment="", width=1400, source="lines", height=1000):
        page.goto("about:blank")
        page.set_viewport_size({"width": width, "height": height})
        page.goto(html_of(drawing, source).as_uri() + fragment)
        return page

    yield open_drawing
    assert troubles == []
