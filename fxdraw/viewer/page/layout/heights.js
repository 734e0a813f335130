// Where everything lies along the flow.
//
// Below each row is a channel, and below that a straight lead into the next row, for arrowheads and
// labels. Edges move sideways only in channels, so they hit no node, title or label.

import { appendTo, copiesOf, greatest, lastOf, range, valueAt } from "./lists.js";
import { ROOT } from "./problem.js";
import { Skyline } from "./skyline.js";

/** @import { Levels, EdgePiece } from "./levels.js" */
/** @import { Ports } from "./ports.js" */
/** @import { Problem } from "./problem.js" */
/** @import { Rows } from "./rows.js" */

/**
 * @typedef {object} Heights
 * @property {number[]} top By row.
 * @property {number[]} bottom Its channel begins here.
 * @property {number[]} channelEnd
 * @property {Map<EdgePiece, number>} track For a link that runs level: its y.
 */

const ARROW_ROOM = 10;
const MIN_CHANNEL = 2;
/** Between a frame's border and what lies outside it. */
const FRAME_GAP = 8;
/** A channel grows with the widest sideways step in it, or that step would be a flat line. */
const [MIN_STEP_ROOM, SLOPE, MAX_SLOPE_ROOM] = [10, 0.12, 80];
/** A step to or from a lane that is wider than this runs level, on a track of its own. */
const WIDE_STEP = 120;
const TRACK_GAP = 6;

/** @param {Problem} problem @param {Rows} rows @param {Levels} levels @param {Ports} ports */
export function stackRows(problem, rows, levels, ports) {
  const leads = leadsOf(problem, rows, levels, ports);
  const channels = plainChannels(problem, rows, leads);
  /** @type {Map<number, Map<EdgePiece, number>>} */
  const tracks = new Map();
  for (const [row, links] of makeRoomForSteps(ports, channels)) {
    const numbers = numberTracks(links, ports);
    tracks.set(row, numbers);
    channels[row] = Math.max(channels[row], TRACK_GAP * (greatest(numbers.values()) + 3));
  }
  const heights = heightsOfRows(problem, rows, channels, leads);
  for (const [row, numbers] of tracks) {
    const middle = (heights.bottom[row] + heights.channelEnd[row]) / 2;
    const centre = (greatest(numbers.values()) + 1) / 2;
    for (const [link, number] of numbers) {
      heights.track.set(link, middle + (number - centre) * TRACK_GAP);
    }
  }
  return heights;
}

/**
 * @param {Problem} problem @param {Rows} rows @param {number[]} channels @param {number[]} leads
 */
function heightsOfRows(problem, rows, channels, leads) {
  const sizes = rowSizes(problem, rows);
  /** @type {Map<number, number[]>} */
  const ending = new Map();
  for (const index of range(ROOT + 1, problem.clusters.length)) {
    appendTo(ending, rows.foot[index], index);
  }
  /** @type {Heights} */
  const heights = { top: [], bottom: [], channelEnd: [], track: new Map() };
  let y = 0;
  for (let row = 0; row < rows.count; row++) {
    heights.top.push(y);
    y += sizes[row];
    for (const index of ending.get(row) ?? []) {
      y = Math.max(y, heights.top[rows.title[index]] + problem.clusters[index].minHeight);
    }
    heights.bottom.push(y);
    heights.channelEnd.push(y + channels[row]);
    y += channels[row] + leads[row + 1];
  }
  return heights;
}

/** @param {Problem} problem @param {Rows} rows */
function rowSizes(problem, rows) {
  const sizes = copiesOf(rows.count, 0);
  rows.ofNode.forEach((row, node) => (sizes[row] = Math.max(sizes[row], problem.height[node])));
  for (const index of range(ROOT + 1, problem.clusters.length)) {
    const { top, bottom } = problem.clusters[index];
    sizes[rows.title[index]] = Math.max(sizes[rows.title[index]], top);
    sizes[rows.foot[index]] = Math.max(sizes[rows.foot[index]], bottom);
  }
  return sizes;
}

/**
 * Return the straight room above each row, and below the last.
 * @param {Problem} problem @param {Rows} rows @param {Levels} levels @param {Ports} ports
 */
function leadsOf(problem, rows, levels, ports) {
  const leads = copiesOf(rows.count + 1, 0);
  for (const row of rows.title.slice(ROOT + 1)) leads[row] = FRAME_GAP / 2;
  levels.paths.forEach((path, edge) => {
    const row = rows.ofNode[problem.head[edge]];
    const lines = 1 + (ports.labelLine.get(lastOf(path)) ?? 0);
    leads[row] = Math.max(leads[row], ARROW_ROOM, problem.labelHeight[edge] * lines + 2);
  });
  return leads;
}

/**
 * Return the channel below each row, were no edge to move sideways there.
 * @param {Problem} problem @param {Rows} rows @param {number[]} leads
 */
function plainChannels(problem, rows, leads) {
  const titles = new Set(rows.title.slice(ROOT + 1));
  const feet = new Set(rows.foot.slice(ROOT + 1));
  return range(0, rows.count).map((row) => {
    if (titles.has(row) || feet.has(row + 1)) return MIN_CHANNEL;
    const gap = feet.has(row) || titles.has(row + 1) ? 2 * FRAME_GAP : problem.rowGap;
    return Math.max(FRAME_GAP, gap - leads[row + 1]);
  });
}

/** Measure a link's sideways step. @param {EdgePiece} link @param {Ports} ports */
function stepOf(link, ports) {
  return Math.abs(valueAt(ports.end, link) - valueAt(ports.start, link));
}

/**
 * @param {Ports} ports @param {number[]} channels
 * @returns By row, the links that are to run level instead.
 */
function makeRoomForSteps(ports, channels) {
  /** @type {Map<number, EdgePiece[]>} */
  const levelRuns = new Map();
  for (const link of ports.start.keys()) {
    const step = stepOf(link, ports);
    if (step > WIDE_STEP && (link.start.isLane || link.end.isLane)) {
      appendTo(levelRuns, link.row, link);
    } else if (step > 0.5) {
      const room = MIN_STEP_ROOM + Math.min(step * SLOPE, MAX_SLOPE_ROOM);
      channels[link.row] = Math.max(channels[link.row], room);
    }
  }
  return levelRuns;
}

/**
 * Number the tracks from 1, so that only runs from one trunk lie on each other.
 *
 * Runs out to trunks come first, the longest on top. Of runs back, the shortest is on top. That
 * way trunks nest without crossing.
 * @param {EdgePiece[]} links @param {Ports} ports
 */
function numberTracks(links, ports) {
  /** @param {EdgePiece} link Negative for the runs out. */
  const order = (link) => (link.start.kind === "trunk" ? 1 : -1) * stepOf(link, ports);
  const used = new Skyline(0);
  /** @type {Map<EdgePiece, number>} */
  const numbers = new Map();
  /** @type {EdgePiece | undefined} */
  let last;
  for (const link of links.toSorted((a, b) => order(a) - order(b))) {
    const ends = [valueAt(ports.start, link), valueAt(ports.end, link)];
    const low = Math.min(...ends) - 2;
    const high = Math.max(...ends) + 2;
    let number = greatest(used.tops(low, high));
    if (last?.start !== link.start || numbers.get(last) !== number) number += 1;
    used.cover(low, high, number);
    numbers.set(link, number);
    last = link;
  }
  return numbers;
}
