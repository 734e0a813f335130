// Places for a scene's shapes and edges. The layout gets the problem that the static picture gets
// from render/positions/bridge.py, with the gaps and margins of dot/picture_graph.py.

import { finishingOrder, neighbours } from "./layout/digraph.js";
import { valueAt } from "./layout/lists.js";
import { ROOT } from "./layout/problem.js";
import { assignRows } from "./layout/rows.js";
import { solve } from "./layout/solve.js";
import { boxSize, labelSize, titleOf } from "./text.js";

/** @import { Cluster, Layout, Point, Problem } from "./layout/problem.js" */
/** @import { Edge, Scene, Shape } from "./scene.js" */

const NODE_GAP = 72 * 0.25;
const [COMPACT_ROW_GAP, FULL_ROW_GAP] = [72 * 0.3, 72 * 0.42];
const FRAME_MARGIN = 10;
const PAGE_MARGIN = 14;
const TITLE_GAP = 4;
const MAX_CORNER = 320;
/** Beside the arrowhead of an edge that runs upwards. */
const UPWARD_LABEL_GAP = 5;

/** @param {Scene} scene @param {boolean} sideways */
export function layOut(scene, sideways) {
  const boxes = scene.shapes.filter((shape) => !shape.children);
  const frames = scene.shapes.filter((shape) => shape.children);
  Object.assign(scene.root, { width: 2 * PAGE_MARGIN, height: 2 * PAGE_MARGIN });
  if (!boxes.length) return;
  const problem = problemOf(boxes, frames, scene.edges, sideways);
  let row = assignRows(problem);
  if (!row) {
    turnCyclesRound(problem, scene.edges);
    row = /** @type {number[]} */ (assignRows(problem));
  }
  const layout = solve(problem, row);
  placeBoxes(boxes, problem, layout, sideways);
  placeFrames(frames, layout, sideways);
  placeEdges(scene.edges, layout, sideways);
  scene.edges.sort(byRoute);
}

/**
 * Swap the axes for a sideways picture, since the layout works from top to bottom.
 * @param {Point} pair @param {boolean} sideways @returns {Point}
 */
function turned(pair, sideways) {
  return sideways ? [pair[1], pair[0]] : pair;
}

/** @param {number} across @param {number} along @param {boolean} sideways */
function onPage(across, along, sideways) {
  return turned([across + PAGE_MARGIN, along + PAGE_MARGIN], sideways);
}

/**
 * @param {Shape[]} boxes @param {Shape[]} frames @param {Edge[]} edges @param {boolean} sideways
 * @returns {Problem}
 */
function problemOf(boxes, frames, edges, sideways) {
  /** @type {Map<Shape | null, number>} A box's number as a node, a frame's as a cluster. */
  const numbers = new Map([[null, ROOT]]);
  for (const shapes of [boxes, frames]) shapes.forEach((shape, at) => numbers.set(shape, at));
  const sizes = boxes.map((box) => turned(boxSize(box.content), sideways));
  const labels = edges.map((edge) => turned(labelSize(edge.label), sideways));
  return {
    home: boxes.map((box) => valueAt(numbers, box.parent)),
    clusters: frames.map((frame) => clusterOf(frame, valueAt(numbers, frame.parent), sideways)),
    tail: edges.map((edge) => valueAt(numbers, edge.source)),
    head: edges.map((edge) => valueAt(numbers, edge.target)),
    weight: edges.map(() => 1),
    style: edges.map(styleOf),
    labelWidth: labels.map((size) => size[0]),
    labelHeight: labels.map((size) => size[1]),
    width: sizes.map((size) => size[0]),
    height: sizes.map((size) => size[1]),
    outline: boxes.map(() => "box"),
    nodeGap: NODE_GAP,
    rowGap: frames[ROOT].content.numbered ? FULL_ROW_GAP : COMPACT_ROW_GAP,
  };
}

