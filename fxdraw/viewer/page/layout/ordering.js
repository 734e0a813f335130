// The order of a level's strands from left to right.
//
// The main path stands in the middle. What hangs together beside it is a branch, and short branches
// lie inside long ones. That alone draws most models without crossings; sifting improves the rest.

import { bisectLeft, greatest, least, total, valueAt } from "./lists.js";
import { sift } from "./sifting.js";

/** @import { Item, Level } from "./levels.js" */
/** @import { Strand } from "./strands.js" */

/** @typedef {Strand[]} Branch */
/** @typedef {{span: number, order: number, branch: Branch}} Beside */

/** Branches within branches are arranged this deep. Past that, a mesh would take quadratic time. */
const MAX_DEPTH = 6;

/**
 * Order the strands, and set each item's `strand` to its place from the left.
 * @param {Level} level @param {Strand[]} strands Longest first.
 */
export function orderStrands(level, strands) {
  let branches = arrange(
    strands.filter(([item]) => !item.isLane),
    0,
  );
  if (branches.some((branch) => branch.length > 1)) branches = sift(level, branches);
  const singles = sift(
    level,
    branches.flat().map((strand) => [strand]),
  );
  const inner = singles.map(([strand]) => strand);
  numberStrands(inner);
  const lanes = strands.map(([item]) => item).filter((item) => item.isLane);
  if (!lanes.length) return inner;
  const { left, right } = sidesOfLanes(lanes, strands[0][0].strand);
  const alone = (/** @type {Item} */ lane) => [lane];
  const ordered = [...left.reverse().map(alone), ...inner, ...right.map(alone)];
  numberStrands(ordered);
  return ordered;
}

/** @param {Strand[]} strands */
function numberStrands(strands) {
  strands.forEach((strand, place) => {
    for (const item of strand) item.strand = place;
  });
}

/**
 * Put each lane on the side of its ends, with short and busy lanes innermost.
 * @param {Item[]} lanes @param {number} main
 */
function sidesOfLanes(lanes, main) {
  /** @type {Item[]} */
  const left = [];
  /** @type {Item[]} */
  const right = [];
  const rowsPerTap = (/** @type {Item} */ lane) => (lane.last - lane.first) / lane.downs.length;
  for (const lane of lanes.toSorted((a, b) => rowsPerTap(a) - rowsPerTap(b))) {
    const ends = [...lane.ups.map((link) => link.upper), ...lane.downs.map((link) => link.lower)];
    const pull = total(ends.map((end) => Math.sign(end.strand - main)));
    const goesLeft = pull < 0 || (pull === 0 && left.length < right.length);
    (goesLeft ? left : right).push(lane);
  }
  return { left, right };
}

/**
 * Put the first strand, as a branch of its own, among the branches that the others form.
 * @param {Strand[]} strands @param {number} depth @returns {Branch[]}
 */
function arrange(strands, depth) {
  const [main] = strands;
  const goesLeft = sideChooser(main);
  /** @type {Beside[]} */
  const left = [];
  /** @type {Beside[]} */
  const right = [];
  const branches = branchesOf(strands.slice(1));
  for (let branch of branches.sort((a, b) => firstInSource(a) - firstInSource(b))) {
    const items = branch.flat();
    const first = items.reduce((best, item) => (sourceOrder(item, best) < 0 ? item : best));
    const side = goesLeft(items, first) ? left : right;
    if (branch.length > 1 && depth < MAX_DEPTH) branch = arrange(branch, depth + 1).flat();
    side.push({ span: spanOf(items), order: first.order, branch });
  }
  left.sort((a, b) => b.span - a.span || a.order - b.order);
  right.sort((a, b) => a.span - b.span || a.order - b.order);
  return [...left.map(({ branch }) => branch), [main], ...right.map(({ branch }) => branch)];
}

/**
 * Make a test of whether each next branch goes to the left of the main strand.
 * @param {Strand} main @returns {(items: Item[], first: Item) => boolean}
 */
function sideChooser(main) {
  const solids = main.filter((item) => item.isSolid);
  const ends = solids.map((item) => item.last);
  /** @type {Map<number, number>} How many there are so far in each row. */
  const leaves = new Map();
  return (items, first) => {
    if (isLeaf(items) && main[0].first < first.first) {
      const count = (leaves.get(first.first) ?? 0) + 1;
      leaves.set(first.first, count);
      return count % 2 === 1;
    }
    if (first.isSolid && solids.length) {
      const beside = solids[Math.min(bisectLeft(ends, first.first), solids.length - 1)];
      return first.order < beside.order;
    }
    return isSideInput(items, main[0].strand);
  };
}

/**
 * Find the connected parts, each longest first. A trunk that feeds several joins none.
 * @param {Strand[]} strands
 */
function branchesOf(strands) {
  const unreached = new Map(strands.map((strand) => [strand[0].strand, strand]));
  /** @type {Map<Strand, Branch>} */
  const branchOf = new Map();
  /** @type {Branch[]} */
  const branches = [];
  for (const strand of strands) {
    if (unreached.delete(strand[0].strand)) {
      /** @type {Branch} */
      const branch = [];
      branches.push(branch);
      const reached = [strand];
      for (const each of reached) {
        branchOf.set(each, branch);
        for (const number of linkedStrands(each)) {
          if (unreached.has(number)) reached.push(valueAt(unreached, number));
          unreached.delete(number);
        }
      }
    }
    valueAt(branchOf, strand).push(strand);
  }
  return branches;
}

/** @param {Strand} strand */
function linkedStrands(strand) {
  const numbers = [];
  for (const item of strand) {
    for (const { upper, lower, isStraight } of item.ups.concat(item.downs)) {
      const isTap = upper.kind === "trunk" && upper.downs.length > 1;
      if (!(isStraight || isTap)) numbers.push(upper === item ? lower.strand : upper.strand);
    }
  }
  return numbers;
}

/**
 * Sort nodes and frames first, and of those the highest that is no mere weight or input.
 * @param {Item} a @param {Item} b
 */
function sourceOrder(a, b) {
  const byFeed = Number(!a.ups.length) - Number(!b.ups.length);
  return Number(b.isSolid) - Number(a.isSolid) || byFeed || a.first - b.first || a.order - b.order;
}

/** @param {Branch} branch */
function firstInSource(branch) {
  return branch[0][0].order;
}

/** @param {Item[]} items */
function spanOf(items) {
  return greatest(items.map((item) => item.last)) - least(items.map((item) => item.first));
}

/** Say whether a branch is one node without inputs, like a weight. @param {Item[]} items */
function isLeaf(items) {
  return items.length === 1 && items[0].kind === "node" && !items[0].ups.length;
}

/**
 * Say whether a branch is a mask or the like. Those go left, clear of the residuals on the right.
 * @param {Item[]} items @param {number} main
 */
function isSideInput(items, main) {
  return items.every((item) => item.ups.every((link) => link.upper.strand !== main));
}
