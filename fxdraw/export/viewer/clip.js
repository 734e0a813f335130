// The part of a scene that lies in an area.

/**
 * Edges are cut to the area, and those that share a lane through all of it become one.
 * @param {import("./scene.js").Scene} scene @param {import("./camera.js").Area} area
 */
export function contentsOf(scene, { x, y, width, height }) {
  /** @type {(x0: number, y0: number, x1: number, y1: number) => boolean} */
  const meets = (x0, y0, x1, y1) =>
    Math.min(x0, x1) <= x + width && Math.max(x0, x1) >= x && Math.min(y0, y1) <= y + height && Math.max(y0, y1) >= y;
  /** @param {number[]} p @param {number} end @param {number} next Pull a straight end in. */
  const shorten = (p, end, next) => {
    if (p[end] === p[next]) p[end + 1] = Math.max(y - 50, Math.min(y + height + 50, p[end + 1]));
    else if (p[end + 1] === p[next + 1]) p[end] = Math.max(x - 50, Math.min(x + width + 50, p[end]));
  };
  const shapes = scene.shapes.filter((s) => meets(s.x, s.y, s.x + s.width, s.y + s.height));
  /** @type {Map<string, import("./scene.js").Segment>} */
  const segments = new Map();
  for (const segment of shapes.flatMap((shape) => [...(shape.segments?.values() ?? [])])) {
    const p = segment.points;
    const inside = (/** @type {number} */ at) => meets(p[at], p[at + 1], p[at + 2], p[at + 3]);
    let [first, last] = [0, p.length - 4];
    while (first <= last && !inside(first)) first += 2;
    while (last > first && !inside(last)) last -= 2;
    if (first > last) continue;
    const points = p.slice(first, last + 4);
    shorten(points, 0, 2);
    shorten(points, points.length - 2, points.length - 4);
    const arrives = points.at(-1) === p.at(-1) && points.at(-2) === p.at(-2);
    const key = `${segment.source.entry} ${points}`;
    const same = segments.get(key);
    if (same) for (const target of segment.targets) same.targets.push(target);
    else segments.set(key, { ...segment, points, targets: [...segment.targets], ...(arrives ? {} : { to: null, labels: [] }) });
  }
  return { shapes, segments: [...segments.values()] };
}
