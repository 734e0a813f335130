// Fewer crossings, by moving one group of strands at a time to its best place.
//
// A group has one key for all its rows, and the keys give the order. So the cost of a group's key
// is a step function, with a step wherever it passes the end of another line in its channels.

import { appendTo, bisectLeft, range, runningTotals, total, valueAt } from "./lists.js";

/** @import { Item, Level } from "./levels.js" */
/** @import { Strand } from "./strands.js" */

/** @typedef {Strand[]} Group */
/** @typedef {Map<Item, {group: number, place: number}>} Ends */
/**
 * By key: what the cost changes by when a group moves past that key to the right.
 * @typedef {Map<number, number>} Steps
 */
/**
 * A link, or an item that passes a channel. Each end is a group and a place within it.
 * @typedef {object} Line
 * @property {number} upper
 * @property {number} upperPlace
 * @property {number} lower
 * @property {number} lowerPlace
 * @property {number} weight
 */

/** A crossing costs the product of the weights of its two lines. */
const [EDGE, MAIN_PATH, FRAME] = [2, 3, 200];
/** For two parallel branches out of the source's order. It is worth two crossings, not three. */
const OUT_OF_ORDER = 10;
const MAX_SIBLINGS = 12;
/** Each group in a channel looks at each line in it. */
const MAX_LINES = 60;
/** In a larger level, sifting would take longer than painting. */
const MAX_ITEMS = 1000;
const ROUNDS = 4;

/**
 * Reorder the groups. A group moves only if that is strictly better.
 * @param {Level} level @param {Group[]} groups
 */
export function sift(level, groups) {
  if (groups.length < 2 || level.items.length > MAX_ITEMS) return groups;
  const ends = endsOf(groups);
  const channels = channelsOf(level, ends);
  const keys = range(0, groups.length);
  let tangled = channels.filter((lines) => hasCrossing(lines, keys));
  if (!tangled.length) return groups;
  const ownChannels = channelsByGroup(channels);
  const siblings = siblingsOf(level, ends);
  const sizes = groups.map((group) => total(group.map((strand) => strand.length)));
  let order = range(0, groups.length);
  for (let round = 0; round < ROUNDS && tangled.length; round++) {
    let moved = false;
    const smallestFirst = [...channelsByGroup(tangled).keys()];
    for (const group of smallestFirst.sort((a, b) => sizes[a] - sizes[b] || a - b)) {
      /** @type {Steps} */
      const steps = new Map();
      for (const [other, cost] of siblings.get(group) ?? []) addStep(steps, keys[other], cost);
      for (const lines of valueAt(ownChannels, group)) addSteps(steps, group, lines, keys);
      const key = bestKey(keys[group], steps);
      moved ||= key !== keys[group];
      keys[group] = key;
    }
    order = range(0, groups.length).sort((a, b) => keys[a] - keys[b]);
    order.forEach((group, place) => (keys[group] = place));
    tangled = moved ? channels.filter((lines) => hasCrossing(lines, keys)) : [];
  }
  return order.map((group) => groups[group]);
}

/** @param {Group[]} groups */
function endsOf(groups) {
  /** @type {Ends} */
  const ends = new Map();
  groups.forEach((strands, group) => {
    strands.forEach((strand, place) => {
      const end = { group, place };
      for (const item of strand) ends.set(item, end);
    });
  });
  return ends;
}

/** @param {Level} level @param {Ends} ends */
function channelsOf(level, ends) {
  /** @type {Map<number, Line[]>} */
  const lines = new Map();
  for (const link of level.links) {
    const { upper, lower } = link;
    if (upper.isLane || lower.isLane) continue;
    const top = valueAt(ends, upper);
    const bottom = valueAt(ends, lower);
    appendTo(lines, link.row, {
      upper: top.group,
      upperPlace: top.place + link.startOffset / (upper.width + 1),
      lower: bottom.group,
      lowerPlace: bottom.place + link.endOffset / (lower.width + 1),
      weight: link.isStraight && upper.isOnMainPath ? MAIN_PATH : EDGE,
    });
  }
  for (const item of level.items) {
    if (item.last === item.first || item.isLane) continue;
    const { group, place } = valueAt(ends, item);
    const weight = item.kind === "frame" ? FRAME : EDGE;
    const line = { upper: group, upperPlace: place, lower: group, lowerPlace: place, weight };
    for (let row = item.first; row < item.last; row++) lines.get(row)?.push(line);
  }
  return [...lines.values()].filter(({ length }) => 1 < length && length <= MAX_LINES);
}

/** @param {Line} a @param {Line} b @param {number[]} keys */
function upperSide(a, b, keys) {
  return Math.sign(keys[a.upper] - keys[b.upper] || a.upperPlace - b.upperPlace);
}

