// Shapes and edges as SVG elements. The screen and the saved file use the same ones.

import { svg } from "./dom.js";
import { TITLE_HEIGHT } from "./layout.js";
import { data } from "./model.js";

/** @typedef {import("./scene.js").Shape} Painted */
/** @typedef {import("./scene.js").Segment} Piece */
/** @typedef {import("./model.js").Entry} PaintedEntry */
/**
 * @typedef {object} Look
 * @property {string} theme
 * @property {number} coloring
 * @property {Painted | undefined} selected
 * @property {Set<Painted> | null} lit If set, all else is dimmed.
 * @property {boolean} controls Whether to draw the buttons that open and close.
 */

const FONT = "Helvetica, Arial, sans-serif";
const [LARGE, SMALL, LINE, PAD, TOGGLE] = [10.5, 9, 13, 9, 18];
const SELECTED = "#2F81F7";
const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
/** @type {Map<string, number>} */
const measured = new Map();

/** @param {string} text @param {number} size */
function textWidth(text, size, bold = false) {
  const key = `${Number(bold)}${text.replace(/\d/g, "0")}`;
  if (!measured.has(key)) {
    ruler.font = `${bold ? "bold " : ""}100px ${FONT}`;
    measured.set(key, ruler.measureText(key.slice(1)).width / 100);
  }
  return (measured.get(key) ?? 0) * size;
}

