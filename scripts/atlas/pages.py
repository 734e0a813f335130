"""Writes the atlas's index, and a page for each architecture."""

from __future__ import annotations

from html import escape
from pathlib import Path
from urllib.parse import quote

from fxdraw.graph.formatting import amount
from scripts.atlas.entries import Entry, entries_in

_FILES = {
    "svg": "SVG",
    "html": "Viewer",
    "drawio": "draw.io",
    "tex": "TikZ",
    "pptx": "PowerPoint",
    "json": "JSON",
}
_STYLE = """
body { max-width: 1000px; margin: 2em auto; padding: 0 1em; font: 15px/1.5 Helvetica, sans-serif }
table { width: 100%; border-collapse: collapse }
th, td { padding: 3px 10px 3px 0; border-top: 1px solid #dde }
th, td { text-align: left; vertical-align: top }
td:last-child { color: #556; font-size: 13px; overflow-wrap: anywhere }
input { width: 100%; padding: 6px; margin-bottom: 1em; font: inherit; box-sizing: border-box }
pre { padding: 8px; background: #f4f6fa; white-space: pre-wrap }
img { max-width: 100% }
"""
_SEARCH = """
document.querySelector("input").addEventListener("input", ({ target }) => {
  const plain = (text) => text.toLowerCase().replace(/[-_.]/g, "");
  const words = plain(target.value).split(" ");
  for (const row of document.querySelectorAll("tbody tr")) {
    row.hidden = !words.every((word) => plain(row.dataset.words).includes(word));
  }
});
"""


def write_pages(atlas: Path) -> Path:
    entries = entries_in(atlas)
    for entry in entries:
        _write(entry.folder(atlas), entry.name, _page_of(entry, atlas))
    drawn = sum(each.outcome.startswith("draws") for each in entries)
    return _write(
        atlas,
        "The fxdraw atlas",
        f"<p>{drawn} of {len(entries)} architectures, each in its default configuration.</p>"
        '<input type="search" placeholder="Search names and libraries" aria-label="Search">'
        "<table><thead><tr><th>Architecture<th>Library<th>Parameters<th>FLOPs<th></thead>"
        f"<tbody>{''.join(map(_row_of, entries))}</table><script>{_SEARCH}</script>",
    )


def _write(folder: Path, title: str, body: str) -> Path:
    head = '<!doctype html><html lang="en"><meta charset="utf-8">'
    head += '<meta name="viewport" content="width=device-width, initial-scale=1">'
    head += f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>"
    (folder / "index.html").write_text(head + body, encoding="utf-8")
    return folder / "index.html"


def _numbers(entry: Entry) -> tuple[str, str]:
    parameters = "" if entry.parameters is None else amount(entry.parameters)
    return parameters, "≥ " * entry.has_more_flops + amount(entry.flops) if entry.flops else ""


def _remark(entry: Entry) -> str:
    verdict = "" if entry.outcome.startswith("draws") else f"It {entry.outcome}. "
    return escape(verdict + entry.reason)


def _row_of(entry: Entry) -> str:
    link = f'<a href="{entry.library}/{quote(entry.name)}/index.html">{escape(entry.name)}</a>'
    cells = "".join(f"<td>{cell}" for cell in (link, entry.library, *_numbers(entry)))
    words = escape(f"{entry.name} {entry.library} {entry.outcome}")
    return f'<tr data-words="{words}">{cells}<td>{_remark(entry)}\n'


def _page_of(entry: Entry, atlas: Path) -> str:
    parameters, flops = _numbers(entry)
    facts = [f"From {entry.library}", parameters and f"{parameters} parameters"]
    facts.append(flops and f"{flops} FLOPs for one call on the example's inputs")
    links = [f'<a href="figure.{format}">{_FILES[format]}</a>' for format in entry.formats]
    parts = [
        '<p><a href="../../index.html">All architectures</a></p>',
        f"<p>{', '.join(filter(None, facts))}. {_remark(entry)}</p><p>{' · '.join(links)}</p>",
    ]
    if "svg" in entry.formats:
        parts.append(f'<img src="figure.svg" alt="The architecture of {escape(entry.name)}">')
    if entry.command:
        has_config = (entry.folder(atlas) / "config.json").exists()
        where = 'In a folder with <a href="config.json">config.json</a>, this' * has_config
        parts.append(f"<p>{where or 'This'} makes its files:</p><pre>{escape(entry.command)}</pre>")
    return "".join(parts)
