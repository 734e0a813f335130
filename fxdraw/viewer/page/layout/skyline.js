// Keeps things apart along a line: a skyline packs them by rows, and `spread` spaces them.

import { bisectLeft, bisectRight, clamp, lastOf, runningTotals } from "./lists.js";

/**
 * A step function: what lies on top in each stretch. A stretch includes its start only.
 * @template T
 */
export class Skyline {
  #starts = [-Infinity];
  #tops;

  /** @param {T} ground */
  constructor(ground) {
    this.#tops = [ground];
  }

  /** @param {number} start @param {number} end */
  tops(start, end) {
    return this.#tops.slice(bisectRight(this.#starts, start) - 1, bisectLeft(this.#starts, end));
  }

  /**
   * @param {number} start @param {number} end @param {T} top
   * @returns {T[]} What lay on top there before.
   */
  cover(start, end, top) {
    const covered = this.tops(start, end);
    const first = bisectLeft(this.#starts, start);
    const past = bisectRight(this.#starts, end);
    this.#tops.splice(first, past - first, top, this.#tops[past - 1]);
    this.#starts.splice(first, past - first, start, end);
    return covered;
  }
}

/**
 * Find places from `low` to `high`, at least `gaps` apart, nearest to `wishes` by least squares.
 * @param {number[]} wishes @param {number[]} gaps @param {number[]} weights
 * @param {number} low @param {number} high
 */
export function spread(wishes, gaps, weights, low, high) {
  const offsets = runningTotals(gaps);
  /** @type {{shift: number, weight: number, length: number}[]} Neighbours that touch. */
  const runs = [];
  wishes.forEach((wish, at) => {
    const run = { shift: wish - offsets[at], weight: weights[at], length: 1 };
    while (runs.length && lastOf(runs).shift > run.shift) {
      const other = lastOf(runs);
      const weight = run.weight + other.weight;
      run.shift = (run.shift * run.weight + other.shift * other.weight) / weight;
      run.weight = weight;
      run.length += other.length;
      runs.pop();
    }
    runs.push(run);
  });
  const most = high - lastOf(offsets);
  /** @type {number[]} */
  const places = [];
  for (const { shift, length } of runs) {
    for (let at = 0; at < length; at++) {
      places.push(clamp(shift, low, most) + offsets[places.length]);
    }
  }
  return places;
}
