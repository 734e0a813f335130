"""Time and memory of draw(graph, inputs).render("svg"), at one size and at ten times that.

python -m tests.benchmarks.growth [SHAPE...]
"""

import json
import sys

import fxdraw
from tests.benchmarks import measuring
from tests.support.growing_graphs import SHAPES


def figures(name, scale):
    build, size = SHAPES[name]
    fxdraw.draw(*build(8)).render()  # torch and Graphviz start up
    module, inputs = build(size * int(scale))

    def action():
        return fxdraw.draw(module, inputs).render()

    before, seconds = measuring.resident_megabytes(), []
    peak = measuring.peak_megabytes(lambda: seconds.extend(measuring.medians([action], 3)))
    return len(module.graph.nodes), seconds[0], peak - before


if __name__ == "__main__":
    if "--one" in sys.argv:
        print(json.dumps(figures(*sys.argv[-2:])))
    else:
        print(measuring.machine())
        measuring.print_row("Graph", "Nodes", "1×", "10×", "Time", "Added memory")
        for name in sys.argv[1:] or SHAPES:
            small, large = (measuring.in_fresh_process(__spec__.name, name, s) for s in ("1", "10"))
            cells = (f"{seconds:.3g} s, {added:.0f} MB" for _, seconds, added in (small, large))
            ratios = (f"{large[at] / small[at]:.1f}×" for at in (1, 2))
            measuring.print_row(name, f"{small[0]:,}", *cells, *ratios)
