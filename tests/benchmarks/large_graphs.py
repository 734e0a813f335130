"""Construction plus create_svg(), beside torch's drawer with the `dot` on PATH.

python -m tests.benchmarks.large_graphs [--slow-peers] [--cap SECONDS] [WORKLOAD...]
"""

import argparse
import contextlib
import io
import json
import threading

import psutil
from torch.fx.passes.graph_drawer import FxGraphDrawer as TorchDrawer

from fxdraw import FxGraphDrawer
from fxdraw.render.engines import render
from fxdraw.render.request import Request, Settings
from tests.benchmarks import measuring
from tests.support.layout_quality import quality
from tests.support.svg_geometry import measure
from tests.support.workloads import WORKLOADS

QUICK_PEERS = ("resnet18", "resnet152", "llama8")
NO_PEER = ("ladder5k", "ladder50k")


def capped(action, cap):
    """Seconds, or None if the peer's dot had to be stopped."""
    stopped = threading.Event()

    def stop():
        stopped.set()
        for child in psutil.Process().children():
            if child.name() == "dot":
                child.kill()

    timer = threading.Timer(cap, stop)
    timer.start()
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            return measuring.seconds(action)
    except AssertionError:  # pydot's word for a failed dot
        if not stopped.is_set():
            raise
        return None
    finally:
        timer.cancel()


def figures(name, options):
    gm = WORKLOADS[name]()

    def ours():
        return FxGraphDrawer(gm, name).get_dot_graph().create_svg()

    def peer():
        return TorchDrawer(gm, name).get_dot_graph().create_svg()

    found = {}
    if name in NO_PEER:
        before = measuring.resident_megabytes()
        found["peak"] = measuring.peak_megabytes(ours)
        found["added"] = found["peak"] - before
    else:
        found["first"] = measuring.seconds(ours)
    dot = FxGraphDrawer(gm, name).get_dot_graph()
    geometry = measure(dot.create_svg()) if options.check else None
    if geometry:
        edges = {(edge.get_source(), edge.get_destination()) for edge in dot.get_edges()}
        assert (geometry.nodes, geometry.edges) == (set(dot.obj_dict["nodes"]), edges)
        assert geometry.sound, geometry
        tidiness = quality(dot.create_svg())
        found |= {"crossings": tidiness.crossings, "length": tidiness.length / len(edges)}
    found["boxes"] = len(dot.obj_dict["nodes"])
    painting = Request(dot.create_dot(), "svg", "nop2")
    del dot, geometry

    actions = [ours, lambda: render(painting, Settings())] + [peer] * (name in QUICK_PEERS)
    rounds = 41 if found["boxes"] < 300 else 5 if found["boxes"] < 10_000 else 3
    found |= zip(("ours", "paint", "peer"), measuring.medians(actions, rounds))
    if options.slow_peers and name not in QUICK_PEERS + NO_PEER:
        found["peer"] = capped(peer, options.cap)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--slow-peers", action="store_true", help="takes up to four caps")
    parser.add_argument("--cap", type=float, default=300)
    parser.add_argument(
        "--check", action="store_true", help="also assert sound geometry, and measure it"
    )
    parser.add_argument("--one", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        print(json.dumps(figures(options.workloads[0], options)))
        return

    flags = [f"--cap={options.cap}", *["--slow-peers"] * options.slow_peers]
    flags += ["--check"] * options.check
    print(measuring.machine())
    heads = "Workload", "Boxes", "fxdraw (s)", "First (s)", "torch (s)", "Speed-up", "× painting"
    measuring.print_row(*heads, "Peak MB (added)", "Crossings", "Mean edge (pt)")
    for name in options.workloads:
        row = measuring.in_fresh_process(__spec__.name, name, *flags)
        peer, over = row.get("peer") or options.cap, "over " * (row.get("peer") is None)
        measuring.print_row(
            name,
            f"{row['boxes']:,}",
            f"{row['ours']:.3g}",
            f"{row['first']:.2f}" if "first" in row else "",
            f"{over}{peer:.3g}" if "peer" in row else "",
            f"{over}{peer / row['ours']:.3g}×" if "peer" in row else "",
            f"{row['ours'] / row['paint']:.1f}",
            f"{row['peak']:.0f} ({row['added']:.0f})" if "peak" in row else "",
            *([f"{row['crossings']:,}", f"{row['length']:,.0f}"] if options.check else []),
        )


if __name__ == "__main__":
    main()
