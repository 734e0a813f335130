// "Save SVG": all that is open, with a title, the legend and the caption.

import { html, svg } from "../../display/dom.js";
import { contentsOf } from "./clip.js";
import { data, figureOf } from "./data.js";
import { captionLines } from "./header.js";
import { paintAll } from "./paint.js";
import { state, view } from "./store.js";
import { FONT, LINE, printable, SMALL, textWidth } from "./text.js";

const SAVED_MARGIN = 14;
const SWATCH = 10;

export function save() {
  const text = view.isFigure
    ? figureOf(state.page).pictures[view.theme]
    : new XMLSerializer().serializeToString(savedPicture());
  const href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  const stem = data.name.replace(/[^\w.-]+/g, "_") || "graph";
  html("a", { href, download: `${stem}${view.isFigure ? "-figure" : ""}.svg` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function savedPicture() {
  const { scene, lit, theme } = view;
  const look = { theme, selected: undefined, lit, controls: false };
  const { shapes, strokes } = contentsOf(scene, scene.root, look);
  const rows = rowsBelow(shapes.some((shape) => !shape.children && shape.content.children));
  const widths = rows.map(
    ({ text }) => textWidth(text, SMALL, true) + 2 * SAVED_MARGIN + 2 * SWATCH,
  );
  const width = Math.ceil(Math.max(scene.root.width, ...widths));
  const height = Math.ceil(scene.root.height + LINE * rows.length + SAVED_MARGIN);
  const size = { width: `${width}pt`, height: `${height}pt`, viewBox: `0 0 ${width} ${height}` };
  return svg("svg", { ...size, "font-family": FONT }, [
    svg("title", {}, [printable(data.name)]),
    svg("rect", { width: "100%", height: "100%", fill: data.themes[theme].background }),
    paintAll(shapes, strokes, look),
    ...rows.map((row, at) => paintRow(row, scene.root.height + LINE * (at + 1))),
  ]);
}

/** @typedef {{text: string, isBold?: boolean, paint?: number}} SavedRow */

/** @param {boolean} hasClosedBoxes @returns {SavedRow[]} */
function rowsBelow(hasClosedBoxes) {
  const notes = captionLines();
  if (hasClosedBoxes) notes.push("A box with a double border is closed.");
  if (view.lit) notes.push("What is not highlighted is dimmed.");
  const lines = notes.flatMap((note) => note.match(/\S.{0,85}(?=\s|$)|\S{86}/g) ?? []);
  /** @type {SavedRow[]} */
  const rows = [{ text: data.name, isBold: true }];
  if (view.legend.length) rows.push({ text: `Coloured by ${view.coloring.name}` });
  rows.push(
    ...view.legend.map(([text, paint]) => ({ text, paint })),
    ...lines.map((text) => ({ text })),
  );
  return rows.map((row) => ({ ...row, text: printable(row.text) }));
}

/** @param {SavedRow} row @param {number} y */
function paintRow({ text, isBold, paint }, y) {
  const theme = data.themes[view.theme];
  const x = SAVED_MARGIN + (paint === undefined ? 0 : SWATCH + 5);
  const style = isBold
    ? { fill: theme.text, "font-weight": "bold" }
    : { fill: theme.faint_text, "font-weight": "normal" };
  const label = svg("text", { x, y, "font-size": SMALL, ...style }, [text]);
  if (paint === undefined) return label;
  const { fill, line } = data.paints[paint][view.theme];
  const square = { x: SAVED_MARGIN, y: y - SWATCH + 1, width: SWATCH, height: SWATCH, rx: 2 };
  return svg("g", { class: "legend" }, [svg("rect", { ...square, fill, stroke: line }), label]);
}
