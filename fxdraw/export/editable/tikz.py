"""A picture as TikZ, in a file that compiles alone and that a paper can `\\input` too."""

from __future__ import annotations

import itertools
import unicodedata
from collections.abc import Iterator

from fxdraw.export.editable.geometry import Arrow, Geometry, Run, Shape, Text, side_of
from fxdraw.layout.problem import Point

_PREAMBLE = r"""% Compile this file as it is, or \input it in a document that has \usepackage{tikz}.
\ifcsname tikzpicture\endcsname\else
  \documentclass{article}
  \usepackage[paperwidth=WIDTHbp, paperheight=HEIGHTbp, margin=0pt]{geometry}
  \usepackage{tikz}
  \pagestyle{empty}\parindent=0pt\topskip=0pt
  \begin{document}\def\fxdrawend{\end{document}}%
\fi
\begingroup
% \fxtext{size}{colour}{words} is a run of text, and \fxletter a letter that pdfTeX lacks.
\def\fxtext#1#2#3{{\fontsize{#1bp}{#1bp}\selectfont\color{#2}%
  \vrule width0pt height.93em depth.24em#3}}%
\def\fxletter#1#2{\ifdefined\Umathchar#2\else[U+#1]\fi}%
"""
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_GREEK_NAMES = """alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho
    sigma tau upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"""
