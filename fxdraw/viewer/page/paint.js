// Shapes and edges as SVG elements. The screen and the saved file use the same ones.

import { CHOSEN, DIMMED } from "./clip.js";
import { arrowheadOf, pathOf } from "./curves.js";
import { svg } from "../../display/dom.js";
import { data } from "./data.js";
import { FONT, LARGE, LINE, linesOf, PAD, printable, SMALL, titleOf, TOGGLE } from "./text.js";

/** @import { Stroke } from "./clip.js" */
/** @import { Attributes } from "../../display/dom.js" */
/** @import { Shape } from "./scene.js" */

/**
 * @typedef {object} Look
 * @property {string} theme
 * @property {Shape | undefined} selected
 * @property {Set<Shape> | null} lit If set, all else is dimmed.
 * @property {boolean} controls Whether to draw the buttons that open and close.
 */

const SELECTED = "#2F81F7";

/** @param {Shape} shape @param {Look} look */
export function paintOf(shape, look) {
  return data.paints[shape.paint][look.theme];
}

/**
 * @param {string} text @param {number} x @param {number} y @param {number} size
 * @param {string} fill @param {Attributes} more
 */
function label(text, x, y, size, fill, more = {}) {
  return svg("text", { x, y, "font-size": size, fill, ...more }, [text]);
}

/** @param {number} x @param {number} y @param {boolean} open @param {string} color */
function toggleButton(x, y, open, color) {
  return svg("g", { class: "toggle", "data-action": "toggle", transform: `translate(${x} ${y})` }, [
    svg("title", {}, [open ? "Close" : "Open"]),
    svg("rect", { x: -4, y: -4, width: 20, height: 20, fill: "transparent" }),
    svg("rect", { width: 12, height: 12, rx: 3, fill: "none", stroke: color }),
    svg("path", { d: `M3 6h6${open ? "" : "M6 3v6"}`, stroke: color }),
  ]);
}

/** @param {string} stroke @param {number} width @param {boolean | undefined} dashed */
function pen(stroke, width, dashed) {
  return { stroke, "stroke-width": width, "stroke-dasharray": dashed ? "5 3" : "none" };
}

/** @param {Shape} shape @param {Look} look */
function paintBox(shape, look) {
  const { content: entry, width, height } = shape;
  const paint = paintOf(shape, look);
  const chosen = shape === look.selected;
  const thickness = chosen || entry.emphasized ? 2.5 : 1;
  const border = pen(chosen ? SELECTED : paint.line, thickness, entry.dashed);
  const parts = [svg("rect", { width, height, rx: 11, fill: paint.fill, ...border })];
  if (entry.children) {
    const ring = { x: 3, y: 3, width: width - 6, height: height - 6, rx: 8 };
    parts.push(svg("rect", { ...ring, fill: "none", stroke: paint.line }));
  }
  const hasToggle = Boolean(entry.children) && look.controls;
  parts.push(...boxWords(shape, look, hasToggle));
  if (hasToggle) parts.push(toggleButton(PAD + 1, 8, false, paint.faint_text));
  return parts;
}

/** @param {Shape} shape @param {Look} look @param {boolean} hasToggle */
function boxWords(shape, look, hasToggle) {
  const { content: entry, width } = shape;
  const { text: strong, faint_text: faint } = paintOf(shape, look);
  const inset = entry.children ? 3 : 0;
  const [x, y] = [PAD + inset, 15 + inset];
  const titleX = x + (hasToggle ? TOGGLE - 2 : 0);
  const bold = { "font-weight": "bold" };
  const labels = [label(printable(entry.title), titleX, y, LARGE, strong, bold)];
  if (entry.name) {
    labels.push(label(printable(entry.name), width - x, y, SMALL, faint, { "text-anchor": "end" }));
  }
  linesOf(entry).forEach(({ text, size }, at) => {
    labels.push(label(text, x, y + LINE * (at + 1), size, size === LARGE ? strong : faint));
  });
  return labels;
}

/** @param {Shape} shape @param {Look} look */
function paintFrame(shape, look) {
  const { content: entry, width, height, indent } = shape;
  const theme = data.themes[look.theme];
  const isStrong = entry.dashed || (entry.copies && !entry.unfolded);
  const own = pen(isStrong ? theme.line : theme.frame_line, isStrong ? 1.5 : 1, entry.dashed);
  const border = shape === look.selected ? pen(SELECTED, 2.5, entry.dashed) : own;
  const fill = theme.frame_fills[(shape.depth - 1) % 2];
  const parts = [svg("rect", { width, height, rx: 11, fill, ...border })];
  const colors = { strong: theme.text, faint: theme.faint_text, link: SELECTED };
  for (const { emphasis, text, size, x, y } of titleOf(entry).parts) {
    const weight = { "font-weight": emphasis === "strong" ? "bold" : "normal" };
    const line = label(text, indent + x, y, size, colors[emphasis], weight);
    if (emphasis !== "link") {
      parts.push(line);
    } else if (look.controls) {
      parts.push(svg("g", { class: "toggle", "data-action": "fold" }, [line]));
    }
  }
  if (look.controls) parts.push(toggleButton(indent + PAD + 1, 8, true, theme.faint_text));
  return parts;
}

/** @param {Shape} shape @param {Look} look */
function paintShape(shape, look) {
  const dimmed = look.lit && !shape.children && !look.lit.has(shape);
  const attributes = {
    class: (shape.children ? "frame" : "box") + (dimmed ? " dimmed" : ""),
    "aria-current": shape === look.selected,
    opacity: dimmed ? 0.2 : 1,
    "data-entry": shape.entry,
    "data-id": printable(shape.content.id),
    transform: `translate(${shape.x} ${shape.y})`,
  };
  return svg("g", attributes, (shape.children ? paintFrame : paintBox)(shape, look));
}

/** @param {Stroke} stroke @param {Look} look */
function paintStroke({ edge, points, emphasis }, look) {
  const theme = data.themes[look.theme];
  const color = emphasis === CHOSEN ? SELECTED : theme.line;
  const line = pen(color, emphasis === CHOSEN ? 2 : 1, edge.dashed);
  const ends = svg("title", {}, [
    printable(`${edge.source.content.id} → ${edge.target.content.id}`),
  ]);
  const parts = [
    svg("path", { class: "edge", d: pathOf(points), fill: "none", ...line }, [ends]),
    svg("path", { class: "arrowhead", d: arrowheadOf(edge), fill: color }),
  ];
  if (edge.labelCenter) {
    const [x, y] = edge.labelCenter;
    const centered = { "text-anchor": "middle" };
    parts.push(label(printable(edge.label), x, y + SMALL / 3, SMALL, theme.faint_text, centered));
  }
  return svg("g", emphasis === DIMMED ? { opacity: 0.15 } : {}, parts);
}

/** @param {Shape[]} shapes @param {Stroke[]} strokes @param {Look} look */
export function paintAll(shapes, strokes, look) {
  const frames = shapes.filter((shape) => shape.children && shape.parent);
  const boxes = shapes.filter((shape) => !shape.children);
  const chosenLast = strokes.toSorted((a, b) => a.emphasis - b.emphasis);
  return svg("g", { "font-family": FONT }, [
    ...frames.map((shape) => paintShape(shape, look)),
    ...chosenLast.map((stroke) => paintStroke(stroke, look)),
    ...boxes.map((shape) => paintShape(shape, look)),
  ]);
}
