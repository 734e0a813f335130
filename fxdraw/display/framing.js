// Where a camera looks. These are pure functions of plain data.

/** @typedef {{x: number, y: number, width: number, height: number}} Area */
/** @typedef {{width: number, height: number}} Size */

/**
 * @typedef {object} Camera
 * @property {number} x The point of the picture that is in the middle of the canvas.
 * @property {number} y
 * @property {number} scale Pixels for each point.
 */

const [LEAST_SCALE, GREATEST_SCALE] = [1e-5, 8];
/** Small print can be read from the first, and looks right at the second. */
export const [READABLE, COMFORTABLE] = [0.75, 1.4];
const EDGE_GAP = 16;
/** The buttons that lie over the lower edge of a canvas. */
const BUTTONS_HEIGHT = 32;

/** @param {Camera} camera @param {Size} canvas @param {number} margin In screens. @returns {Area} */
export function areaSeen(camera, canvas, margin = 0) {
  const width = (canvas.width / camera.scale) * (1 + 2 * margin);
  const height = (canvas.height / camera.scale) * (1 + 2 * margin);
  return { x: camera.x - width / 2, y: camera.y - height / 2, width, height };
}

/** @param {Camera} camera @param {Size} canvas */
export function transformOf(camera, canvas) {
  const { x, y } = areaSeen(camera, canvas);
  return `scale(${camera.scale}) translate(${-x} ${-y})`;
}

/** @param {Camera} camera @param {Size} canvas @param {number[]} pixel */
export function pointAt(camera, canvas, pixel) {
  const seen = areaSeen(camera, canvas);
  return [seen.x + pixel[0] / camera.scale, seen.y + pixel[1] / camera.scale];
}

/** @param {Camera} camera @param {Size} canvas @param {number[]} point */
export function pixelAt(camera, canvas, point) {
  const seen = areaSeen(camera, canvas);
  return [(point[0] - seen.x) * camera.scale, (point[1] - seen.y) * camera.scale];
}

/**
 * Return the camera that shows a point of the picture at a pixel of the canvas.
 * @param {number[]} point @param {number[]} pixel @param {number} scale @param {Size} canvas
 * @returns {Camera}
 */
export function pinned(point, pixel, scale, canvas) {
  return {
    x: point[0] + (canvas.width / 2 - pixel[0]) / scale,
    y: point[1] + (canvas.height / 2 - pixel[1]) / scale,
    scale,
  };
}

/** @param {Camera} camera @param {number} dx @param {number} dy */
export function panned({ x, y, scale }, dx, dy) {
  return { x: x - dx / scale, y: y - dy / scale, scale };
}

/** @param {Camera} camera @param {Size} canvas @param {number} factor @param {number[]} pixel */
export function zoomed(camera, canvas, factor, pixel = [canvas.width / 2, canvas.height / 2]) {
  const scale = Math.max(LEAST_SCALE, Math.min(GREATEST_SCALE, camera.scale * factor));
  return pinned(pointAt(camera, canvas, pixel), pixel, scale, canvas);
}

/**
 * Frame a whole area or, where the scale would fall below `least`, its top left corner.
 * @param {Area} area @param {Size} canvas
 */
export function fitted(area, canvas, least = LEAST_SCALE) {
  const width = canvas.width - 2 * EDGE_GAP;
  const height = canvas.height - 2 * EDGE_GAP - BUTTONS_HEIGHT;
  const scale = Math.max(least, Math.min(COMFORTABLE, width / area.width, height / area.height));
  const left = EDGE_GAP + Math.max(0, width - area.width * scale) / 2;
  const top = EDGE_GAP + Math.max(0, height - area.height * scale) / 2;
  return pinned([area.x, area.y], [left, top], scale, canvas);
}

/**
 * Frame the whole picture if it stays readable, and else its first box.
 * @param {Area} whole @param {Area} first @param {Size} canvas @param {boolean} sideways
 * @returns {Camera}
 */
export function atBeginning(whole, first, canvas, sideways) {
  const all = fitted(whole, canvas);
  if (all.scale >= READABLE) return all;
  const [across, along] = /** @type {("x" | "y")[]} */ (sideways ? ["y", "x"] : ["x", "y"]);
  const [breadth, length] = /** @type {("width" | "height")[]} */ (
    sideways ? ["height", "width"] : ["width", "height"]
  );
  const scale = Math.max(
    READABLE,
    Math.min(1.2, (canvas[breadth] - 2 * EDGE_GAP) / whole[breadth]),
  );
  const middle = whole[breadth] * scale <= canvas[breadth] ? whole : first;
  const camera = { x: 0, y: 0, scale };
  camera[across] = middle[across] + middle[breadth] / 2;
  const room = canvas[length] / scale;
  const isNearStart = first[along] + first[length] - whole[along] < room / 2;
  camera[along] = (isNearStart ? whole[along] : first[along]) + room / 2 - EDGE_GAP / 2 / scale;
  return camera;
}

/**
 * Move as little as needed to show an area or, if it is too large, its top left corner.
 * @param {Camera} camera @param {Area} area @param {Size} canvas @returns {Camera}
 */
export function including(camera, area, canvas) {
  const seen = areaSeen(camera, canvas);
  const gap = Math.min(EDGE_GAP / 4 / camera.scale, seen.width / 4, seen.height / 4);
  /** @type {(start: number, length: number, from: number, room: number) => number} */
  const shift = (start, length, from, room) =>
    Math.min(start - gap - from, Math.max(0, start + length + gap - from - room));
  return {
    x: camera.x + shift(area.x, area.width, seen.x, seen.width),
    y: camera.y + shift(area.y, area.height, seen.y, seen.height),
    scale: camera.scale,
  };
}

/** @param {Camera} camera @param {Area} whole @param {Size} canvas @returns {Camera} */
export function confined(camera, whole, canvas) {
  // The picture must not be pushed off the canvas.
  const seen = areaSeen(camera, canvas);
  /** @type {(middle: number, start: number, length: number, room: number) => number} */
  const within = (middle, start, length, room) => {
    const slack = room / 2 - Math.min(length, room / 8);
    return Math.max(start - slack, Math.min(start + length + slack, middle));
  };
  return {
    x: within(camera.x, whole.x, whole.width, seen.width),
    y: within(camera.y, whole.y, whole.height, seen.height),
    scale: camera.scale,
  };
}

/** @param {Area} a @param {Area} b */
export function overlaps(a, b) {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

/** @param {Area} outer @param {Area} inner */
export function covers(outer, inner) {
  const coversAcross = outer.x <= inner.x && inner.x + inner.width <= outer.x + outer.width;
  return coversAcross && outer.y <= inner.y && inner.y + inner.height <= outer.y + outer.height;
}
