// Places for the shapes of a scene, inner frames first, and the routes of its edges.

import { assignRows, GAP, MAIN_LINK, orderRows, placeRows, spread } from "./order.js";
import { Skyline } from "./skyline.js";

/** @typedef {import("./scene.js").Shape} Shape */
/** @typedef {import("./scene.js").Segment} Segment */
/** @typedef {import("./order.js").Slot} Slot */
/**
 * @typedef {object} Route
 * @property {Segment} segment
 * @property {Slot} tail
 * @property {Slot} head
 * @property {number} from Where it leaves, from the tail's centre.
 * @property {number} to
 * @property {Slot[]} via
 * @property {Lane | null} lane
 * @property {number} track
 * @typedef {{x: number, routes: Route[], first: number, last: number, track: number}} Lane
 */

export const TITLE_HEIGHT = 26;
const MARGIN = 12;
const SHORT_SPAN = 12;
const TRACK = 6;

/**
 * @param {import("./scene.js").Scene} scene
 * @param {(shape: Shape) => number[]} sizeOf A box's width and height, or those of a frame's title.
 * @param {boolean} sideways
 */
export function layOut(scene, sizeOf, sideways) {
  /** @type {Map<Shape, number>} */
  const hints = new Map();
  for (const shape of scene.shapes.toReversed()) {
    const known = (shape.children ?? []).flatMap((child) => hints.get(child) ?? []);
    const place = known.length ? known.reduce((a, b) => a + b) / known.length : scene.tree.entries[shape.entry].place;
    if (place !== undefined) hints.set(shape, place);
  }
  for (const shape of scene.shapes.toReversed()) {
    const [width, height] = sizeOf(shape);
    if (shape.children) layOutFrame(shape, shape.children, hints, width, sideways);
    else [shape.width, shape.height] = sideways ? [height, width] : [width, height];
  }
  for (const shape of scene.shapes) {
    shape.x += shape.parent?.x ?? 0;
    shape.y += shape.parent?.y ?? 0;
    for (const { points } of shape.segments?.values() ?? []) {
      for (let at = 0; at < points.length; at += 2) {
        const [x, y] = [points[at] + shape.x, points[at + 1] + shape.y];
        [points[at], points[at + 1]] = sideways ? [y, x] : [x, y];
      }
    }
  }
  for (const shape of sideways ? scene.shapes : []) {
    [shape.x, shape.y, shape.width, shape.height] = [shape.y, shape.x, shape.height, shape.width];
  }
}

/**
 * Row 0 is the frame's top border, and the last row its bottom border.
 * @param {Shape} frame @param {Shape[]} children @param {Map<Shape, number>} hints
 * @param {number} titleWidth @param {boolean} sideways
 */
function layOutFrame(frame, children, hints, titleWidth, sideways) {
  const segments = [...(frame.segments?.values() ?? [])];
  const numbers = new Map(children.map((child, at) => [child, at]));
  const numberOf = (/** @type {Shape} */ child) => numbers.get(child) ?? 0;
  /** @type {number[][]} */
  const inputs = children.map(() => []);
  const fed = children.map(() => false);
  for (const { from, to } of segments) {
    if (from && to) inputs[numberOf(to)].push(numberOf(from));
    else if (to) fed[numberOf(to)] = true;
  }
  const rowOf = assignRows(inputs, fed);
  /** @type {Slot[][]} */
  const rows = Array.from({ length: rowOf.reduce((a, b) => Math.max(a, b), 0) + 3 }, () => []);
  /** @param {number} row @param {number} width @param {number} key */
  const addSlot = (row, width, key) => {
    /** @type {Slot} */
    const slot = { row, x: 0, width, key, up: [], down: [], main: false };
    rows[row].push(slot);
    return slot;
  };
  const slots = children.map((child, at) => addSlot(rowOf[at] + 1, child.width, hints.get(child) ?? at));
  /** @type {Map<number, Slot>[]} */
  const [entrances, exits] = [new Map(), new Map()];
  /** @param {Map<number, Slot>} border @param {number} source @param {number} row @param {Shape | null} near */
  const onBorder = (border, source, row, near) => {
    const slot = border.get(source) ?? addSlot(row, 0, near ? slots[numberOf(near)].key : 0);
    border.set(source, slot);
    return slot;
  };
  /** @type {Route[]} */
  const routes = segments.map((segment) => {
    const { from, to, source: { entry } } = segment;
    const tail = from ? slots[numberOf(from)] : onBorder(entrances, entry, 0, to);
    if (!from && hints.has(segment.source)) tail.key = tail.outside = hints.get(segment.source) ?? 0;
    const head = to ? slots[numberOf(to)] : onBorder(exits, entry, rows.length - 1, from);
    const leaves = (from?.exits?.get(entry) ?? tail.width / 2) - tail.width / 2;
    const enters = (to?.entrances?.get(entry) ?? head.width / 2) - head.width / 2;
    return { segment, tail, head, from: leaves, to: enters, via: [], lane: null, track: 0 };
  });

  const lanes = threadRoutes(routes, addSlot, 3 * children.length + 200);
  orderRows(rows);
  placeRows(rows);
  let [left, right] = placeLanes(lanes, rows);
  choosePorts(routes);

  const title = frame.parent ? TITLE_HEIGHT : 0;
  left -= MARGIN + (sideways ? title : 0);
  if (!sideways) for (const { x } of entrances.values()) left = Math.min(left, x - titleWidth);
  right = Math.max(right + MARGIN, sideways ? left : left + titleWidth);
  const heights = rows.map(() => 0);
  children.forEach((child, at) => (heights[slots[at].row] = Math.max(heights[slots[at].row], child.height)));
  const tops = stackRows(routes, lanes, heights, sideways ? 0 : title - 10);
  frame.width = right - left;
  frame.height = Math.max(tops.at(-1) ?? 0, sideways ? titleWidth : 0);
  tops[tops.length - 1] = frame.height;
  children.forEach((child, at) => {
    const { x, row } = slots[at];
    child.x = x - child.width / 2 - left;
    child.y = tops[row] + (child.children ? 0 : Math.min(heights[row] - child.height, 60) / 2);
  });
  const shifted = (/** @type {Map<number, Slot>} */ border) => new Map([...border].map(([key, { x }]) => [key, x - left]));
  [frame.entrances, frame.exits] = [shifted(entrances), shifted(exits)];
  const bottoms = tops.map((top, row) => (row ? top + heights[row] : sideways ? 0 : Math.max(title - 10, 0)));
  for (const route of routes) route.segment.points = trace(route, left, tops, bottoms);
}

