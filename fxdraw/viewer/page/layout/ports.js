// Where edges meet the borders of their nodes, and where their labels stand.

import { clamp, copiesOf, lastOf, total, valueAt } from "./lists.js";
import { spread } from "./skyline.js";

/** @import { Item, Levels, EdgePiece } from "./levels.js" */
/** @import { Problem } from "./problem.js" */

/**
 * @typedef {object} Ports
 * @property {Map<EdgePiece, number>} start The x at which each link begins.
 * @property {Map<EdgePiece, number>} end
 * @property {Map<EdgePiece, number>} labelLine For a link whose label has no room beside its
 *   neighbour's, how many lines higher it stands.
 */

/** The rounded part of a box. */
const CORNER = 12;
const [PORT_GAP, MIN_PORT_GAP] = [16, 7];
/** From an edge to its label. */
export const LABEL_GAP = 4;
/** LABEL_GAP, with the room from the label to the next edge. */
const LABEL_ROOM = 13;
const MAX_WIDENED = 600;
const STRAIGHT_WEIGHT = 1000;

/** Widen each box until its incoming edges and labels fit. @param {Problem} problem */
export function nodeWidths(problem) {
  const needs = copiesOf(problem.home.length, 0);
  const widest = copiesOf(problem.home.length, 0);
  problem.head.forEach((head, edge) => {
    const label = problem.labelWidth[edge];
    needs[head] += label ? label + LABEL_ROOM : PORT_GAP;
    widest[head] = Math.max(widest[head], label);
  });
  return problem.width.map((width, node) => {
    const hasLabelAmongOthers = widest[node] && needs[node] > widest[node] + LABEL_ROOM;
    const widened = Math.max(width, Math.min(needs[node] + CORNER, MAX_WIDENED));
    return problem.outline[node] === "box" && hasLabelAmongOthers ? widened : width;
  });
}

/**
 * Return the width that each node keeps clear, since an edge's label may stick out.
 * @param {Problem} problem @param {number[]} widths
 */
export function nodeRooms(problem, widths) {
  const rooms = [...widths];
  problem.head.forEach((head, edge) => {
    const label = problem.labelWidth[edge];
    if (label) rooms[head] = Math.max(rooms[head], 2 * (label + LABEL_GAP) - problem.nodeGap);
  });
  return rooms;
}

/**
 * Lean ports towards their other ends, in order, so that edges do not cross at a node.
 * @param {Problem} problem @param {Levels} levels @param {number[]} widths
 */
export function choosePorts(problem, levels, widths) {
  const reaches = widths.map((width, node) => reachOf(problem.outline[node], width));
  /** @type {Ports} */
  const ports = { start: new Map(), end: new Map(), labelLine: new Map() };
  /** @type {EdgePiece[][]} */
  const leaving = levels.nodes.map(() => []);
  /** @type {EdgePiece[][]} */
  const entering = levels.nodes.map(() => []);
  for (const level of levels.levels) {
    for (const link of level.links) {
      ports.start.set(link, link.start.x);
      ports.end.set(link, link.end.x);
      if (link.start.kind === "node") leaving[link.start.order].push(link);
      if (link.end.kind === "node") entering[link.end.order].push(link);
    }
  }
  /** @type {Map<EdgePiece, number>} */
  const labels = new Map();
  problem.labelWidth.forEach((width, edge) => {
    if (width) labels.set(lastOf(levels.paths[edge]), width);
  });
  for (const node of levels.nodes) {
    chooseStarts(ports, node, reaches[node.order], leaving[node.order]);
  }
  for (const node of levels.nodes) {
    chooseEnds(ports, node, reaches[node.order], entering[node.order], labels);
  }
  return ports;
}

/** @param {Ports} ports @param {Item} node @param {number} reach @param {EdgePiece[]} links */
function chooseStarts(ports, node, reach, links) {
  const [only] = links;
  if (!only || (links.length === 1 && only.isStraight && only.start === only.upper)) return;
  links.sort((a, b) => a.end.x - b.end.x);
  const wishes = links.map((link) => halfway(node, link.end));
  const { places } = fit(
    node,
    reach,
    links,
    wishes,
    links.map(() => 0),
  );
  links.forEach((link, at) => ports.start.set(link, places[at]));
}

/**
 * @param {Ports} ports @param {Item} node @param {number} reach @param {EdgePiece[]} links
 * @param {Map<EdgePiece, number>} labels
 */
function chooseEnds(ports, node, reach, links, labels) {
  if (!links.length || (links.length === 1 && ports.start.get(links[0]) === node.x)) return;
  links.sort((a, b) => valueAt(ports.start, a) - valueAt(ports.start, b));
  const wishes = links.map((link) => valueAt(ports.start, link));
  const widths = links.map((link) => labels.get(link) ?? 0);
  const { places, isCrowded } = fit(node, reach, links, wishes, widths);
  links.forEach((link, at) => {
    ports.end.set(link, places[at]);
    if (isCrowded) ports.labelLine.set(link, at % 3);
  });
}

/** @param {Item} node @param {Item} other */
function halfway(node, other) {
  return other.kind === "node" ? (node.x + other.x) / 2 : other.x;
}

/** @param {string} outline @param {number} width */
function reachOf(outline, width) {
  if (outline === "box") return Math.max(width / 2 - CORNER, width / 6);
  return outline === "ellipse" ? width / 3 : 0;
}

/**
 * Find places near the wishes, each with room for its label, and say whether that fails.
 * @param {Item} node @param {number} reach @param {EdgePiece[]} links @param {number[]} wishes
 * @param {number[]} labels The width of each link's, or 0.
 */
function fit(node, reach, links, wishes, labels) {
  const low = node.x - reach;
  let high = node.x + reach;
  // The last label ends with the node's room.
  if (lastOf(labels) && reach) high = clamp(node.x + node.width / 2 - lastOf(labels), node.x, high);
  wishes = wishes.map((wish) => clamp(wish, low, high));
  if (links.length === 1) return { places: wishes, isCrowded: false };
  let gaps = labels.slice(0, -1).map((label) => (label ? label + LABEL_ROOM : PORT_GAP));
  if (!labels.some(Boolean)) gaps = narrowed(gaps, links, reach);
  let isCrowded = total(gaps) > high - low + 1;
  if (isCrowded) {
    high = node.x + reach;
    const scale = Math.min(1, (high - low) / total(gaps));
    gaps = gaps.map((gap) => gap * scale);
    isCrowded = scale < 0.8;
  }
  const weights = links.map((link) => (link.isStraight ? STRAIGHT_WEIGHT : 1));
  return { places: spread(wishes, gaps, weights, low, high), isCrowded };
}

/**
 * Narrow the gaps between ports, if that lets a straight link stay in the middle.
 * @param {number[]} gaps @param {EdgePiece[]} links @param {number} reach
 */
function narrowed(gaps, links, reach) {
  const place = links.findIndex((link) => link.isStraight);
  if (place < 0) return gaps;
  const gap = reach / Math.max(place, gaps.length - place);
  return gap >= MIN_PORT_GAP ? copiesOf(gaps.length, Math.min(gap, PORT_GAP)) : gaps;
}
