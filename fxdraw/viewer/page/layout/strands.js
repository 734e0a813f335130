// Covering a level with strands: paths that are drawn as straight vertical lines.

import { greatest, total } from "./lists.js";

/** @import { Item, Level, EdgePiece } from "./levels.js" */

/** @typedef {Item[]} Strand Its items from the top down, with no row left out. */

/**
 * What an item adds to the length of a path. A frame adds its rows. Doors count for more than
 * nodes, so that the main path runs through the whole frame.
 */
const LENGTHS = { node: 1, trunk: 0, entrance: 3, exit: 3 };
const PER_WEIGHT = 1 / 1024;
const TIE = 1 / 2;
/** A level whose trunks pass more rows than this in all has lanes. */
const TRUNK_ROWS = 2000;
const SHORT_TRUNK = 12;

/** List the strands, the main path first, and set each `strand`. @param {Level} level */
export function findStrands(level) {
  markLanes(level);
  const items = level.items.toSorted((a, b) => a.first - b.first);
  measurePaths(items);
  const longest = greatest(items.map((item) => item.length));
  for (const item of items) item.detour = longest - item.before - item.length;
  /** @type {Strand[]} */
  const strands = [];
  for (const item of items.sort((a, b) => a.detour - b.detour)) {
    if (item.strand < 0) strands.push(follow(item, strands.length));
  }
  for (const item of strands[0]) item.isOnMainPath = true;
  return strands;
}

/**
 * Mark long trunks as lanes. In a wide part the nearest lane is far, so the limit is higher.
 * @param {Level} level
 */
function markLanes(level) {
  const trunks = level.items.filter((item) => item.kind === "trunk");
  if (total(trunks.map((trunk) => trunk.last - trunk.first)) <= TRUNK_ROWS) return;
  /** @type {Map<number, number>} */
  const population = new Map();
  for (const { first } of level.items) population.set(first, (population.get(first) ?? 0) + 1);
  for (const trunk of trunks) {
    const short = Math.max(SHORT_TRUNK, population.get(trunk.first - 1) ?? 0);
    trunk.isLane = trunk.last - trunk.first > short;
  }
}

/** @param {EdgePiece} link */
function continues({ upper, lower }) {
  return upper.last + 1 === lower.first && !(upper.isLane || lower.isLane);
}

/** @param {Item} item */
function ownLength(item) {
  return item.kind === "frame" ? item.last - item.first : LENGTHS[item.kind];
}

/**
 * Return what a link adds to a path, less any detour from a frame's main path.
 * @param {EdgePiece} link
 */
function gain({ weight, start, end, upper, lower }) {
  let gained = weight * PER_WEIGHT;
  if (end !== lower) gained -= end.detour + (end.isOnMainPath ? 0 : TIE);
  if (start !== upper) gained -= start.detour + (start.isOnMainPath ? 0 : TIE);
  return gained;
}

/** Set `before` and `length` of items sorted from the top. @param {Item[]} items */
function measurePaths(items) {
  const step = (/** @type {EdgePiece} */ link) => ownLength(link.upper) + gain(link);
  for (const item of items) {
    item.length = ownLength(item);
    for (const link of item.downs) {
      const { lower } = link;
      if (continues(link)) lower.before = Math.max(lower.before, item.before + step(link));
    }
  }
  for (const item of items.toReversed()) {
    for (const link of item.downs) {
      if (continues(link)) item.length = Math.max(item.length, step(link) + link.lower.length);
    }
  }
}

/**
 * Follow the longest free path down. Of equal ones, take the middle.
 * @param {Item} item @param {number} number
 */
function follow(item, number) {
  const lengthOf = (/** @type {EdgePiece} */ link) => link.lower.length + gain(link);
  const strand = [];
  for (;;) {
    item.strand = number;
    strand.push(item);
    let free = item.downs.filter((link) => link.lower.strand < 0 && continues(link));
    if (!free.length) return strand;
    if (free.length > 1) {
      const longest = greatest(free.map(lengthOf));
      free = free.filter((link) => lengthOf(link) === longest);
      free.sort((a, b) => a.lower.order - b.lower.order);
    }
    const link = free[Math.floor((free.length - 1) / 2)];
    link.isStraight = true;
    item = link.lower;
  }
}
