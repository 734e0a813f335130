import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

from tests.support.pictures import run_python
from tests.support.waiting import wait_for

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals and fork")

# No __main__ guard, no torch. `slow` keeps dot busy for minutes.
PRELUDE = """
import os, random, signal, sys, pydot, fxdraw
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
from fxdraw.dot.dot_graph import DotGraph
quick, slow, pick = DotGraph("quick"), DotGraph("slow"), random.Random(0).randrange
quick.add_edge(pydot.Edge("a", "b"))
for _ in range(4000):
    slow.add_edge(pydot.Edge(pick(500), pick(500)))
"""


def run(code):
    done = run_python(PRELUDE + textwrap.dedent(code))
    assert done.stderr == ""
    return done.stdout.split()


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(params=["bundled", "installed"])
def busy(request):
    """A script in the middle of a slow render, its Graphviz process, and all of its children."""
    if request.param == "installed":
        request.getfixturevalue("installed_dot")
    code = """
try:
    slow.create_svg()
except (KeyboardInterrupt, fxdraw.RenderError) as error:
    print(repr(error), b"<svg" in quick.create_svg())
"""
    env = os.environ | {"FXDRAW_ENGINE": request.param}
    command = [sys.executable, "-c", PRELUDE + code]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as script:
        try:
            (graphviz,) = wait_for(
                lambda: [c for c in script.children() if c.cpu_times().user > 0.4]
            )
            yield script, graphviz, script.children()
        finally:
            if script.poll() is None:
                script.kill()


def test_ctrl_c_stops_the_render_and_the_next_works(busy):
    script, _, children = busy
    script.send_signal(signal.SIGINT)
    assert script.communicate(timeout=30)[0] == "KeyboardInterrupt() True\n"
    assert all(map(gone, children))


def test_a_crash_is_an_error_and_the_next_render_works(busy):
    script, graphviz, _ = busy
    graphviz.send_signal(signal.SIGSEGV)
    said = script.communicate(timeout=30)[0]
    assert "Segmentation fault" in said
    assert said.endswith("True\n")


def test_no_child_outlives_a_killed_parent(busy):
    script, _, children = busy
    script.kill()
    assert wait_for(lambda: all(map(gone, children)))


def test_time_limit():
    assert run("""
        try:
            slow.configure(timeout=0.3).create_svg()
        except TimeoutError as error:
            print(type(error).__name__, b"<svg" in quick.create_svg())
    """) == ["RenderTimeout", "True"]


def test_one_process_serves_many_threads_in_turn():
    assert run("""
        import psutil, threading
        seen = set()
        for _ in range(3):
            thread = threading.Thread(target=quick.create_svg)
            thread.start(), thread.join()
            seen |= {child.pid for child in psutil.Process().children()}
        print(len(seen), "torch" in sys.modules)
    """) == ["2", "False"]  # Graphviz and its guard


def test_both_sides_of_a_fork_render():
    assert run("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        expected = quick.create_svg()
        child = os.fork()
        same = all(quick.create_svg() == expected for _ in range(20))
        if child == 0:
            sys.exit(0 if same else 1)
        print(same, os.waitpid(child, 0)[1], quick.create_svg() == expected)
    """) == ["True", "0", "True"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_graphviz_process_loads_no_torch():
    from fxdraw.render import bundled
    from tests.support.pictures import small_dot

    small_dot().create_svg()
    libraries = Path(f"/proc/{bundled._idle[-1]._process.pid}/maps").read_text()
    assert "libgvc" in libraries
    assert "libtorch" not in libraries
