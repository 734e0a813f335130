"""A Picture as a Mermaid flowchart, which GitHub and GitLab draw from a fence in Markdown."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from fxdraw.dot.picture_graph import record_fields
from fxdraw.errors import warn
from fxdraw.graph.formatting import clipped
from fxdraw.graph.longest_path import longest_path
from fxdraw.style.palette import Palette
from fxdraw.style.themes import THEMES
from fxdraw.support.terminal_text import visible
from fxdraw.views.options import View
from fxdraw.views.picture import Box, Frame, Link, Picture

#: Mermaid's defaults for `maxTextSize` and `maxEdges`. A diagram cannot raise them itself.
MAX_CHARACTERS, MAX_EDGES = 50_000, 500

_MAX_NAME, _MAX_LINE, _MAX_LABEL, _MAX_NOTE = 70, 100, 32, 400
#: The brackets that give a box its shape, by its kind. Any other has round corners.
_BRACKETS = {
    "closed": ("[[", "]]"),
    "input": ("([", "])"),
    "output": ("([", "])"),
    "sign": ("((", "))"),
    "block": ("[", "]"),
    "port": ("[", "]"),
    "tag": (">", "]"),
}
#: What Mermaid's grammar, its Markdown or HTML could take for more than text.
_SPECIAL = re.compile(
    r"""
      [^\w ,.=/()'+\-×…→]                # all but letters, digits and harmless signs
    | (?<![^\W_])_ | _(?![^\W_])         # emphasis, which cannot begin within a word
    | ^[ +\-=] | (?<=\d)[.)](?=[ ]|$)    # a list, a rule or indented code
    | (?<=[wW]{3})\.                     # a link
    | (?<=direction)[ ]                  # a statement, even within quotes
    """,
    re.VERBOSE,
)
#: Even in codes, Mermaid finds a line break in `\n`, an icon in `fa:fa-` and a formula in `$$`.
#: A word joiner, which shows nothing, goes between their characters.
_READ_AFTER_DECODING = re.compile(r"(?<=#92;)(?=n)|(?<=#58;)(?=fa-)|(?<=#36;)(?=#36;)")
_WORD_JOINER = "#8288;"


def to_mermaid(picture: Picture, view: View) -> str:
    """Return the chart, and warn if it is larger than Mermaid draws by default."""
    chart = _Chart(picture, view)
    text = "".join(f"{line}\n" for line in chart.lines())
    edges = len(picture.links)
    if picture.boxes:
        edges += 1  # an unseen one holds the caption in place
    if len(text) > MAX_CHARACTERS or edges > MAX_EDGES:
        warn(
            f"This chart has {len(text):,} characters and {edges:,} edges. Past "
            f"{MAX_CHARACTERS:,} or {MAX_EDGES:,}, Mermaid shows an error instead, unless the site "
            "raises maxTextSize and maxEdges. Draw less, with depth, focus or collapse."
        )
    return text


def _escaped(text: str, limit: int = _MAX_LINE) -> str:
    """Escape text for Mermaid, which reads "#35;" as the character 35."""
    coded = _SPECIAL.sub(lambda match: f"#{ord(match[0])};", visible(clipped(text, limit)))
    return _READ_AFTER_DECODING.sub(_WORD_JOINER, coded)


def _heading(bold: str, *others: str) -> str:
    label_text = [f"<b>{_escaped(bold, _MAX_NAME)}</b>"] if bold else []
    return " ".join([*label_text, *(_escaped(text, _MAX_NAME) for text in others if text)])


def _quoted(label: str) -> str:
    return f'"{label or " "}"'  # the grammar has no empty string


class _Chart:
    """Writes one chart. Ids are numbered, since a user's name might be a keyword like `end`."""

    def __init__(self, picture: Picture, view: View) -> None:
        self._picture, self._view, self._theme = picture, view, THEMES[view.theme]
        self._palette = Palette(self._theme, view.color, picture.boxes, metric=picture.metric)
        self._box_ids = {box.id: f"n{number}" for number, box in enumerate(picture.boxes)}
        self._frame_ids = {frame.id: f"f{number}" for number, frame in enumerate(picture.frames)}
        self._boxes_in: dict[str, list[Box]] = defaultdict(list)
        self._frames_in: dict[str, list[Frame]] = defaultdict(list)
        for box in picture.boxes:
            self._boxes_in[box.frame].append(box)
        for frame in picture.frames:
            self._frames_in[frame.parent].append(frame)

    def lines(self) -> Iterator[str]:
        yield from self._front_matter()
        yield f"flowchart {self._view.direction}"
        body = [*self._contents(""), *map(self._link, self._picture.links)]
        yield from (
            f"  {line}" for line in (*body, *self._order(), *self._caption(), *self._classes())
        )

    def _front_matter(self) -> list[str]:
        theme = self._theme
        return [
            "---",
            "config:",
            "  theme: base",
            "  themeVariables:",
            f'    lineColor: "{theme.line}"',
            f'    primaryTextColor: "{theme.text}"',
            f'    edgeLabelBackground: "{theme.background}"',
            "  flowchart:",
            "    wrappingWidth: 800",
            "    inheritDir: true",  # or a frame that no edge leaves turns sideways
            "    subGraphTitleMargin: {top: 2, bottom: 8}",
            "---",
        ]

    def _contents(self, frame_id: str) -> Iterator[str]:
        for box in self._boxes_in[frame_id]:
            opening, closing = _BRACKETS.get(box.kind, ("(", ")"))
            yield f"{self._box_ids[box.id]}{opening}{_quoted(self._box_label(box))}{closing}"
        for frame in self._frames_in[frame_id]:
            yield f"subgraph {self._frame_ids[frame.id]}[{_quoted(_frame_label(frame))}]"
            yield from (f"  {line}" for line in self._contents(frame.id))
            yield "end"

    def _box_label(self, box: Box) -> str:
        if not self._view.compact and (fields := record_fields(box)):
            return "<br>".join(_escaped(line) for lines in fields for line in lines)
        title = " ".join(filter(None, [box.title, box.repeat]))
        head = _heading("", title, box.name) if box.kind == "port" else _heading(title, box.name)
        return "<br>".join(filter(None, [head, *(_escaped(text) for _, text in box.lines)]))

    def _link(self, link: Link) -> str:
        label_text = link.label if self._view.compact else ",".join(map(str, link.operands))
        label = f"|{_quoted(_escaped(label_text, _MAX_LABEL))}|" if label_text else ""
        arrow = "-.->" if link.dashed else "-->"
        return f"{self._box_ids[link.tail]} {arrow}{label} {self._box_ids[link.head]}"

    def _order(self) -> Iterator[str]:
        """Yield invisible edges from a figure's first panel to the others, so that it leads."""
        panels = [self._frame_ids[f.id] for f in self._picture.frames if f.kind == "panel"]
        return (f"{panels[0]} ~~~ {other}" for other in panels[1:])

    def _caption(self) -> Iterator[str]:
        """Yield a box without a border, and an invisible edge that puts it after the others."""
        picture = self._picture
        if not (self._view.caption or self._palette.legend):
            return
        notes = [_escaped(line, _MAX_NOTE) for line in self._picture.caption]
        heading = f"<b>{_escaped(', '.join(filter(None, [picture.name, picture.summary])))}</b>"
        legend = " ".join(
            f"<font color='{self._palette.swatch(paint)}'>■</font> {_escaped(text)}"
            for text, paint in self._palette.legend.items()
        )
        lines = filter(
            None,
            [heading, legend, *notes] if self._view.caption else [legend],
        )
        yield f"caption[{_quoted('<br>'.join(lines))}]"
        if picture.boxes:
            yield f"{self._outermost_id(_lowest_box(picture))} ~~~ caption"

    def _outermost_id(self, box: Box) -> str:
        """Return the id of the box or its outermost frame. An edge out would stretch a panel."""
        parents = {frame.id: frame.parent for frame in self._picture.frames}
        frame_id = box.frame
        while parents.get(frame_id):
            frame_id = parents[frame_id]
        return self._frame_ids[frame_id] if frame_id else self._box_ids[box.id]

    def _classes(self) -> Iterator[str]:
        """Yield one class for each style, to keep the text short."""
        ids_by_style: dict[str, list[str]] = defaultdict(list)
        for box in self._picture.boxes:
            ids_by_style[self._box_style(box)].append(self._box_ids[box.id])
        depths = {"": 0}
        for frame in self._picture.frames:
            depths[frame.id] = depths[frame.parent] + 1
            ids_by_style[self._frame_style(frame, depths[frame.id])].append(
                self._frame_ids[frame.id]
            )
        if self._view.caption or self._palette.legend:
            ids_by_style[self._bare_style()].append("caption")
        for number, (style, ids) in enumerate(ids_by_style.items()):
            yield f"classDef c{number} {style}"
            yield f"class {','.join(ids)} c{number}"

    def _bare_style(self) -> str:
        """Return a borderless style. It has a fill, since the page may be light or dark."""
        return f"fill:{self._theme.background},stroke:none,color:{self._theme.text}"

    def _box_style(self, box: Box) -> str:
        if box.kind == "port":
            return (
                f"fill:none,stroke:none,color:{self._theme.text}"
                if box.frame
                else self._bare_style()
            )
        paint = self._palette.paint(box)
        line = self._theme.accent if box.highlighted else paint.line
        style = f"fill:{paint.fill},stroke:{line},color:{paint.text}"
        style += (
            ",stroke-width:2.5px"
            if box.emphasized or box.highlighted or box.kind == "block"
            else ""
        )
        return style + (",stroke-dasharray:5 3" if box.dashed else "")

    def _frame_style(self, frame: Frame, depth: int) -> str:
        theme = self._theme
        line = theme.line if frame.repeat or frame.kind == "graph" else theme.frame_line
        line = theme.accent if frame.highlighted else line
        style = f"fill:{theme.frame_fills[(depth - 1) % 2]},stroke:{line},color:{theme.text}"
        return style + (",stroke-dasharray:5 3" if frame.kind == "graph" else "")


def _lowest_box(picture: Picture) -> Box:
    inputs: dict[str, list[str]] = {box.id: [] for box in picture.boxes}
    for link in picture.links:
        inputs[link.head].append(link.tail)
    last = next(iter(longest_path(inputs)), picture.boxes[-1].id)
    return next(box for box in picture.boxes if box.id == last)


def _frame_label(frame: Frame) -> str:
    """Return a label of one line, since Mermaid leaves room for no more."""
    leads_with_name = frame.kind in ("module", "panel", "stage")
    first, second = (frame.name, frame.title) if leads_with_name else (frame.title, frame.name)
    rest = frame.repeat, frame.note
    return _heading(first, second, *rest) if first else _heading(second, *rest)
