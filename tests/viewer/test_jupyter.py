"""The drawer, a drawing and a diff in a real JupyterLab."""

import os
import sys

import nbformat
import pytest
from playwright.sync_api import expect

from tests.support.browser import free_port, local_page, server
from tests.support.waiting import wait_for

CELLS = [
    """import torch, torchvision, fxdraw
model = torchvision.models.resnet18().eval()
traced = torch.fx.symbolic_trace(model)
fxdraw.FxGraphDrawer(traced, "resnet18")""",
    "fxdraw.draw(model)",
    "from torch.fx.experimental.optimization import fuse\nfxdraw.diff(traced, fuse(model))",
]
#: The first box of each output.
FIRST = ["#node1", '[data-id="x"]', '[data-id="x"]']
BOUNDS = "element => element.getBoundingClientRect().toJSON()"


@pytest.fixture
def lab(browser, tmp_path):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "n.ipynb")
    port = free_port()
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += [f"--port={port}", "--IdentityProvider.token=test", "--ServerApp.port_retries=0"]
    command += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    folders = {
        f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")
    }
    with (
        server(command, port, cwd=tmp_path, env=os.environ | folders),
        local_page(browser, port) as page,
    ):
        page.set_default_timeout(120_000)
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"http://127.0.0.1:{port}/lab/tree/n.ipynb?token=test")
        page.get_by_text("| Idle").wait_for()
        yield page


def output(page, number):
    """Scrolled to, since JupyterLab lays out only the cells that are near."""
    cell = page.locator(f'.jp-Cell[data-windowed-list-index="{number}"]')
    cell.locator("iframe.fxdraw").evaluate("frame => frame.scrollIntoView({block: 'center'})")
    return cell.frame_locator("iframe.fxdraw")


def assert_each_opens_on_its_input(page):
    for number, selector in enumerate(FIRST):
        frame = output(page, number)
        expect(frame.locator(selector)).to_be_in_viewport(ratio=0.99, timeout=60_000)
        first, painted, canvas = (
            frame.locator(each).evaluate(BOUNDS) for each in (selector, "#world", "#canvas")
        )
        assert first["top"] - canvas["top"] < 60 and first["height"] > 15
        # A picture that fits is centred as a whole, so its input may be a little to one side.
        middle = first["x"] + first["width"] / 2
        assert middle == pytest.approx(canvas["width"] / 2, abs=canvas["width"] / 6)
        assert painted["left"] > 0


def assert_the_wheel_scrolls_the_notebook_until_a_click(page):
    first = output(page, 0).locator(FIRST[0])
    frame = page.locator("iframe.fxdraw").first

    def tops():
        return frame.bounding_box()["y"], first.evaluate(BOUNDS)["y"]

    def turn_wheel():
        """How far the frame moves in the notebook, and the picture in the frame."""
        before = tops()
        page.mouse.wheel(0, 60)
        wait_for(lambda: round(sum(before) - sum(tops())) >= 60)
        page.wait_for_timeout(700)  # in case the other one moves too
        return [round(old - new) for old, new in zip(before, tops())]

    frame.hover()
    assert turn_wheel() == [60, 0]
    page.mouse.down(), page.mouse.up()
    assert turn_wheel() == [0, 60]
    width = first.evaluate(BOUNDS)["width"]
    output(page, 0).locator("#zoom-in").click()
    assert first.evaluate(BOUNDS)["width"] == pytest.approx(1.3 * width, rel=0.01)


def test_where_outputs_open_after_a_run_a_reload_and_without_trust(lab, tmp_path):
    lab.locator(".jp-Cell .cm-content").first.click()
    for number in range(len(CELLS)):
        lab.keyboard.press("Shift+Enter")
        output(lab, number)
    assert_each_opens_on_its_input(lab)
    assert_the_wheel_scrolls_the_notebook_until_a_click(lab)

    viewer = output(lab, 1)
    viewer.locator("#search").fill("layer3.1.conv2")
    viewer.locator("#search").press("Enter")
    expect(viewer.locator("#panel")).to_contain_text("parameter layer3.1.conv2.weight")
    viewer.locator("#back").click()
    expect(viewer.locator("#panel")).to_be_hidden()
    assert viewer.locator("body").evaluate("() => origin") == "null"

    with lab.expect_response(
        lambda response: response.request.method == "PUT" and "n.ipynb" in response.url
    ):
        lab.locator('[data-command="docmanager:save"]').first.click()
    lab.reload()
    assert_each_opens_on_its_input(lab)

    path = tmp_path / "n.ipynb"
    path.write_text(path.read_text().replace("import torch,", "import  torch,"))  # so, not trusted
    lab.reload()
    picture = lab.locator(".jp-OutputArea-output img").first
    picture.wait_for()
    assert lab.locator("iframe.fxdraw").count() == 0
    assert picture.bounding_box()["width"] < 1400
