// The picture from far away: no text, one path for each colour, one mark in any small square.

import { svg } from "../../display/dom.js";
import { lastOf } from "./layout/lists.js";
import { data } from "./data.js";
import { paintOf } from "./paint.js";

/** @import { Stroke } from "./clip.js" */
/** @import { Look } from "./paint.js" */
/** @import { Shape } from "./scene.js" */

/**
 * @param {Shape[]} shapes @param {Stroke[]} strokes @param {Look} look
 * @param {number} pixel The size of a screen pixel in the picture.
 */
export function paintOverview(shapes, strokes, look, pixel) {
  const theme = data.themes[look.theme];
  const claimSquare = squareClaimer(2 * pixel);
  /** @type {Record<string, string>} */
  const fills = {};
  let lines = roughLines(strokes, pixel);
  for (const shape of shapes) {
    if (shape.children) {
      const isLarge = Math.min(shape.width, shape.height) > 6 * pixel;
      if (shape.parent && isLarge) lines += rectangleOf(shape, pixel);
    } else if (claimSquare(shape.x, shape.y)) {
      const isDimmed = look.lit && !look.lit.has(shape);
      const color = isDimmed ? theme.frame_line : paintOf(shape, look).line;
      fills[color] = (fills[color] ?? "") + rectangleOf(shape, pixel);
    }
  }
  return svg("g", { class: "overview", "shape-rendering": "optimizeSpeed" }, [
    svg("path", { d: lines, fill: "none", stroke: theme.frame_line, "stroke-width": pixel }),
    ...Object.entries(fills).map(([fill, d]) => svg("path", { d, fill })),
  ]);
}

/**
 * Make a test of whether a point is the first in its square of a grid.
 * @param {number} side @returns {(x: number, y: number) => boolean}
 */
function squareClaimer(side) {
  const taken = new Set();
  return (x, y) => taken.size < taken.add(Math.round(x / side) * 1e6 + Math.round(y / side)).size;
}

/** @param {Shape} shape @param {number} pixel */
function rectangleOf(shape, pixel) {
  const width = Math.max(shape.width, 2 * pixel);
  return `M${shape.x} ${shape.y}h${width}v${Math.max(shape.height, 2 * pixel)}h${-width}z`;
}

/** @param {Stroke[]} strokes @param {number} pixel */
function roughLines(strokes, pixel) {
  const claimSquare = squareClaimer(2 * pixel);
  let lines = "";
  for (const { points } of strokes) {
    const [first, last] = [points[0], lastOf(points)];
    const isLong = Math.abs(last[0] - first[0]) + Math.abs(last[1] - first[1]) > 3 * pixel;
    if (isLong && claimSquare(...points[points.length >> 1])) {
      lines += `M${points.flat().map(Math.round).join(" ")}`;
    }
  }
  return lines;
}
