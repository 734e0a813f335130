"""How many architectures of an atlas draw, have sound geometry, and are legible on a page.

python -m scripts.atlas --quick build/atlas
python -m tests.benchmarks.sweep build/atlas
"""

import collections
import sys
from pathlib import Path

from scripts.atlas.entries import entries_in
from tests.benchmarks import measuring
from tests.support import svg_geometry
from tests.support.figures import printed_size

COLUMNS = "Tried", "Builds", "Draws", "Of those, in part", "Sound", "6 pt at 6.9 in"


def verdicts(entry, atlas):
    """The columns in which it counts."""
    draws = entry.outcome.startswith("draws")
    svg = (entry.folder(atlas) / "figure.svg").read_bytes() if draws else None
    is_sound, is_legible = (draws and check(svg) for check in (has_sound_geometry, reaches_6_pt))
    builds, is_partial = entry.outcome != "does not build", entry.outcome == "draws in part"
    return dict(zip(COLUMNS, (True, builds, draws, is_partial, is_sound, is_legible)))


def has_sound_geometry(svg):
    return svg_geometry.measure(svg, may_be_turned=True).sound


def reaches_6_pt(svg):
    return printed_size(svg) >= 5.995


if __name__ == "__main__":
    atlas, tallies = Path(sys.argv[1]), collections.defaultdict(collections.Counter)
    for entry in entries_in(atlas):
        found = verdicts(entry, atlas)
        for row in entry.library, "all":
            tallies[row].update(column for column in COLUMNS if found[column])
        if short := [name for name in COLUMNS[4:] if found["Draws"] and not found[name]]:
            print(f"{entry.library}/{entry.name} is not: {', '.join(short)}")
    measuring.print_row("Library", *COLUMNS)
    for library in sorted(tallies, key="all".__eq__):
        measuring.print_row(library, *(str(tallies[library][column]) for column in COLUMNS))