/**
 * Gives short routes a waypoint in each row, and returns lanes for the others.
 * @param {Route[]} routes @param {(row: number, width: number, key: number) => Slot} addSlot
 * @param {number} budget
 */
function threadRoutes(routes, addSlot, budget) {
  /** @type {Map<Slot, {length: number, route: Route}>} */
  const best = new Map();
  for (const route of routes.toSorted((a, b) => a.tail.row - b.tail.row)) {
    // A path from outside beats one that begins here, and among those, one through more boxes.
    const start = route.segment.from ? 0 : 1000;
    const length = (best.get(route.tail)?.length ?? start) + 1 + route.head.width / 1e6 - Math.abs(route.to) / 1e5;
    if (route.head.row > route.tail.row && length > (best.get(route.head)?.length ?? 0)) best.set(route.head, { length, route });
  }
  const main = new Set();
  let step = [...best.values()].reduce((a, b) => (a && a.length >= b.length ? a : b), best.values().next().value);
  for (; step; step = best.get(step.route.tail)) main.add(step.route);

  /** @type {Map<number, Lane>} */
  const lanes = new Map();
  const span = (/** @type {Route} */ route) => route.head.row - route.tail.row;
  for (const route of routes.toSorted((a, b) => span(b) - span(a))) {
    const { tail, head, segment } = route;
    const joins = span(route) > 2 && lanes.has(segment.source.entry);
    if (!main.has(route) && (span(route) < 1 || span(route) > Math.min(SHORT_SPAN, Math.max(budget, 1)) || joins)) {
      const lane = lanes.get(segment.source.entry) ?? { x: 0, routes: [], first: tail.row + 1, last: tail.row, track: 0 };
      lanes.set(segment.source.entry, (route.lane = lane));
      lane.routes.push(route);
      [lane.first, lane.last] = [Math.min(lane.first, head.row), Math.max(lane.last, head.row - 1)];
      continue;
    }
    budget -= span(route) - 1;
    for (let row = tail.row + 1; row < head.row; row++) route.via.push(addSlot(row, 0, (tail.key + head.key) / 2 + 0.01));
    const chain = [tail, ...route.via, head];
    chain.slice(1).forEach((lower, at) => {
      const upper = chain[at];
      const weight = main.has(route) ? MAIN_LINK : upper !== tail && lower !== head ? 8 : 1;
      const link = { upper, lower, from: upper === tail ? route.from : 0, to: lower === head ? route.to : 0, weight };
      upper.down.push(link);
      lower.up.push(link);
      if (main.has(route)) upper.main = lower.main = true;
    });
  }
  return [...lanes.values()];
}

