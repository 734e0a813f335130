// The words in boxes, frames and labels, and the room that they take.

import { data } from "./data.js";

/** @import { Point } from "./layout/problem.js" */
/** @import { Content } from "./scene.js" */

/**
 * A piece of a frame's title. Its place counts from the title's corner.
 * @typedef {object} TitlePart
 * @property {"strong" | "faint" | "link"} emphasis
 * @property {string} text
 * @property {number} size
 * @property {number} x
 * @property {number} y
 */

export const FONT = "Helvetica, Arial, sans-serif";
export const [LARGE, SMALL, LINE, PAD, TOGGLE] = [10.5, 9, 13, 9, 18];
const REPEAT_SIZE = 12;
const LABEL_HEIGHT = 11;

const ruler = /** @type {CanvasRenderingContext2D} */ (
  document.createElement("canvas").getContext("2d")
);
/** @type {Map<string, number>} */
const measured = new Map();

/** @param {string} text @param {number} size */
export function textWidth(text, size, bold = false) {
  const key = `${Number(bold)}${text.replace(/\d/g, "0")}`;
  if (!measured.has(key)) {
    ruler.font = `${bold ? "bold " : ""}100px ${FONT}`;
    measured.set(key, ruler.measureText(key.slice(1)).width / 100);
  }
  return (measured.get(key) ?? 0) * size;
}

/** Shorten a text, and escape what XML or a font cannot take. @param {string} text */
export function printable(text) {
  const clipped = text.length > 100 ? `${text.slice(0, 99)}…` : text;
  return clipped.replace(
    /[\p{Cc}\p{Cs}\ufffe\uffff]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** @param {Content} entry */
export function linesOf(entry) {
  return entry.lines.map((index) => {
    const line = data.strings[index];
    return { text: printable(line.slice(1)), size: line[0] === "r" ? LARGE : SMALL };
  });
}

/** @param {Content} entry @returns {Point} */
export function boxSize(entry) {
  const lines = linesOf(entry);
  const name = entry.name ? 12 + textWidth(printable(entry.name), SMALL) : 0;
  const button = entry.children ? TOGGLE : 0;
  const head = textWidth(printable(entry.title), LARGE, true) + name + button;
  const width = Math.max(head, ...lines.map(({ text, size }) => textWidth(text, size)));
  const ring = entry.children ? 6 : 0;
  return [Math.ceil(width) + 2 * PAD + ring, 22 + LINE * lines.length + ring];
}

/** @param {string} text @returns {Point} */
export function labelSize(text) {
  return text ? [Math.ceil(textWidth(printable(text), SMALL)) + 2, LABEL_HEIGHT] : [0, 0];
}

/**
 * Lay out a frame's title on two lines, to keep the frame narrow, with its value under them.
 * @param {Content} entry
 */
export function titleOf(entry) {
  const [name, kind, repeat] = (entry.frame ?? ["", "", ""]).map(printable);
  const count = entry.unfolded ? "" : repeat;
  const link = entry.copies ? (entry.unfolded ? "fold" : "unfold") : "";
  /** @type {TitlePart[]} */
  const parts = [];
  let width = 0;
  let x = PAD + TOGGLE;
  /** @type {(emphasis: TitlePart["emphasis"], text: string, size: number, y: number) => void} */
  const write = (emphasis, text, size, y) => {
    if (!text) return;
    parts.push({ emphasis, text, size, x, y });
    x += textWidth(text, size, emphasis === "strong") + PAD;
    width = Math.max(width, x);
  };
  write("strong", name, LARGE, 18);
  if (!kind) write("strong", count, REPEAT_SIZE, 18);
  x = PAD + 1;
  write("faint", kind, SMALL, 19 + LINE);
  if (kind) write("strong", count, REPEAT_SIZE, 19 + LINE);
  write("link", link, SMALL, 19 + LINE);
  let height = kind || link ? 31 : 18;
  if (entry.value?.[0] !== undefined) {
    x = PAD + 1;
    height += LINE;
    write("faint", printable(data.strings[entry.value[0]].slice(1)), SMALL, height + 1);
  }
  return { parts, width: Math.max(width, 2 * PAD + TOGGLE), height };
}
