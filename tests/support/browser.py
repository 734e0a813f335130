"""A real browser, and servers on 127.0.0.1 for it to visit."""

import contextlib
import socket
import subprocess

from playwright.sync_api import sync_playwright

from tests.support.waiting import wait_for

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextlib.contextmanager
def launched(program):
    with sync_playwright() as playwright:
        if "firefox" in program:  # this channel drives an ordinary Firefox, by WebDriver BiDi
            yield playwright.firefox.launch(executable_path=program, channel="moz-firefox")
        else:
            yield playwright.chromium.launch(executable_path=program, args=QUIET)


@contextlib.contextmanager
def local_page(browser, port):
    """A page that can reach this port, and nothing else."""
    with browser.new_context(viewport={"width": 1400, "height": 1000}) as context:
        origin = f"http://127.0.0.1:{port}/"
        context.route(
            lambda url: not url.startswith((origin, "blob:")), lambda route: route.abort()
        )
        context.set_default_timeout(25_000)
        yield context.new_page()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(process, port):
    assert process.poll() is None, "The server has ended."
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def server(command, port, **options):
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            wait_for(lambda: is_listening(process, port), seconds=120)
            yield
        finally:
            process.terminate()
