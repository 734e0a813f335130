// The x of a level's items, and the width of its cluster. A strand moves as one rigid piece.

import { clamp, copiesOf, greatest, least, range } from "./lists.js";
import { Skyline } from "./skyline.js";

/** @import { Item, Level } from "./levels.js" */
/** @import { Cluster } from "./problem.js" */
/** @import { Strand } from "./strands.js" */

/**
 * For each strand, other strands with a distance from each.
 * @typedef {{other: number, distance: number}[][]} Distances
 */

/** The room on each side of a line. */
const LINE_ROOM = 4;
/** A title stays in the left corner unless that makes the frame this much wider. */
const WORTH_MOVING = 40;

/**
 * Pack the strands outwards from the main one, each near to those that it is linked to.
 * @param {Level} level @param {Strand[]} strands @param {number} main @param {number} nodeGap
 */
export function placeStrands(level, strands, main, nodeGap) {
  strands.forEach(lineUp);
  const { lefts, rights } = clearances(strands, nodeGap);
  const pulls = pullsOf(level, strands);
  /** NaN until a strand has a place. */
  const x = copiesOf(strands.length, NaN);
  x[main] = 0;
  const outwards = [...range(0, main).reverse(), ...range(main + 1, strands.length)];
  // After the first sweep a strand knows its outer neighbours too.
  const movable = outwards.filter((number) => pulls[number].some(({ other }) => other !== main));
  for (const number of [...outwards, ...movable.toReversed(), ...movable]) {
    const wish = median(known(x, pulls[number]));
    x[number] = clamp(wish, greatest(known(x, lefts[number])), least(known(x, rights[number])));
  }
  strands.forEach((strand, number) => {
    for (const item of strand) item.x += x[number];
  });
}

/** Find the distances that make links vertical. @param {Level} level @param {Strand[]} strands */
function pullsOf(level, strands) {
  /** @type {Distances} */
  const pulls = strands.map(() => []);
  for (const { upper, lower, startOffset, endOffset } of level.links) {
    if (upper.strand === lower.strand) continue;
    const distance = upper.x + startOffset - lower.x - endOffset;
    pulls[lower.strand].push({ other: upper.strand, distance });
    pulls[upper.strand].push({ other: lower.strand, distance: -distance });
  }
  return pulls;
}

/** @param {number[]} wishes */
function median(wishes) {
  if (!wishes.length) return 0;
  const sorted = wishes.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

/** @param {number[]} x @param {Distances[number]} distances */
function known(x, distances) {
  const places = [];
  for (const { other, distance } of distances) {
    if (!Number.isNaN(x[other])) places.push(x[other] + distance);
  }
  return places;
}

/** Place a strand's items so that its links are vertical. @param {Strand} strand */
function lineUp(strand) {
  for (const item of strand) {
    for (const link of item.downs) {
      if (link.isStraight) link.lower.x = item.x + link.startOffset - link.endOffset;
    }
  }
}

/**
 * Find how far each strand must stay from its neighbours on the left and on the right.
 * @param {Strand[]} strands @param {number} nodeGap
 */
function clearances(strands, nodeGap) {
  /** @type {Distances} */
  const lefts = strands.map(() => []);
  /** @type {Distances} */
  const rights = strands.map(() => []);
  // For each stretch of rows, the last strand so far in it and how far right that one reaches.
  const skyline = new Skyline({ other: -1, edge: 0 });
  strands.forEach((strand, number) => {
    /** @type {Map<number, number>} */
    const distances = new Map();
    for (const item of strand) {
      const reach = item.width / 2 + (item.isSolid ? nodeGap / 2 : LINE_ROOM);
      const own = { other: number, edge: item.x + reach };
      for (const { other, edge } of skyline.cover(item.first, item.last + 1, own)) {
        const distance = edge + reach - item.x;
        if (other >= 0 && distance > (distances.get(other) ?? -Infinity)) {
          distances.set(other, distance);
        }
      }
    }
    for (const [other, distance] of distances) {
      lefts[number].push({ other, distance });
      rights[other].push({ other: number, distance: -distance });
    }
  });
  return { lefts, rights };
}

/**
 * Make each x count from the left border.
 * @param {Item[]} items @param {Cluster} cluster
 * @returns The cluster's width, and whether its title goes in the right corner.
 */
export function drawBorder(items, cluster) {
  let low = least(items.map((item) => item.x - item.width / 2)) - cluster.left;
  let high = greatest(items.map((item) => item.x + item.width / 2)) + cluster.right;
  const entrances = items.filter((item) => item.kind === "entrance").map((item) => item.x);
  let titleAtRight = false;
  if (cluster.corner && entrances.length) {
    const moreLeft = Math.max(0, low - least(entrances) + cluster.corner);
    const moreRight = Math.max(0, greatest(entrances) + cluster.corner - high);
    titleAtRight = moreLeft > moreRight + WORTH_MOVING;
    if (titleAtRight) high += moreRight;
    else low -= moreLeft;
  }
  const width = Math.max(high - low, cluster.minWidth);
  low -= (width - (high - low)) / 2;
  for (const item of items) item.x -= low;
  return { width, titleAtRight };
}