/** @param {Lane[]} lanes @param {Slot[][]} rows @returns {number[]} The leftmost and rightmost x. */
function placeLanes(lanes, rows) {
  // How far out each row is taken: to the right, and negated to the left.
  const sides = [1, -1].map((sign) =>
    new Skyline(rows.map((row) => row.reduce((most, { x, width }) => Math.max(most, sign * x + width / 2 + GAP / 2), -Infinity))));
  const cost = (/** @type {Lane} */ lane) => (lane.last - lane.first) / lane.routes.length;
  for (const lane of lanes.sort((a, b) => cost(a) - cost(b))) {
    const ends = [lane.routes[0].tail.x + lane.routes[0].from, ...lane.routes.map((route) => route.head.x + route.to)];
    const [first, last] = [lane.first - 1, lane.last + 1];
    const options = sides.map((taken, side) => {
      const sign = side ? -1 : 1;
      const x = sign * (Math.max(sign * ends[0], taken.highest(first, last)) + 8);
      return { x, sign, taken, length: ends.reduce((sum, end) => sum + Math.abs(x - end), 0) };
    });
    const { x, sign, taken } = options[0].length <= options[1].length ? options[0] : options[1];
    lane.x = x;
    taken.cover(first, last, sign * x);
  }
  const [right, left] = sides.map((taken) => taken.highest(0, rows.length - 1));
  return right === -Infinity ? [0, 0] : [-left, right];
}

/** @param {Route[]} routes On a box, ports lean towards the other end, in its order. */
function choosePorts(routes) {
  for (const leaving of [true, false]) {
    /** @type {Map<Slot, {route: Route, toward: number}[]>} */
    const ends = new Map();
    for (const route of routes) {
      const [shape, slot] = leaving ? [route.segment.from, route.tail] : [route.segment.to, route.head];
      if (!shape || shape.children) continue;
      const far = leaving ? route.head.x + route.to : route.tail.x + route.from;
      const toward = (route.lane ?? route.via.at(leaving ? 0 : -1))?.x ?? far;
      ends.set(slot, ends.get(slot) ?? []).get(slot)?.push({ route, toward });
    }
    for (const [slot, list] of ends) {
      const reach = Math.max(slot.width / 2 - 12, slot.width / 6);
      const gap = Math.min(18, (2 * reach) / list.length);
      const wishes = list.sort((a, b) => a.toward - b.toward).map(({ toward }) => Math.max(-reach, Math.min(reach, (toward - slot.x) * (leaving ? 0.5 : 1))));
      spread(wishes, wishes.map(() => gap), wishes.map((wish) => (Math.abs(wish) < 1 ? 1000 : 1))).forEach((offset, at) => {
        const inside = Math.max(-reach + at * gap, Math.min(reach - (list.length - 1 - at) * gap, offset));
        list[at].route[leaving ? "from" : "to"] = inside;
      });
    }
  }
  // The edges of a lane leave together.
  for (const route of routes) if (route.lane) route.from = route.lane.routes[0].from;
}

/**
 * The top of each row. Each level run in a gap gets a track of its own.
 * @param {Route[]} routes @param {Lane[]} lanes @param {number[]} heights @param {number} title
 */
function stackRows(routes, lanes, heights, title) {
  const tracks = heights.map(() => 0);
  const steps = heights.map(() => 0);
  for (const lane of lanes.toReversed()) lane.track = ++tracks[lane.routes[0].tail.row];
  for (const lane of lanes) for (const route of lane.routes) route.track = ++tracks[route.head.row - 1];
  for (const { tail, head, via, from, to } of routes.filter((route) => !route.lane)) {
    const xs = [tail.x + from, ...via.map((slot) => slot.x), head.x + to];
    xs.slice(1).forEach((x, at) => (steps[tail.row + at] = Math.max(steps[tail.row + at], Math.abs(x - xs[at]))));
  }
  const tops = [0];
  for (let row = 0; row < heights.length - 1; row++) {
    const least = row === heights.length - 2 ? MARGIN : row ? 24 : 14;
    const gap = Math.max(least + Math.min(steps[row] * 0.12, 60), tracks[row] && 26 + tracks[row] * TRACK);
    tops.push(tops[row] + (row ? heights[row] : Math.max(title, 0)) + gap);
  }
  return tops;
}

/** @param {Route} route @param {number} left @param {number[]} tops @param {number[]} bottoms */
function trace({ segment: { from, to }, tail, head, via, lane, track, ...ports }, left, tops, bottoms) {
  let x = tail.x + ports.from - left;
  const end = head.x + ports.to - left;
  const points = [x, from ? from.y + from.height : 0];
  if (lane) {
    const [out, back] = [bottoms[tail.row] + 4 + lane.track * TRACK, bottoms[head.row - 1] + 4 + track * TRACK];
    points.push(x, out, lane.x - left, out, lane.x - left, back, end, back);
  } else {
    [...via.map((slot) => slot.x - left), end].forEach((next, at) => {
      const row = tail.row + at;
      if (Math.abs(next - x) > 0.5) points.push(x, bottoms[row], (x = next), tops[row + 1] - (row + 2 < tops.length ? 9 : 0));
    });
  }
  points.push(lane ? end : x, to ? to.y : tops[head.row]);
  return points;
}
