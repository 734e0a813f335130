"""Build the atlas. Started again, it goes on where it was interrupted.

python -m scripts.atlas FOLDER [LIBRARY | LIBRARY/NAME]...

It needs the extras hf and pptx, torchvision, and a system that can fork.
"""

from __future__ import annotations

import argparse
import multiprocessing
import multiprocessing.connection
import os
import signal
import warnings
from collections.abc import Iterator
from pathlib import Path

import torch

import fxdraw
from scripts.atlas.architectures import LIBRARIES
from scripts.atlas.entries import RECORD, Entry, entries_in, make_entry
from scripts.atlas.pages import write_pages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("choices", nargs="*", help="as in timm or transformers/bert (default: all)")
    parser.add_argument("--quick", action="store_true", help="only SVG and JSON, at fixed sizes")
    parser.add_argument("--seconds", type=int, default=600, help="the limit for one model")
    options = parser.parse_args()
    os.environ["HF_HUB_OFFLINE"] = "1"  # some default configurations name a repository
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    atlas = options.folder.resolve()
    done = {(e.library, e.name) for e in entries_in(atlas) if options.quick or not e.is_quick}
    chosen = _chosen(options.choices or list(LIBRARIES), parser)
    _make_all([Entry(*each, options.quick) for each in chosen if each not in done], options)
    print(write_pages(atlas))


def _chosen(choices: list[str], parser: argparse.ArgumentParser) -> Iterator[tuple[str, str]]:
    for choice in choices:
        library, _, name = choice.partition("/")
        names = LIBRARIES[library].names() if library in LIBRARIES else []
        if not names or (name and name not in names):
            parser.error(f"there is no {choice}. The libraries are {', '.join(LIBRARIES)}.")
        yield from ((library, each) for each in ([name] if name else names))


def _make_all(waiting: list[Entry], options: argparse.Namespace) -> None:
    """Give each model a process of its own, so that one which crashes or hangs ends alone."""
    atlas, context = options.folder.resolve(), multiprocessing.get_context("fork")
    if waiting:
        _import_what_all_need({each.library for each in waiting})
    running = {}
    while waiting or running:
        while waiting and len(running) < (os.cpu_count() or 1):
            entry = waiting.pop(0)
            entry.folder(atlas).mkdir(parents=True, exist_ok=True)
            (entry.folder(atlas) / RECORD).unlink(missing_ok=True)
            process = context.Process(target=_make_one, args=(entry, atlas, options), daemon=True)
            process.start()
            running[process.sentinel] = process, entry
        for sentinel in multiprocessing.connection.wait(list(running)):
            process, entry = running.pop(sentinel)
            process.join()
            if not (entry.folder(atlas) / RECORD).exists():
                entry.outcome, entry.reason = "fails", _why_it_ended(process.exitcode, options)
                entry.save(atlas)
            print(f"{entry.library}/{entry.name}", flush=True)


def _import_what_all_need(libraries: set[str]) -> None:
    if libraries & {"transformers", "timm"}:
        from transformers import BertModel, TimmWrapperModel  # noqa: F401
    with torch.device("meta"):
        layer = torch.nn.TransformerEncoderLayer(8, 2)
    fxdraw.figure(layer, torch.ones(1, 1, 8)).to_pydot()


def _make_one(entry: Entry, atlas: Path, options: argparse.Namespace) -> None:
    torch.set_num_threads(1)  # after a fork, or autograd's threads race to make a new pool
    signal.alarm(options.seconds)
    make_entry(entry, atlas)


def _why_it_ended(status: int | None, options: argparse.Namespace) -> str:
    if status == -signal.SIGALRM:
        return f"It took over {options.seconds} seconds."
    cause = ", as it does when memory runs out" if status == -signal.SIGKILL else ""
    return f"Its process ended with status {status}{cause}."


if __name__ == "__main__":
    main()
