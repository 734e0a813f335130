// The part of a scene that lies in an area.

import { styleOf } from "./positions.js";
import { clamp, lastOf } from "./layout/lists.js";
import { data } from "./data.js";

/** @import { Area } from "../../display/framing.js" */
/** @import { Point } from "./layout/problem.js" */
/** @import { Look } from "./paint.js" */
/** @import { Edge, Scene } from "./scene.js" */

/**
 * What is painted of an edge.
 * @typedef {object} Stroke
 * @property {Edge} edge
 * @property {Point[]} points
 * @property {number} emphasis
 */

export const [DIMMED, PLAIN, CHOSEN] = [0, 1, 2];
export const TURN_RADIUS = 12;
/** How far a straight end reaches out of the area. */
const OVERHANG = 50;

/**
 * List the shapes and strokes in an area. A stroke begins where it leaves the previous route.
 * @param {Scene} scene @param {Area} area @param {Look} look
 */
export function contentsOf(scene, area, look) {
  const shapes = scene.shapes.filter(({ x, y, width, height }) =>
    meets(area, x, y, x + width, y + height),
  );
  /** @type {Stroke[]} */
  const strokes = [];
  /** @type {Point[][]} The last route so far of each appearance. */
  const before = [];
  for (const edge of scene.edges) {
    if (firstStepIn(area, edge.points) < 0) continue;
    const emphasis = emphasisOf(edge, look);
    const appearance = styleOf(edge) * (CHOSEN + 1) + emphasis;
    const points = cutTo(area, pastSharedWay(edge.points, before[appearance] ?? []));
    before[appearance] = edge.points;
    if (points.length) strokes.push({ edge, points, emphasis });
  }
  return { shapes, strokes };
}

/** @param {Edge} edge @param {Look} look */
function emphasisOf({ source, target }, { selected, lit }) {
  if (lit && !(lit.has(source) && lit.has(target))) return DIMMED;
  return source === selected || target === selected ? CHOSEN : PLAIN;
}

/**
 * @param {Area} area @param {number} x0 @param {number} y0 @param {number} x1 @param {number} y1
 */
function meets({ x, y, width, height }, x0, y0, x1, y1) {
  const meetsAcross = Math.min(x0, x1) <= x + width && Math.max(x0, x1) >= x;
  return meetsAcross && Math.min(y0, y1) <= y + height && Math.max(y0, y1) >= y;
}

/** @param {Area} area @param {Point} from @param {Point} to */
function stepMeets(area, from, to) {
  return meets(area, from[0], from[1], to[0], to[1]);
}

/** @param {Area} area @param {Point[]} points */
function firstStepIn(area, points) {
  for (let at = 0; at + 1 < points.length; at++) {
    if (stepMeets(area, points[at], points[at + 1])) return at;
  }
  return -1;
}

/**
 * Drop the start that a route shares with another. They part before a corner's rounding.
 * @param {Point[]} points @param {Point[]} other @returns {Point[]}
 */
function pastSharedWay(points, other) {
  const count = Math.min(points.length, other.length) - 1;
  let shared = 0;
  while (shared < count && isSamePoint(points[shared], other[shared])) shared++;
  if (!shared) return points;
  // Every second step is straight. If they part in a sideways one, the one before it counts.
  const step = shared - 1 - ((shared - 1) % 2);
  const along = data.sideways ? 0 : 1;
  const parting = Math.min(points[step + 1][along], other[step + 1][along]);
  const turns = [points, other].some((route) => route[step + 2]?.[along] === parting);
  /** @type {Point} */
  const start = [...points[step]];
  start[along] = Math.max(start[along], parting - (turns ? 2 * TURN_RADIUS : 0));
  return [start, ...points.slice(step + 1)];
}

/** @param {Point} a @param {Point} b */
function isSamePoint(a, b) {
  return a[0] === b[0] && a[1] === b[1];
}

/** @param {Area} area @param {Point[]} points */
function cutTo(area, points) {
  const first = firstStepIn(area, points);
  if (first < 0) return [];
  let last = points.length - 1;
  while (!stepMeets(area, points[last - 1], points[last])) last--;
  const kept = points.slice(first, last + 1);
  kept[0] = pulledIn(area, kept[0], kept[1]);
  kept[kept.length - 1] = pulledIn(area, lastOf(kept), kept[kept.length - 2]);
  return kept;
}

/**
 * Move a straight line's end near the area, since a browser is slow to dash a very long line.
 * @param {Area} area @param {Point} end @param {Point} next @returns {Point}
 */
function pulledIn({ x, y, width, height }, end, next) {
  if (isInLine(end[0], next[0])) {
    return [end[0], clamp(end[1], y - OVERHANG, y + height + OVERHANG)];
  }
  if (isInLine(end[1], next[1])) {
    return [clamp(end[0], x - OVERHANG, x + width + OVERHANG), end[1]];
  }
  return end;
}

/** @param {number} a @param {number} b The layout makes no step for less. */
export function isInLine(a, b) {
  return Math.abs(a - b) <= 0.5;
}
