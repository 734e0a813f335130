"""Real Netron and real TensorBoard open what fxdraw writes."""

import os
import re
import sys

import netron
import pytest
from playwright.sync_api import expect

from tests.support.browser import free_port, local_page, server
from tests.support.models import OLD_TRANSFORMERS
from tests.support.waiting import wait_for


def keep(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


@pytest.fixture
def in_netron(browser, tmp_path):
    port = free_port()
    with local_page(browser, port) as page:
        # Netron locks itself 180 days after its build, and asks for consent to call home.
        page.clock.set_system_time("2025-01-01")
        page.context.add_cookies(
            [{"name": "consent", "value": "1", "url": f"http://127.0.0.1:{port}"}]
        )

        def visit(drawing, extension):
            netron.start(
                str(drawing.save(tmp_path / f"m.{extension}")), ("127.0.0.1", port), browse=False
            )
            page.goto(f"http://127.0.0.1:{port}/")
            page.wait_for_selector("body.default .graph-node")
            return page

        yield visit
        netron.stop()


def said(page):
    return set(re.findall(r">([^<>]+)</t", page.locator("#canvas").inner_html()))  # eval is off


@pytest.mark.parametrize(
    ("model", "outer", "opened", "inner"),
    [
        ("resnet18", {"Conv2d", "Sequential", "1×64×56×56"}, "Sequential", {"BasicBlock"}),
        (
            "llama",
            {"LlamaModel", "Linear", "1×seq×64"},
            "LlamaModel",
            {"LlamaDecoderLayer", "1×seq×64"},
        ),
        ("cond", {"linear", "cond", "cond_true_graph", "output"}, None, None),
        ("custom", {"relu", "soften", "417"}, None, None),
    ],
)
def test_onnx_in_netron(model, outer, opened, inner, drawings, in_netron):
    page = in_netron(drawings[model], "onnx")
    keep(page, f"onnx-{model}")
    assert outer <= said(page)
    if opened:
        node = page.locator(".graph-node", has_text=opened).first
        node.locator(".node-item").nth(1).click()
        page.wait_for_selector(f".graph-node:has-text('{max(inner)}')")
        assert inner <= said(page)


@pytest.mark.parametrize(
    ("model", "names", "colored"),
    [
        (
            "resnet18",
            {"1×64×56×56", "MaxPool2d"},
            {"Conv2d": "rgb(51, 85, 136)", "ReLU": "rgb(112, 41, 33)"},
        ),
        (
            "llama",
            {"input_ids", "logits"},
            {
                "SiLU" if OLD_TRANSFORMERS else "silu": "rgb(112, 41, 33)",
                "view": "rgb(108, 79, 71)",
            },
        ),
        ("cond", {"cond", "sin", "rsub"}, {"linear": "rgb(51, 85, 136)"}),
        ("custom", {"fxdraw_cases::soften"}, {"relu": "rgb(112, 41, 33)"}),
    ],
)
def test_netron_format_has_colours(model, names, colored, drawings, in_netron):
    page = in_netron(drawings[model], "netron")
    keep(page, f"netron-{model}")
    assert names <= said(page)
    for name, color in colored.items():
        header = page.locator(f".node-item:has(text:text-is('{name}')) path").first
        expect(header).to_have_css("fill", color)


def test_tensorboard(drawings, browser, tmp_path):
    expected = {
        "resnet18": {"Sequential[layer1]", "Conv2d[conv1]", "flatten"},
        "llama": {"LlamaModel[model]", "Linear[lm_head]"},
        "cond": {"cond", "if true[Gate_true_graph_0]"},
        "custom": {"soften", "relu"},
    }
    for name in expected:
        drawings[name].to_tensorboard(tmp_path / name)
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "tensorboard.main",
        f"--logdir={tmp_path}",
        "--load_fast=false",
    ]

    def has_read_all_runs(page):
        runs = page.request.get(f"http://127.0.0.1:{port}/data/plugin/graphs/info").json()
        return len(runs) == 4

    with server([*command, "--host=127.0.0.1", f"--port={port}"], port):
        for name, nodes in expected.items():
            with local_page(browser, port) as page:
                wait_for(lambda: has_read_all_runs(page))
                page.goto(f"http://127.0.0.1:{port}/#graphs")
                page.wait_for_selector("tf-graph-scene g.node", state="attached")
                page.locator("tf-graph-controls paper-dropdown-menu").first.click()
                page.locator("tf-graph-controls paper-item", has_text=name).click()
                for node in nodes:
                    page.wait_for_selector(
                        f'tf-graph-scene g.node[data-name="{node}"]', state="attached"
                    )
                keep(page, f"tensorboard-{name}")
                assert page.locator("tf-graph-scene .edge textPath").count() > 0  # shapes on edges
