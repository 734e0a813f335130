// The row of each node, and of each cluster's title and foot.

import { neighbours, onCycles, topological } from "./digraph.js";
import { appendTo, copiesOf, greatest, least, range, valueAt } from "./lists.js";
import { ROOT } from "./problem.js";

/** @import { Edges, Neighbours } from "./digraph.js" */
/** @import { Problem } from "./problem.js" */

/**
 * @typedef {object} Rows
 * @property {number[]} ofNode
 * @property {number[]} title By cluster: its first row. It holds no node, except for the root's.
 * @property {number[]} foot By cluster: its last row, likewise.
 * @property {number} count
 */

/** Nodes declared this close together probably come from the same piece of the program. */
const NEARBY = 24;
/** A node with more users than this has a long trunk anyway, so one more edge costs nothing. */
const HUB = 4;

/**
 * Give each node a row so that every edge points down, or return null for a cycle. A cluster lies
 * wholly below what feeds it, where possible.
 * @param {Problem} problem
 */
export function assignRows(problem) {
  const count = problem.home.length;
  const edges = problem.tail.map((tail, edge) => [tail, problem.head[edge]]);
  const { before, after } = neighbours(count, edges);
  const order = topological(before, after);
  if (order.length < count) return null;
  if (problem.clusters.length === 1) {
    return stack(before, after, order, copiesOf(count, 1), new Set());
  }
  const row = copiesOf(count, 0);
  rankInside(problem, ROOT, range(0, count), edges, new Set(), row);
  const last = lastRows(problem, row);
  // Or all the weights of a cluster would stand in one row above it.
  for (let node = 0; node < count; node++) {
    if (!after[node].length || before[node].length) continue;
    const firstUse = least(after[node].map((user) => row[user]));
    const lowest = Math.min(firstUse - 1, last[problem.home[node]]);
    if (lowest > row[node] + 2) row[node] = lowest;
  }
  return row;
}

/**
 * Insert a row above each cluster and one below it. Clusters side by side share theirs.
 * @param {Problem} problem @param {number[]} row @returns {Rows}
 */
export function addClusterRows(problem, row) {
  const negated = (/** @type {number[]} */ values) => values.map((value) => 0 - value);
  const first = negated(lastRows(problem, negated(row)));
  const last = lastRows(problem, row);
  const above = nesting(problem, first);
  const below = nesting(problem, last);
  const before = copiesOf(last[ROOT] + 1, 0);
  const after = copiesOf(last[ROOT] + 1, 0);
  for (let cluster = ROOT + 1; cluster < problem.clusters.length; cluster++) {
    before[first[cluster]] = Math.max(before[first[cluster]], above[cluster]);
    after[last[cluster]] = Math.max(after[last[cluster]], below[cluster]);
  }
  /** @type {number[]} */
  const moved = [];
  let count = 0;
  before.forEach((titles, at) => {
    moved.push(count + titles);
    count += titles + 1 + after[at];
  });
  const title = first.map((at, cluster) => moved[at] - above[cluster]);
  const foot = last.map((at, cluster) => moved[at] + below[cluster]);
  title[ROOT] = 0;
  foot[ROOT] = count - 1;
  return { ofNode: row.map((at) => moved[at]), title, foot, count };
}

/**
 * Count the nested clusters that share each cluster's `border`, itself included.
 * @param {Problem} problem @param {number[]} border
 */
function nesting(problem, border) {
  const depths = copiesOf(problem.clusters.length, 1);
  for (let cluster = depths.length - 1; cluster > ROOT; cluster--) {
    const { parent } = problem.clusters[cluster];
    if (border[parent] === border[cluster]) {
      depths[parent] = Math.max(depths[parent], depths[cluster] + 1);
    }
  }
  return depths;
}

/** @param {Problem} problem @param {number[]} row */
function lastRows(problem, row) {
  const last = copiesOf(problem.clusters.length, row.length ? least(row) : 0);
  problem.home.forEach((home, node) => {
    if (row[node] > last[home]) last[home] = row[node];
  });
  for (let cluster = last.length - 1; cluster > ROOT; cluster--) {
    const { parent } = problem.clusters[cluster];
    last[parent] = Math.max(last[parent], last[cluster]);
  }
  return last;
}

/**
 * Rank `nodes` from 0, with each child cluster as one tall unit.
 * @param {Problem} problem @param {number} cluster @param {number[]} nodes @param {Edges} edges
 * @param {Set<number>} fed The nodes that read something from outside the cluster.
 * @param {number[]} row
 * @returns {number} The row count.
 */
