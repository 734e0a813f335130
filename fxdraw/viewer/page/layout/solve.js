// The steps of the layout, in order.

import { stackRows } from "./heights.js";
import { Levels } from "./levels.js";
import { copiesOf, lastOf, range, valueAt } from "./lists.js";
import { orderStrands } from "./ordering.js";
import { drawBorder, placeStrands } from "./placement.js";
import { choosePorts, LABEL_GAP, nodeRooms, nodeWidths } from "./ports.js";
import { ROOT } from "./problem.js";
import { addClusterRows } from "./rows.js";
import { findStrands } from "./strands.js";

/** @import { Heights } from "./heights.js" */
/** @import { EdgePiece } from "./levels.js" */
/** @import { Ports } from "./ports.js" */
/** @import { Layout, Point, Problem } from "./problem.js" */
/** @import { Rows } from "./rows.js" */

/** @param {Problem} problem @param {number[]} row From `assignRows`. @returns {Layout} */
export function solve(problem, row) {
  const rows = addClusterRows(problem, row);
  const widths = nodeWidths(problem);
  const levels = new Levels(problem, rows, nodeRooms(problem, widths));
  const titleAtRight = placeAcross(problem, levels);
  const ports = choosePorts(problem, levels, widths);
  const heights = stackRows(problem, rows, levels, ports);

  const centers = centersOf(problem, rows, levels, heights);
  const routes = levels.paths.map((path, edge) => [
    onBorder(problem, centers, problem.tail[edge], valueAt(ports.start, path[0]), 1),
    ...cornersOf(path, ports, heights),
    onBorder(problem, centers, problem.head[edge], valueAt(ports.end, lastOf(path)), -1),
  ]);
  const labels = labelCenters(problem, levels, ports, centers);
  const boxes = levels.frames.map(({ x, width, first, last }) => [
    x - width / 2,
    heights.top[first],
    x + width / 2,
    heights.bottom[last],
  ]);
  return { centers, widths, routes, labels, boxes, titleAtRight };
}

/**
 * Set every x, from the left of the page, and return where each cluster's title goes.
 * @param {Problem} problem @param {Levels} levels
 */
function placeAcross(problem, levels) {
  const titleAtRight = copiesOf(problem.clusters.length, false);
  for (const cluster of range(0, problem.clusters.length).reverse()) {
    const level = levels.levels[cluster];
    for (const link of level.links) {
      link.startOffset = levels.offsetIn(link.upper, link.start);
      link.endOffset = levels.offsetIn(link.lower, link.end);
    }
    const strands = findStrands(level);
    const [main] = strands;
    const ordered = orderStrands(level, strands);
    placeStrands(level, ordered, main[0].strand, problem.nodeGap);
    const border = drawBorder(level.items, problem.clusters[cluster]);
    levels.frames[cluster].width = border.width;
    titleAtRight[cluster] = border.titleAtRight;
  }
  levels.frames[ROOT].x = levels.frames[ROOT].width / 2;
  for (const cluster of range(ROOT + 1, problem.clusters.length)) {
    const frame = levels.frames[cluster];
    for (const item of levels.levels[cluster].items) item.x += frame.x - frame.width / 2;
  }
  return titleAtRight;
}

/**
 * Return the nodes' centres. A source sits low in its row, near its user.
 * @param {Problem} problem @param {Rows} rows @param {Levels} levels @param {Heights} heights
 * @returns {Point[]}
 */
function centersOf(problem, rows, levels, { top, bottom }) {
  const fed = new Set(problem.head);
  return rows.ofNode.map((row, node) => [
    levels.nodes[node].x,
    fed.has(node) ? (top[row] + bottom[row]) / 2 : bottom[row] - problem.height[node] / 2,
  ]);
}

/**
 * @param {Problem} problem @param {Point[]} centers @param {number} node @param {number} x
 * @param {number} side 1 for the node's lower border, and -1 for its upper.
 * @returns {Point}
 */
function onBorder(problem, centers, node, x, side) {
  return [x, centers[node][1] + side * halfHeight(problem, node, x - centers[node][0])];
}

/** @param {Problem} problem @param {number} node @param {number} offset */
function halfHeight(problem, node, offset) {
  if (problem.outline[node] !== "ellipse") return problem.height[node] / 2;
  const across = (2 * offset) / problem.width[node];
  return (problem.height[node] / 2) * Math.sqrt(1 - across * across);
}

/** @param {EdgePiece[]} path @param {Ports} ports @param {Heights} heights */
function cornersOf(path, ports, heights) {
  /** @type {Point[]} */
  const corners = [];
  let x = valueAt(ports.start, path[0]);
  for (const link of path) {
    const end = valueAt(ports.end, link);
    const track = heights.track.get(link);
    if (track !== undefined) {
      corners.push([x, track], [end, track]);
    } else if (Math.abs(end - x) > 0.5) {
      corners.push([x, heights.bottom[link.row]], [end, heights.channelEnd[link.row]]);
    }
    x = end;
  }
  return corners;
}

/** @param {Problem} problem @param {Levels} levels @param {Ports} ports @param {Point[]} centers */
function labelCenters(problem, levels, ports, centers) {
  /** @type {Map<number, Point>} */
  const labels = new Map();
  problem.labelWidth.forEach((width, edge) => {
    if (!width) return;
    const link = lastOf(levels.paths[edge]);
    const head = problem.head[edge];
    const line = (ports.labelLine.get(link) ?? 0) + 0.5;
    const above = centers[head][1] - problem.height[head] / 2 - 1;
    const x = valueAt(ports.end, link) + LABEL_GAP + width / 2;
    labels.set(edge, [x, above - line * problem.labelHeight[edge]]);
  });
  return labels;
}
