"""The HTML viewer in a real JupyterLab."""

import os
import sys
from pathlib import Path

import nbclient
import nbformat
from playwright.sync_api import expect

from tests.support.browser import free_port, local_page, server


def test_in_jupyterlab(browser, tmp_path):
    notebook = nbformat.read(
        Path(__file__).parents[2] / "examples" / "notebook.ipynb", as_version=4
    )
    notebook.cells = [
        nbformat.v4.new_code_cell("import torch, torchvision\n" + notebook.cells[-1].source)
    ]
    nbformat.write(nbclient.execute(notebook, timeout=300), tmp_path / "n.ipynb")  # so, not trusted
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
        page.goto(f"http://127.0.0.1:{port}/lab/tree/n.ipynb?token=test")
        picture = page.locator(".jp-OutputArea-output img")
        picture.wait_for()
        assert page.locator("iframe.fxdraw").count() == 0
        page.get_by_text("| Idle").wait_for()
        page.locator(".jp-Cell .cm-content").first.click()
        page.keyboard.press("Control+Enter")
        viewer = page.frame_locator("iframe.fxdraw")
        viewer.locator("#search").fill("layer3.1.conv2")
        viewer.locator("#search").press("Enter")
        expect(viewer.locator("#panel")).to_contain_text("shape=(1, 256, 14, 14)")
        expect(picture).to_be_hidden()
        assert viewer.locator("body").evaluate("() => origin") == "null"