/** @param {string} text Short, and without what XML or a font cannot take. */
function printable(text) {
  const clipped = text.length > 100 ? `${text.slice(0, 99)}…` : text;
  return clipped.replace(/[\p{Cc}\p{Cs}\ufffe\uffff]/gu, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** @param {PaintedEntry} entry */
function linesOf(entry) {
  return entry.lines.map((index) => ({ text: printable(data.strings[index].slice(1)), size: data.strings[index][0] === "r" ? LARGE : SMALL }));
}

/** @param {PaintedEntry} entry The pieces of an open frame's title, each with its x. */
function titleOf(entry) {
  const [name, kind, repeat] = (entry.frame ?? ["", "", ""]).map(printable);
  let x = PAD + TOGGLE;
  const parts = [
    { text: name, size: LARGE, bold: true },
    { text: kind, size: SMALL, bold: false },
    { text: entry.unfolded ? "" : repeat, size: 12, bold: true },
    { text: entry.copies ? (entry.unfolded ? "fold" : "unfold") : "", size: SMALL, bold: false },
  ].map((part) => {
    const start = x;
    if (part.text) x += textWidth(part.text, part.size, part.bold) + 9;
    return { ...part, x: start };
  });
  return { parts, width: x + 4 };
}

/** @param {PaintedEntry} entry @param {Painted} shape The size of a box, or of a frame's title. */
export function sizeOf(entry, shape) {
  if (shape.children) return [shape.parent ? titleOf(entry).width : 0, TITLE_HEIGHT];
  const lines = linesOf(entry);
  const name = entry.name ? 12 + textWidth(printable(entry.name), SMALL) : 0;
  const head = textWidth(printable(entry.title), LARGE, true) + name + (entry.children ? TOGGLE : 0);
  const ring = entry.children ? 6 : 0;
  return [Math.ceil(Math.max(head, ...lines.map(({ text, size }) => textWidth(text, size)))) + 2 * PAD + ring, 22 + LINE * lines.length + ring];
}

/** @param {PaintedEntry} entry @param {Look} look */
export function paintOf(entry, look) {
  return data.paints[entry.paints[look.coloring]][look.theme];
}

/**
 * @param {string} text @param {number} x @param {number} y @param {number} size @param {string} fill
 * @param {import("./dom.js").Attributes} more
 */
function label(text, x, y, size, fill, more = {}) {
  return svg("text", { x, y, "font-size": size, fill, ...more }, [text]);
}

/** @param {number} x @param {number} y @param {boolean} open @param {string} color */
function toggle(x, y, open, color) {
  return svg("g", { class: "toggle", "data-action": "toggle", transform: `translate(${x} ${y})` }, [
    svg("title", {}, [open ? "Close" : "Open"]),
    svg("rect", { x: -4, y: -4, width: 20, height: 20, fill: "transparent" }),
    svg("rect", { width: 12, height: 12, rx: 3, fill: "none", stroke: color }),
    svg("path", { d: `M3 6h6${open ? "" : "M6 3v6"}`, stroke: color }),
  ]);
}

/** @param {PaintedEntry} entry @param {Painted} shape @param {Look} look */
function paintBox(entry, shape, look) {
  const paint = paintOf(entry, look);
  const { width, height } = shape;
  const inset = entry.children ? 3 : 0;
  const chosen = shape === look.selected;
  const outline = { fill: paint.fill, stroke: chosen ? SELECTED : paint.line, "stroke-width": chosen || entry.emphasized ? 2.5 : 1 };
  const dashes = entry.dashed ? "5 3" : "none";
  const parts = [svg("rect", { width, height, rx: 11, ...outline, "stroke-dasharray": dashes })];
  if (entry.children) parts.push(svg("rect", { x: 3, y: 3, width: width - 6, height: height - 6, rx: 8, fill: "none", stroke: paint.line }));
  const hasToggle = entry.children && look.controls;
  parts.push(label(printable(entry.title), PAD + inset + (hasToggle ? TOGGLE - 2 : 0), 15 + inset, LARGE, paint.text, { "font-weight": "bold" }));
  if (entry.name) parts.push(label(printable(entry.name), width - PAD - inset, 15 + inset, SMALL, paint.faint_text, { "text-anchor": "end" }));
  linesOf(entry).forEach(({ text, size }, at) => {
    parts.push(label(text, PAD + inset, 15 + inset + LINE * (at + 1), size, size === LARGE ? paint.text : paint.faint_text));
  });
  if (hasToggle) parts.push(toggle(PAD + 1, 8, false, paint.faint_text));
  return parts;
}

/** @param {PaintedEntry} entry @param {Painted} shape @param {Look} look */
function paintFrame(entry, shape, look) {
  const theme = data.themes[look.theme];
  const strong = entry.dashed || (entry.copies && !entry.unfolded);
  const stroke = shape === look.selected ? SELECTED : strong ? theme.line : theme.frame_line;
  const parts = [svg("rect", {
    width: shape.width, height: shape.height, rx: 11, fill: theme.frame_fills[(shape.depth - 1) % 2], stroke,
    "stroke-width": shape === look.selected ? 2.5 : strong ? 1.5 : 1, "stroke-dasharray": entry.dashed ? "5 3" : "none",
  })];
  titleOf(entry).parts.forEach(({ text, x, size, bold }, at) => {
    if (!text || (at === 3 && !look.controls)) return;
    const element = label(text, x, 18, size, at === 3 ? SELECTED : bold ? theme.text : theme.faint_text, { "font-weight": bold ? "bold" : "normal" });
    parts.push(at === 3 ? svg("g", { class: "toggle", "data-action": "fold" }, [element]) : element);
  });
  if (look.controls) parts.push(toggle(PAD + 1, 8, true, theme.faint_text));
  return parts;
}

/** @param {number[]} points Right angles are rounded, and slanted steps become an S. */
function pathOf(points) {
  const round = (/** @type {number[]} */ ...numbers) => numbers.map((n) => Math.round(n * 10) / 10).join(" ");
  let path = `M${round(points[0], points[1])}`;
  for (let at = 2; at < points.length; at += 2) {
    const [px, py, x, y, nx = x, ny = y] = points.slice(at - 2, at + 4);
    if (px !== x && py !== y) {
      const [mx, my] = [(px + x) / 2, (py + y) / 2];
      path += data.sideways ? `C${round(mx, py, mx, y, x, y)}` : `C${round(px, my, x, my, x, y)}`;
      continue;
    }
    const [before, after] = [Math.hypot(x - px, y - py), Math.hypot(nx - x, ny - y)];
    const turns = before && after && (px === x ? ny === y : nx === x);
    const radius = turns ? Math.min(10, before / 2, after / 2) : 0;
    path += `L${round(x - Math.sign(x - px) * radius, y - Math.sign(y - py) * radius)}`;
    if (turns) path += `Q${round(x, y, x + Math.sign(nx - x) * radius, y + Math.sign(ny - y) * radius)}`;
  }
  return path;
}

/** @param {Piece} segment @param {PaintedEntry[]} entries @param {Look} look */
function paintSegment({ points, source, targets, to, labels, dashed }, entries, look) {
  const theme = data.themes[look.theme];
  const chosen = source === look.selected || (look.selected && targets.includes(look.selected));
  const color = chosen ? SELECTED : theme.line;
  const ends = `${entries[source.entry].id} → ${targets.slice(0, 6).map((shape) => entries[shape.entry].id).join(", ")}`;
  const style = { fill: "none", stroke: color, "stroke-width": chosen ? 2 : 1, "stroke-dasharray": dashed ? "5 3" : "none" };
  const parts = [svg("path", { class: "edge", d: pathOf(points), ...style }, [svg("title", {}, [printable(ends)])])];
  const [x, y] = points.slice(-2);
  if (to && !to.children) parts.push(svg("path", { d: `M${x} ${y}${data.sideways ? "l-8 -3v6z" : "l-3 -8h6z"}`, fill: color }));
  if (labels.length) parts.push(label(labels.slice(0, 4).join() + (labels.length > 4 ? "…" : ""), x + (data.sideways ? -9 : 3), y - (data.sideways ? 2 : 8), SMALL, theme.faint_text, { "text-anchor": data.sideways ? "end" : "start" }));
  const isLit = !look.lit || (look.lit.has(source) && targets.some((shape) => look.lit?.has(shape)));
  return svg("g", isLit ? {} : { opacity: 0.15 }, parts);
}

/** @param {Painted[]} shapes @param {Piece[]} segments @param {PaintedEntry[]} entries @param {Look} look */
export function paintAll(shapes, segments, entries, look) {
  const paintShape = (/** @type {Painted} */ shape) => {
    const entry = shape.face;
    const dimmed = look.lit && !shape.children && !look.lit.has(shape);
    return svg("g", {
      class: (shape.children ? "frame" : "box") + (dimmed ? " dimmed" : ""), opacity: dimmed ? 0.2 : 1,
      "data-entry": shape.entry, "data-id": printable(entry.id), transform: `translate(${shape.x} ${shape.y})`,
    }, (shape.children ? paintFrame : paintBox)(entry, shape, look));
  };
  return svg("g", { "font-family": FONT }, [
    ...shapes.filter((shape) => shape.children && shape.parent).map(paintShape),
    ...segments.map((segment) => paintSegment(segment, entries, look)),
    ...shapes.filter((shape) => !shape.children).map(paintShape),
  ]);
}

/**
 * From far away: no text, one path for each colour, and at most one mark in any small square.
 * @param {Painted[]} shapes @param {Piece[]} segments @param {Look} look
 * @param {number} pixel The size of a screen pixel in the picture.
 */
export function paintOverview(shapes, segments, look, pixel) {
  const theme = data.themes[look.theme];
  const cell = (/** @type {number} */ x, /** @type {number} */ y) => Math.round(x / pixel / 2) * 1e6 + Math.round(y / pixel / 2);
  const [boxCells, lineCells] = [new Set(), new Set()];
  /** @type {Record<string, string>} */
  const fills = {};
  let lines = "";
  for (const shape of shapes) {
    const { x, y, width, height } = shape;
    const rectangle = () => `M${x} ${y}h${Math.max(width, pixel * 2)}v${Math.max(height, pixel * 2)}h${-Math.max(width, pixel * 2)}z`;
    if (shape.children) {
      if (shape.parent && Math.min(width, height) > 6 * pixel) lines += rectangle();
    } else if (boxCells.size < boxCells.add(cell(x, y)).size) {
      const color = look.lit && !look.lit.has(shape) ? theme.frame_line : paintOf(shape.face, look).line;
      fills[color] = (fills[color] ?? "") + rectangle();
    }
  }
  for (const { points } of segments) {
    const middle = 2 * Math.floor(points.length / 4);
    const long = Math.abs(points[points.length - 1] - points[1]) + Math.abs(points[points.length - 2] - points[0]) > 3 * pixel;
    if (long && lineCells.size < lineCells.add(cell(points[middle], points[middle + 1])).size) lines += `M${points.map(Math.round).join(" ")}`;
  }
  return svg("g", { class: "overview", "shape-rendering": "optimizeSpeed" }, [
    svg("path", { d: lines, fill: "none", stroke: theme.frame_line, "stroke-width": pixel }),
    ...Object.entries(fills).map(([fill, d]) => svg("path", { d, fill })),
  ]);
}
