// Rows for the children of one frame, their order in the rows, and their places across.

/**
 * A child, a waypoint of an edge, or a spot on the frame's border.
 * @typedef {{row: number, x: number, width: number, key: number, up: Link[], down: Link[],
 *   main: boolean, outside?: number}} Slot `outside`: where an entrance's source stands.
 * @typedef {{upper: Slot, lower: Slot, from: number, to: number, weight: number}} Link
 *   `from` and `to` count from the centres of the two slots.
 */

export const MAIN_LINK = 400;
export const GAP = 18;

/**
 * Rows from 0. An edge that closes a cycle is ignored, and later drawn upwards.
 * @param {number[][]} inputs By child. @param {boolean[]} fed Whether it reads from outside.
 */
export function assignRows(inputs, fed) {
  /** @type {number[][]} */
  const users = inputs.map(() => []);
  inputs.forEach((sources, user) => sources.forEach((source) => users[source].push(user)));
  const waiting = inputs.map((sources) => sources.length);
  const order = inputs.flatMap((sources, at) => (sources.length ? [] : [at]));
  const row = inputs.map(() => 0);
  const done = inputs.map(() => false);
  const loose = fed.map((is) => !is);
  for (let next = 0, stuck = 0; next < inputs.length; next++) {
    while (next === order.length) if (waiting[stuck++] > 0) order.push(stuck - 1);
    const at = order[next];
    done[at] = true;
    waiting[at] = 0;
    for (const user of users[at].filter((other) => !done[other])) {
      row[user] = Math.max(row[user], row[at] + 1);
      loose[user] &&= loose[at] && users[at].length === 1;
      if (--waiting[user] === 0) order.push(user);
    }
  }
  // Sources, and the chains that only they feed, move down to their first user.
  for (const at of order.toReversed()) {
    const lowest = users[at].reduce((least, user) => Math.min(least, row[user] - 1), Infinity);
    if (loose[at] && lowest !== Infinity) row[at] = Math.max(row[at], lowest);
  }
  return row;
}

/** @param {Slot[][]} rows Sorted by key, then improved while that leaves fewer crossings. */
export function orderRows(rows) {
  const number = (/** @type {Slot[]} */ row) => row.forEach((slot, at) => (slot.x = at));
  rows.forEach((row) => number(row.sort((a, b) => a.key - b.key)));
  const crowded = rows.filter((row) => row.length > 1);
  const tooLarge = crowded.length > 2000 || crowded.some((row) => row.length > 300);
  let best = crowded.map((row) => [...row]);
  let fewest = tooLarge ? Infinity : crossings(crowded);
  for (let sweep = 0; sweep < (tooLarge ? 2 : 8) && fewest > 0; sweep++) {
    const down = sweep % 2 === 0;
    for (const row of down ? crowded : crowded.toReversed()) {
      const movable = row.filter((slot) => (down ? slot.up : slot.down).length);
      for (const slot of movable) {
        const ends = down ? slot.up.map(upperEnd) : slot.down.map(lowerEnd);
        slot.key = ends.reduce((sum, end) => sum + end) / ends.length;
      }
      const places = movable.map((slot) => slot.x);
      movable.sort((a, b) => a.key - b.key).forEach((slot, at) => (row[places[at]] = slot));
      number(row);
    }
    const count = tooLarge ? Infinity : crossings(crowded);
    if (count < fewest || tooLarge) [best, fewest] = [crowded.map((row) => [...row]), count];
  }
  crowded.forEach((row, at) => best[at].forEach((slot, place) => (row[place] = slot)));
}

/** @param {Link} link */
function upperEnd(link) {
  return link.upper.x + link.from / (link.upper.width + 1);
}

/** @param {Link} link */
function lowerEnd(link) {
  return link.lower.x + link.to / (link.lower.width + 1);
}

/** @param {Slot[][]} rows */
function crossings(rows) {
  const gaps = new Map();
  for (const row of rows) {
    gaps.set(row[0].row, row.flatMap((slot) => slot.down));
    gaps.set(row[0].row - 1, row.flatMap((slot) => slot.up));
  }
  let count = 0;
  rows[0]?.forEach(({ outside }, at) => {
    for (const other of rows[0].slice(0, at)) count += Number((other.outside ?? NaN) > (outside ?? NaN));
  });
  for (const links of gaps.values()) {
    for (const a of links) {
      for (const b of links) count += Number(upperEnd(a) < upperEnd(b) && lowerEnd(a) > lowerEnd(b));
    }
  }
  return count;
}

/** @param {Slot[][]} rows Each slot as near as can be to what it is linked to; the last sweep is down. */
export function placeRows(rows) {
  for (const row of rows) for (const slot of row) slot.x = 0;
  const sweeps = rows.length > 2000 ? 3 : 9;
  for (let sweep = 0; sweep < sweeps; sweep++) {
    const down = sweep % 2 === 0;
    for (const row of down ? rows : rows.toReversed()) {
      const weights = row.map((slot) => {
        const useUp = slot.up.length > 0 && (down || !slot.down.length);
        const every = useUp ? slot.up : slot.down;
        const links = every.some((link) => link.weight === MAIN_LINK) ? every.filter((link) => link.weight === MAIN_LINK) : every;
        let [sum, total] = [0, 0];
        for (const { upper, lower, from, to, weight } of links) {
          sum += weight * (useUp ? upper.x + from - to : lower.x + to - from);
          total += weight;
        }
        if (total) slot.x = sum / total;
        return slot.main ? 1e5 : useUp === down ? total || 0.01 : 0.1;
      });
      const centres = spread(row.map((slot) => slot.x), row.map((slot) => slot.width + GAP), weights);
      row.forEach((slot, at) => (slot.x = centres[at]));
    }
  }
}

/**
 * Centres in the given order, without overlap, nearest to the wishes by least squares.
 * @param {number[]} wishes @param {number[]} widths @param {number[]} weights
 */
export function spread(wishes, widths, weights) {
  if (wishes.length === 1) return wishes;
  let edge = 0;
  const offsets = widths.map((width) => (edge += width) - width / 2);
  /** @type {{shift: number, weight: number, length: number}[]} */
  const runs = [];
  wishes.forEach((wish, at) => {
    const run = { shift: wish - offsets[at], weight: weights[at], length: 1 };
    for (let last; (last = runs.at(-1)) && last.shift > run.shift; runs.pop()) {
      run.shift = (run.shift * run.weight + last.shift * last.weight) / (run.weight + last.weight);
      run.weight += last.weight;
      run.length += last.length;
    }
    runs.push(run);
  });
  return runs.flatMap((run) => Array(run.length).fill(run.shift)).map((shift, at) => shift + offsets[at]);
}