/** @param {Line} a @param {Line} b @param {number[]} keys */
function lowerSide(a, b, keys) {
  return Math.sign(keys[a.lower] - keys[b.lower] || a.lowerPlace - b.lowerPlace);
}

/** @param {Line[]} lines @param {number[]} keys */
function hasCrossing(lines, keys) {
  for (let one = 1; one < lines.length; one++) {
    for (let other = 0; other < one; other++) {
      const above = upperSide(lines[one], lines[other], keys);
      if (above * lowerSide(lines[one], lines[other], keys) < 0) return true;
    }
  }
  return false;
}

/** @param {Line[][]} channels */
function channelsByGroup(channels) {
  /** @type {Map<number, Line[][]>} */
  const found = new Map();
  /** @param {number} group @param {Line[]} lines */
  const addOnce = (group, lines) => {
    if (found.get(group)?.at(-1) !== lines) appendTo(found, group, lines);
  };
  for (const lines of channels) {
    for (const { upper, lower } of lines) {
      addOnce(upper, lines);
      addOnce(lower, lines);
    }
  }
  return found;
}

/**
 * List for each group those that begin beside it at one fork, with the cost of passing.
 * @param {Level} level @param {Ends} ends
 */
function siblingsOf(level, ends) {
  /** @type {Map<number, number[][]>} */
  const found = new Map();
  for (const { downs } of level.items) {
    if (downs.length < 2 || downs.length > MAX_SIBLINGS) continue;
    const links = downs.filter((link) => link.lower.isSolid);
    links.sort((a, b) => a.lower.order - b.lower.order);
    links.forEach((one, at) => {
      for (const other of links.slice(at + 1)) {
        const first = valueAt(ends, one.lower).group;
        const second = valueAt(ends, other.lower).group;
        if (first !== second && one.start === other.start && one.row === other.row) {
          appendTo(found, first, [second, OUT_OF_ORDER]);
          appendTo(found, second, [first, -OUT_OF_ORDER]);
        }
      }
    });
  }
  return found;
}

/** @param {Steps} steps @param {number} key @param {number} change */
function addStep(steps, key, change) {
  steps.set(key, (steps.get(key) ?? 0) + change);
}

/**
 * Add how the crossings in one channel depend on the group's key.
 * @param {Steps} steps @param {number} group @param {Line[]} lines @param {number[]} keys
 */
function addSteps(steps, group, lines, keys) {
  const own = lines.filter((line) => line.upper === group || line.lower === group);
  for (const other of lines) {
    if (other.upper === group || other.lower === group) continue;
    const top = keys[other.upper];
    const bottom = keys[other.lower];
    for (const line of own) {
      const cost = line.weight * other.weight;
      if (line.upper === line.lower) {
        // It crosses the other while it is between its ends.
        addStep(steps, Math.min(top, bottom), cost);
        addStep(steps, Math.max(top, bottom), -cost);
      } else if (line.upper === group) {
        addStep(steps, top, cost * lowerSide(other, line, keys));
      } else {
        addStep(steps, bottom, cost * upperSide(other, line, keys));
      }
    }
  }
  addStepsWithin(steps, group, own, keys);
}

/**
 * Add the steps for pairs of the group's own lines, such as a link and a frame that it passes.
 * @param {Steps} steps @param {number} group @param {Line[]} own @param {number[]} keys
 */
function addStepsWithin(steps, group, own, keys) {
  for (const line of own) {
    if (line.upper === line.lower) continue;
    const leaves = line.upper === group;
    const far = leaves ? line.lower : line.upper;
    for (const other of own) {
      if (other.upper !== other.lower) continue;
      const side = leaves ? upperSide(line, other, keys) : lowerSide(line, other, keys);
      addStep(steps, keys[far], side * line.weight * other.weight);
    }
  }
}

/** Find the nearest key of the least cost. @param {number} key @param {Steps} steps */
function bestKey(key, steps) {
  const borders = [...steps.keys()].sort((a, b) => a - b);
  const costs = runningTotals(borders.map((at) => valueAt(steps, at)));
  const now = bisectLeft(borders, key);
  let best = 0;
  costs.forEach((cost, gap) => {
    if ((cost - costs[best] || Math.abs(gap - now) - Math.abs(best - now)) < 0) best = gap;
  });
  if (best === now) return key;
  const isInner = 0 < best && best < borders.length;
  const room = isInner ? Math.min(borders[best] - borders[best - 1], 1) : 1;
  return best < now ? borders[best] - room / 2 : borders[best - 1] + room / 2;
}
