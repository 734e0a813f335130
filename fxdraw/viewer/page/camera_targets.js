// Where the camera goes after a change.

import {
  areaSeen,
  atBeginning,
  COMFORTABLE,
  fitted,
  including,
  overlaps,
  pinned,
  pixelAt,
  pointAt,
  READABLE,
} from "../../display/framing.js";
import { data } from "./data.js";
import { figureArea } from "./figure.js";
import { titleOf } from "./text.js";

/** @import { Area, Camera, Size } from "../../display/framing.js" */
/** @import { Shape } from "./scene.js" */
/** @import { View } from "./view.js" */

/** @typedef {{view: View, canvas: DOMRect}} Moment The canvas moves and shrinks as panes open. */
/** @typedef {Moment & {camera: Camera, isUnmoved: boolean}} Before */
/** @typedef {(now: Moment, before: Before) => Camera | null} CameraTarget */

/** @param {View} view @returns {Area} */
export function wholeArea(view) {
  return view.isFigure ? figureArea(view) : view.scene.root;
}

/** Frame the selection, or else the start. @param {View} view @param {Size} canvas */
export function beginningOf(view, canvas) {
  if (view.isFigure) return fitted(wholeArea(view), canvas);
  return view.selected ? onShape(view.selected, canvas) : startOf(view, canvas);
}

/** @param {View} view @param {Size} canvas */
export function startOf({ scene }, canvas) {
  const along = data.sideways ? "x" : "y";
  const boxes = scene.shapes.filter((shape) => !shape.children);
  const first = boxes.reduce((a, b) => (b[along] < a[along] ? b : a), boxes[0] ?? scene.root);
  return atBeginning(scene.root, first, canvas, data.sideways);
}

/** @param {Shape} shape @param {Size} canvas */
function onShape(shape, canvas) {
  const least = shape.children
    ? READABLE
    : Math.min(COMFORTABLE, (canvas.width - 32) / shape.width);
  return including(fitted(shape, canvas, Math.max(least, 0.1)), headOf(shape), canvas);
}

/** Return a box's area, or a frame's title's. @param {Shape} shape @returns {Area} */
function headOf(shape) {
  if (!shape.children || !shape.parent) return shape;
  const { width, height } = titleOf(shape.content);
  return { x: shape.x + shape.indent, y: shape.y, width, height: height + 8 };
}

/** @type {CameraTarget} It keeps a smaller scale that the user chose, if that is readable. */
export const atSelection = ({ view, canvas }, before) => {
  const camera = beginningOf(view, canvas);
  const { scale } = before.camera;
  const keepsScale = view.selected && !before.isUnmoved && scale >= READABLE;
  return keepsScale && scale < camera.scale ? { ...camera, scale } : camera;
};

/** @type {CameraTarget} A picture that was never moved stays at its beginning. */
export const keepingMiddle = (now, before) => {
  if (before.isUnmoved) return null;
  if (now.view.scene !== before.view.scene) return keepingStill(now, before);
  return withSelection(now, before, before.camera);
};

/** @type {CameraTarget} Nothing moves on the screen, unless a pane would cover the selection. */
export const keepingStill = (now, before) => {
  if (now.view.scene === before.view.scene || now.view.isFigure) {
    const point = pointAt(before.camera, before.canvas, [0, 0]);
    return withSelection(now, before, pinnedInWindow(point, [0, 0], now, before));
  }
  const old = steadyShape(before);
  return holding(old.content.id)(now, before);
};

/** Pick the selection if in view, or else the most central box. @param {Before} moment */
function steadyShape({ view, camera, canvas }) {
  if (view.selected && overlaps(areaSeen(camera, canvas), headOf(view.selected)))
    return view.selected;
  /** @param {Shape} shape */
  const away = ({ x, y, width, height, children }) =>
    children ? Infinity : Math.hypot(x + width / 2 - camera.x, y + height / 2 - camera.y);
  return view.scene.shapes.reduce((a, b) => (away(b) < away(a) ? b : a));
}

/** Keep a shape's title still, or bring it into view. @param {string} id @returns {CameraTarget} */
export function holding(id) {
  return (now, before) => {
    const [old, shape] = [before, now].map(
      ({ view }) => view.scene.shapeOf[view.tree.byId.get(id) ?? 0],
    );
    if (!old || !shape?.parent) return atSelection(now, before);
    const [from, to] = [headOf(old), headOf(shape)];
    const seen = areaSeen(before.camera, before.canvas);
    if (!overlaps(seen, from)) {
      const middle = { x: to.x + to.width / 2, y: to.y + to.height / 2 };
      return including({ ...middle, scale: before.camera.scale }, to, now.canvas);
    }
    const pixel = pixelAt(before.camera, before.canvas, [from.x, from.y]);
    const camera = pinnedInWindow([to.x, to.y], pixel, now, before);
    return shape === now.view.selected ? including(camera, to, now.canvas) : camera;
  };
}

/**
 * @param {number[]} point @param {number[]} pixel On the canvas as it was.
 * @param {Moment} now @param {Before} before
 */
function pinnedInWindow(point, pixel, now, before) {
  const x = pixel[0] + before.canvas.left - now.canvas.left;
  const y = pixel[1] + before.canvas.top - now.canvas.top;
  return pinned(point, [x, y], before.camera.scale, now.canvas);
}

/**
 * Keep a new or visible selection in view. Of a frame, any part will do.
 * @param {Moment} now @param {Before} before @param {Camera} camera
 */
function withSelection({ view, canvas }, before, camera) {
  const { selected } = view;
  if (!selected || view.isFigure) return camera;
  const wasInView = overlaps(areaSeen(before.camera, before.canvas), selected);
  if (selected === before.view.selected && !wasInView) return camera;
  if (selected.children && overlaps(areaSeen(camera, canvas), selected)) return camera;
  return including(camera, headOf(selected), canvas);
}
