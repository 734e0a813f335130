"""Clocks and memory gauges for the benchmarks."""

import contextlib
import json
import os
import platform
import statistics
import subprocess
import sys
import threading
import time

import psutil


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def medians(actions, rounds):
    """Takes the actions in turn, so that a busy moment falls on all alike."""
    times = [[seconds(action) for action in actions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times)]


def resident_megabytes():
    """Of this process and all of its children."""
    total = 0
    for process in psutil.Process(), *psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            # A child that has not yet started its program still shares our memory.
            if process.pid == os.getpid() or process.cmdline() != psutil.Process().cmdline():
                total += process.memory_info().rss
    return total / 1e6


def peak_megabytes(action):
    samples, done = [resident_megabytes()], threading.Event()

    def sample():
        while not done.wait(0.05):
            samples.append(resident_megabytes())

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        action()
    finally:
        done.set()
        thread.join()
    return max(*samples, resident_megabytes())


def in_fresh_process(module, *words):
    """Runs `python -m module --one words...`, which prints its figures as a last line of JSON."""
    command = [sys.executable, "-W", "ignore", "-m", module, "--one", *words]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def machine():
    import torch

    system = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    return f"{system}, Python {platform.python_version()}, torch {torch.__version__}"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
