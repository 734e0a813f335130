// Routes and arrowheads as the data of SVG paths.

import { isInLine, TURN_RADIUS } from "./clip.js";
import { lastOf } from "./layout/lists.js";
import { data } from "./data.js";

/** @import { Point } from "./layout/problem.js" */
/** @import { Edge } from "./scene.js" */

const [ARROW_LENGTH, ARROW_WIDTH] = [8, 6];

/** @param {number[]} numbers */
function spelled(...numbers) {
  return numbers.map((number) => Math.round(number * 10) / 10).join(" ");
}

/** Round right angles, and draw slanted steps as an S. @param {Point[]} points */
export function pathOf(points) {
  let path = `M${spelled(...points[0])}`;
  for (let at = 1; at < points.length; at++) {
    const [from, to, next] = points.slice(at - 1, at + 2);
    if (isSlanted(from, to)) path += curveTo(from, to);
    else if (next && isRightAngle(from, to, next)) path += turnAt(from, to, next);
    else path += `L${spelled(...to)}`;
  }
  return path;
}

/** @param {Point} from @param {Point} to */
function isSlanted(from, to) {
  return !isInLine(from[0], to[0]) && !isInLine(from[1], to[1]);
}

/** @param {Point} from @param {Point} corner @param {Point} to */
function isRightAngle(from, corner, to) {
  return !isSlanted(corner, to) && isSlanted(from, to);
}

/** @param {Point} from @param {Point} to */
function curveTo([x0, y0], [x1, y1]) {
  const [x, y] = [(x0 + x1) / 2, (y0 + y1) / 2];
  return `C${data.sideways ? spelled(x, y0, x, y1, x1, y1) : spelled(x0, y, x1, y, x1, y1)}`;
}

/** @param {Point} from @param {Point} corner @param {Point} to */
function turnAt(from, corner, to) {
  /** @param {Point} other */
  const towards = ([x, y]) => {
    const [dx, dy] = [x - corner[0], y - corner[1]];
    const share = Math.min(1 / 2, TURN_RADIUS / Math.hypot(dx, dy));
    return [corner[0] + dx * share, corner[1] + dy * share];
  };
  return `L${spelled(...towards(from))}Q${spelled(...corner, ...towards(to))}`;
}

/** @param {Edge} edge */
export function arrowheadOf(edge) {
  const back = edge.upward ? ARROW_LENGTH : -ARROW_LENGTH;
  const sides = data.sideways
    ? `l${back} ${-ARROW_WIDTH / 2}v${ARROW_WIDTH}z`
    : `l${-ARROW_WIDTH / 2} ${back}h${ARROW_WIDTH}z`;
  const tip = edge.upward ? edge.points[0] : lastOf(edge.points);
  return `M${spelled(...tip)}${sides}`;
}
