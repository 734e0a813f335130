"""Reading a log of 50 MB and one of 500 MB, with ten times the graphs and with the same graphs.

python -m tests.benchmarks.large_log
"""

import gzip
import json
import re
import sys
import tempfile
import time
from pathlib import Path

import fxdraw
from tests.benchmarks import measuring
from tests.support import compiled_step

#: Of a long run's log, most is guards and other messages that hold no graph.
OTHER = "V1225 19:40:08.145000 26679 torch/_dynamo/guards.py:3064] [0/0] [__guards] | +- "
OTHER += "check_tensor(L['self']._modules['fc']._parameters['weight'], Parameter, size=[8, 4])\n"


def write_log(path, megabytes, graphs_grow):
    sample = gzip.decompress((compiled_step.FOLDER / "torch-2.14.log.gz").read_bytes()).decode()
    filler = OTHER * (10**6 // len(OTHER))
    with path.open("w") as file:
        for count in range(megabytes):
            own = sample if graphs_grow or count < 50 else ""
            file.write(own + filler[filler.index("\n", len(own)) + 1 :])


def figures(path):
    load, start = fxdraw.load, time.perf_counter()
    count = len(load(path).graphs)
    seconds = time.perf_counter() - start
    # Not getrusage, which counts the parent's memory too.
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return count, seconds, int(peak[1]) * 1024 / 1e6


if __name__ == "__main__":
    if "--one" in sys.argv:
        print(json.dumps(figures(sys.argv[-1])))
    else:
        print(measuring.machine())
        with tempfile.TemporaryDirectory() as folder:
            for size, graphs_grow in (50, True), (500, True), (500, False):
                write_log(log := Path(folder) / "run.log", size, graphs_grow)
                count, seconds, peak = measuring.in_fresh_process(__spec__.name, str(log))
                measuring.print_row(
                    f"{size} MB", f"{count:,} graphs", f"{seconds:.1f} s", f"{peak:.0f} MB"
                )