_SPELLINGS = {
    **{letter: f"\\{letter}" for letter in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    # Braces keep these out of ligatures, and numbers out of the reach of a language's shorthands.
    **{letter: f"{{{letter}}}" for letter in "-,'[]"},
    **{letter: f"{{\\char{ord(letter)}}}" for letter in '"`<>|!?:;'},
    "×": r"\texttimes{}",
    "·": r"\textperiodcentered{}",
    "±": r"\textpm{}",
    "²": r"\texttwosuperior{}",
    "µ": r"\textmu{}",
    "…": r"\dots{}",
    "\N{EN DASH}": "--",
    "\N{MINUS SIGN}": "$-$",
    "→": r"$\rightarrow$",
    "←": r"$\leftarrow$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "■": r"\rule{.6em}{.6em}",
    **{letter: f"$\\{name}$" for letter, name in zip(_GREEK, _GREEK_NAMES.split(), strict=True)},
}
_FAMILIES = {
    "arial": "phv",
    "helvetica": "phv",
    "times": "ptm",
    "courier": "pcr",
    "palatino": "ppl",
}
_ANCHORS = ("north", "west", "south", "east")
#: TeX's lengths end a little above 16,000 points.
_MAX_SIDE = 14_000


def to_tikz(geometry: Geometry) -> bytes:
    return _Writer(geometry).text().encode()


def escaped(text: str) -> str:
    spelled = "".join(map(_letter, unicodedata.normalize("NFC", text)))
    return spelled.replace("  ", r"\ \ ")


def _letter(letter: str) -> str:
    if letter in _SPELLINGS:
        return _SPELLINGS[letter]
    is_latin = "À" <= letter <= "ÿ" and letter.isalpha()
    if (letter.isascii() and letter.isprintable()) or is_latin:
        return letter
    return f"\\fxletter{{{ord(letter):04X}}}{{{letter if letter.isprintable() else ''}}}"


class _Writer:
    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self._scale = min(geometry.scale, _MAX_SIDE / max(geometry.width, geometry.height))
        self._colors: dict[str, str] = {}
        #: The name of each style of shapes, by its settings.
        self._styles: dict[str, str] = {}
        self._names: dict[Shape, str] = {}

    def text(self) -> str:
        geometry, body = self._geometry, list(self._body())
        width, height = (self._number(side + 1) for side in (geometry.width, geometry.height))
        styles = ",\n".join(f"  {style}" for style in self._all_styles())
        return "".join(
            [
                _PREAMBLE.replace("WIDTH", width).replace("HEIGHT", height),
                *(f"\\definecolor{{{n}}}{{HTML}}{{{c[1:]}}}%\n" for c, n in self._colors.items()),
                f"\\begin{{tikzpicture}}[x=1bp, y=-1bp,\n{styles}]\n",
                *(f"{line}\n" for line in body),
                "\\end{tikzpicture}%\n\\endgroup\\csname fxdrawend\\endcsname\n",
            ]
        )

    def _all_styles(self) -> list[str]:
        family = _FAMILIES.get(self._geometry.font.lower().partition(" ")[0], r"\familydefault")
        font = rf"\fontencoding{{T1}}\fontfamily{{{family}}}\fontsize{{1}}{{0}}\selectfont"
        pen = f"line width={self._number(0.9)}bp, rounded corners={self._number(2)}bp"
        return [
            f"fx text/.style={{inner sep=0pt, outer sep=0pt, align=center, font={font}}}",
            "fx title/.style={fx text, align=left, anchor=north west}",
            f"fx arrow/.style={{-latex, {pen}}}",
            *(f"{name}/.style={{fx text, {settings}}}" for settings, name in self._styles.items()),
        ]

    def _body(self) -> Iterator[str]:
        geometry = self._geometry
        whole = f"(0,0) rectangle {self._point((geometry.width, geometry.height))}"
        paper = (
            "" if geometry.background == "#FFFFFF" else f", fill={self._color(geometry.background)}"
        )
        yield f"\\path[use as bounding box{paper}] {whole};"
        for shape in geometry.shapes:
            yield from self._shape(shape, (0, 0))
        yield from (self._arrow(arrow, (0, 0)) for arrow in geometry.arrows.get(None, ()))
        if caption := geometry.caption:
            yield f"\\node[fx title] at {self._point(caption.box[:2])} {{{self._lines(caption)}}};"

    def _number(self, points: float) -> str:
        return f"{round(points * self._scale, 2) + 0:g}"

    def _point(self, point: Point, origin: Point = (0, 0)) -> str:
        return f"({self._number(point[0] - origin[0])},{self._number(point[1] - origin[1])})"

    def _color(self, color: str) -> str:
        return (
            self._colors.setdefault(color, f"fxcolor{len(self._colors) + 1}") if color else "none"
        )

    def _lines(self, text: Text | None) -> str:
        return r"\\".join("".join(map(self._run, line)) for line in text.lines) if text else ""

    def _run(self, run: Run) -> str:
        words = r"\bfseries " * run.is_bold + escaped(run.text)
        return f"\\fxtext{{{self._number(run.size)}}}{{{self._color(run.color)}}}{{{words}}}"

    def _style(self, shape: Shape) -> str:
        settings = f"fill={self._color(shape.fill)}, draw={self._color(shape.line)}"
        settings += f", line width={self._number(shape.pen)}bp"
        settings += ", circle" if shape.kind == "sign" else f", rounded corners={self._number(4)}bp"
        if settings not in self._styles:
            name = f"fx {shape.family if shape.kind == 'box' and shape.family else shape.kind}"
            wishes = itertools.chain([name], (f"{name} {number}" for number in itertools.count(2)))
            self._styles[settings] = next(w for w in wishes if w not in self._styles.values())
        return self._styles[settings] + ", dashed" * shape.is_dashed

    def _shape(self, shape: Shape, origin: Point) -> Iterator[str]:
        name, box = self._names.setdefault(shape, f"n{len(self._names) + 1}"), shape.box
        width, height = self._number(box.width), self._number(box.height)
        size = f"minimum width={width}bp, minimum height={height}bp"
        start = f"\\node[{self._style(shape)}, {size}] ({name}) at"
        if shape.kind != "frame":
            for sheet in shape.children:
                yield from self._shape(sheet, origin)
            words = self._lines(shape.text)
            if shape.kind == "sign":  # or the text would widen the circle
                words = rf"\makebox[0pt]{{\smash{{\lower{self._number(2.6)}bp\hbox{{{words}}}}}}}"
            yield f"{start} {self._point(box.center, origin)} {{{words}}};"
            return
        inner = box[:2]
        yield f"\\begin{{scope}}[shift={{{self._point(inner, origin)}}}]"
        yield f"  {start} {self._point(box.center, inner)} {{}};"
        if shape.text:
            place = self._point(shape.text.box[:2], inner)
            yield f"  \\node[fx title] at {place} {{{self._lines(shape.text)}}};"
        yield from (f"  {line}" for child in shape.children for line in self._shape(child, inner))
        yield from (
            f"  {self._arrow(each, inner)}" for each in self._geometry.arrows.get(shape, ())
        )
        yield "\\end{scope}"

    def _end(self, shape: Shape, point: Point) -> str:
        """Return a point on a shape's border in terms of the shape, so that it moves with it."""
        side = side_of(shape, point)
        shift = (point[0] - shape.box.center[0], shape.box.center[1] - point[1])[side % 2]
        option = f"[{'xy'[side % 2]}shift={self._number(shift)}bp]" if abs(shift) > 0.3 else ""
        return f"({option}{self._names[shape]}.{_ANCHORS[side]})"

    def _arrow(self, arrow: Arrow, origin: Point) -> str:
        points = arrow.curve or arrow.corners
        path, end = self._end(arrow.tail, points[0]), self._end(arrow.head, points[-1])
        if arrow.curve:
            stops = [*(self._point(point, origin) for point in points[1:-1]), end]
            for first, second, stop in zip(stops[::3], stops[1::3], stops[2::3]):
                path += f" .. controls {first} and {second} .. {stop}"
        else:  # the last two pieces find their own corner, wherever the boxes are
            for before, point in itertools.pairwise(points[:-2]):
                path += f" -- ++{self._point(point, before)}"
            is_upright = abs(points[-1][0] - points[-2][0]) < abs(points[-1][1] - points[-2][1])
            path += f" {'--' if len(points) == 2 else '-|' if is_upright else '|-'} {end}"
        options = ", dashed" * arrow.is_dashed + ", sharp corners" * bool(arrow.curve)
        drawn = f"\\draw[fx arrow, {self._color(arrow.color)}{options}] {path};"
        if not arrow.label:
            return drawn
        shift = self._point(arrow.label.box.center, points[-1])
        return f"{drawn} \\path {end} ++{shift} node[fx text] {{{self._lines(arrow.label)}}};"