/** Number an edge's style. Only edges of one style share a trunk. @param {Edge} edge */
export function styleOf({ dashed, upward }) {
  return Number(dashed) + 2 * Number(upward);
}

/** @param {Shape} frame @param {number} parent @param {boolean} sideways @returns {Cluster} */
function clusterOf(frame, parent, sideways) {
  const margin = frame.parent ? FRAME_MARGIN : 0;
  const cluster = {
    parent,
    depth: frame.depth,
    left: margin,
    right: margin,
    top: margin,
    bottom: margin,
    minWidth: 0,
    minHeight: 0,
    corner: 0,
  };
  if (!frame.parent) return cluster;
  const { width, height } = titleOf(frame.content);
  if (sideways) {
    cluster.minHeight = width;
    cluster.left += height + TITLE_GAP;
  } else {
    cluster.minWidth = width;
    cluster.corner = Math.min(width, MAX_CORNER);
    cluster.top = height + TITLE_GAP + 2;
  }
  return cluster;
}

/**
 * Reverse the edges that close cycles, which arise where closed boxes feed each other.
 * @param {Problem} problem @param {Edge[]} edges
 */
function turnCyclesRound(problem, edges) {
  const { tail, head } = problem;
  const { after } = neighbours(
    problem.home.length,
    tail.map((from, edge) => [from, head[edge]]),
  );
  const finished = new Map(finishingOrder(after).map((node, at) => [node, at]));
  edges.forEach((edge, at) => {
    if (valueAt(finished, tail[at]) > valueAt(finished, head[at])) return;
    edge.upward = true;
    [tail[at], head[at]] = [head[at], tail[at]];
    problem.style[at] = styleOf(edge);
    problem.labelWidth[at] = problem.labelHeight[at] = 0;
  });
}

/**
 * @param {Shape[]} boxes @param {Problem} problem @param {Layout} layout @param {boolean} sideways
 */
function placeBoxes(boxes, problem, layout, sideways) {
  boxes.forEach((box, node) => {
    const [x, y] = layout.centers[node];
    const width = layout.widths[node];
    const height = problem.height[node];
    [box.x, box.y] = onPage(x - width / 2, y - height / 2, sideways);
    [box.width, box.height] = turned([width, height], sideways);
  });
}

/** @param {Shape[]} frames @param {Layout} layout @param {boolean} sideways */
function placeFrames(frames, layout, sideways) {
  frames.forEach((frame, cluster) => {
    const [left, top, right, bottom] = layout.boxes[cluster];
    const margin = cluster === ROOT ? PAGE_MARGIN : 0;
    const size = turned([right - left + 2 * margin, bottom - top + 2 * margin], sideways);
    [frame.x, frame.y] = onPage(left - margin, top - margin, sideways);
    [frame.width, frame.height] = size;
    if (layout.titleAtRight[cluster]) frame.indent = frame.width - titleOf(frame.content).width;
  });
}

/** @param {Edge[]} edges @param {Layout} layout @param {boolean} sideways */
function placeEdges(edges, layout, sideways) {
  edges.forEach((edge, at) => {
    const route = layout.routes[at];
    edge.points = route.map(([x, y]) => onPage(x, y, sideways));
    let center = layout.labels.get(at);
    if (edge.upward && edge.label) {
      const [width, height] = turned(labelSize(edge.label), sideways);
      center = [route[0][0] + UPWARD_LABEL_GAP + width / 2, route[0][1] + height / 2];
    }
    if (center) edge.labelCenter = onPage(center[0], center[1], sideways);
  });
}

/**
 * Order edges so that each shares the most of its route with the one just before it.
 * @param {Edge} a @param {Edge} b
 */
function byRoute(a, b) {
  const count = Math.min(a.points.length, b.points.length);
  for (let at = 0; at < count; at++) {
    const order = a.points[at][1] - b.points[at][1] || a.points[at][0] - b.points[at][0];
    if (order) return order;
  }
  return a.points.length - b.points.length;
}