function rankInside(problem, cluster, nodes, edges, fed, row) {
  const { units, unitOf, before, after, order } = orderedUnits(problem, cluster, nodes, edges);
  /** @type {Map<number, Edges>} */
  const inner = new Map();
  const entered = new Set(fed);
  for (const edge of edges) {
    const [a, b] = edge;
    if (unitOf(a) === unitOf(b)) appendTo(inner, unitOf(a), edge);
    else entered.add(b);
  }
  const heights = [...units].map(([key, members], unit) => {
    if (key >= 0) return 1;
    const fedMembers = new Set(members.filter((node) => entered.has(node)));
    return rankInside(problem, ~key, members, inner.get(unit) ?? [], fedMembers, row);
  });
  const tops = stack(before, after, order, heights, new Set([...fed].map(unitOf)));
  for (const node of nodes) row[node] += tops[unitOf(node)];
  return greatest(tops.map((top, unit) => top + heights[unit]));
}

/** @param {Problem} problem @param {number} cluster @param {number[]} nodes @param {Edges} edges */
function orderedUnits(problem, cluster, nodes, edges) {
  const opened = new Set([cluster]);
  for (;;) {
    const units = unitsOf(problem, nodes, opened);
    /** @type {Map<number, number>} */
    const numbers = new Map();
    [...units.values()].forEach((members, unit) => {
      for (const node of members) numbers.set(node, unit);
    });
    const unitOf = (/** @type {number} */ node) => valueAt(numbers, node);
    const between = edges.map((edge) => edge.map(unitOf)).filter(([a, b]) => a !== b);
    const { before, after } = neighbours(units.size, between);
    const order = topological(before, after);
    if (order.length === units.size) return { units, unitOf, before, after, order };
    // A path leaves these clusters and comes back, so their contents are ranked one by one.
    const keys = [...units.keys()];
    for (const unit of onCycles(before, after)) if (keys[unit] < 0) opened.add(~keys[unit]);
  }
}

/**
 * Group nodes into units, keyed by a node, or by ~cluster for an outermost closed cluster.
 * @param {Problem} problem @param {number[]} nodes @param {Set<number>} opened
 */
function unitsOf(problem, nodes, opened) {
  /** @type {Map<number, number[]>} */
  const units = new Map();
  for (const node of nodes) {
    let key = node;
    let cluster = problem.home[node];
    while (!opened.has(cluster)) {
      key = ~cluster;
      cluster = problem.clusters[cluster].parent;
    }
    appendTo(units, key, node);
  }
  return units;
}

/**
 * Choose top rows: as late as possible, but what continues its producer's work stays beside it.
 * @param {Neighbours} before @param {Neighbours} after @param {number[]} order
 * @param {number[]} heights @param {Set<number>} fed
 */
function stack(before, after, order, heights, fed) {
  const { earliest, loose } = earliestRows(before, after, order, heights, fed);
  const end = Math.max(0, greatest(earliest.map((top, node) => top + heights[node])));
  const top = copiesOf(order.length, 0);
  const firstUse = (/** @type {number} */ node) => least(after[node].map((user) => top[user]));
  for (const node of order.toReversed()) {
    top[node] = (after[node].length ? firstUse(node) : end) - heights[node];
  }
  for (const node of order) {
    const users = after[node].length;
    if (top[node] === earliest[node] || (loose[node] && users)) continue;
    const tied = before[node].filter((source) => !loose[source]);
    if (onlyReadsNearbyForks(node, before[node], after, loose) && !fed.has(node)) {
      top[node] = greatest(before[node].map((source) => top[source] + heights[source]));
    } else if (
      !users ||
      (fed.has(node) && !tied.length) ||
      tied.some((source) => isNearby(source, node)) ||
      tied.filter((source) => after[source].length <= HUB).length > users
    ) {
      const ready = greatest(tied.map((source) => top[source] + heights[source]));
      top[node] = Math.max(earliest[node], ready);
    }
  }
  for (const node of order.toReversed()) {
    if (loose[node] && after[node].length) top[node] = firstUse(node) - heights[node];
  }
  return top;
}

/** @param {number} source @param {number} node */
function isNearby(source, node) {
  return 0 < node - source && node - source <= NEARBY;
}

/**
 * Say whether a node begins a branch at an input. Such branches all begin in one row.
 * @param {number} node @param {number[]} sources @param {Neighbours} after @param {boolean[]} loose
 */
function onlyReadsNearbyForks(node, sources, after, loose) {
  return (
    sources.length > 0 &&
    sources.every((source) => loose[source] && after[source].length > 1 && isNearby(source, node))
  );
}

/**
 * Find the first row that each unit could take, and whether it is loose.
 * A loose unit is fed only by sources and by chains of its own, which can follow it anywhere.
 * @param {Neighbours} before @param {Neighbours} after @param {number[]} order
 * @param {number[]} heights @param {Set<number>} fed
 */
function earliestRows(before, after, order, heights, fed) {
  const earliest = copiesOf(order.length, 0);
  const loose = range(0, order.length).map((node) => !fed.has(node));
  for (const node of order) {
    for (const source of before[node]) {
      earliest[node] = Math.max(earliest[node], earliest[source] + heights[source]);
      if (!loose[source] || after[source].length > 1) loose[node] = false;
    }
  }
  return { earliest, loose };
}
