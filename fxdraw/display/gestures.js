// Pan and zoom by mouse, trackpad, touch, keyboard and the buttons over the canvas.

import { byId } from "./dom.js";
import { panned, zoomed } from "./framing.js";

/** @import { Camera, Size } from "./framing.js" */
/** @typedef {(camera: Camera, canvas: Size) => Camera} Motion */

const ZOOM_STEP = 1.3;
const PAN_STEP = 80;
/** A press that moves less is a click. */
const DRAG_DISTANCE = 4;

/** @type {Record<string, Motion>} By the key that makes each. */
export const MOTIONS = {
  "+": (camera, canvas) => zoomed(camera, canvas, ZOOM_STEP),
  "=": (camera, canvas) => zoomed(camera, canvas, ZOOM_STEP),
  "-": (camera, canvas) => zoomed(camera, canvas, 1 / ZOOM_STEP),
  ArrowLeft: (camera) => panned(camera, PAN_STEP, 0),
  ArrowRight: (camera) => panned(camera, -PAN_STEP, 0),
  ArrowUp: (camera) => panned(camera, 0, PAN_STEP),
  ArrowDown: (camera) => panned(camera, 0, -PAN_STEP),
  PageUp: (camera, canvas) => panned(camera, 0, canvas.height * 0.9),
  PageDown: (camera, canvas) => panned(camera, 0, -canvas.height * 0.9),
};

let wasDragged = false;

/** Say whether the last press became a drag, and so is no click. */
export function endedADrag() {
  return wasDragged;
}

export function canvasBounds() {
  return byId("canvas").getBoundingClientRect();
}

/** @param {MouseEvent} event */
export function pixelOf(event) {
  const { left, top } = canvasBounds();
  return [event.clientX - left, event.clientY - top];
}

/** @param {(motion: Motion) => void} move */
export function listenForGestures(move) {
  listenForDrags(byId("canvas"), move);
  listenForWheel(byId("canvas"), move);
  byId("zoom-in").addEventListener("click", () => move(MOTIONS["+"]));
  byId("zoom-out").addEventListener("click", () => move(MOTIONS["-"]));
}

/** @param {HTMLElement} canvas @param {(motion: Motion) => void} move */
function listenForDrags(canvas, move) {
  /** @type {Map<number, number[]>} Where each pointer is. Two make a pinch. */
  const pressed = new Map();
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button === 0) pressed.set(event.pointerId, pixelOf(event));
    wasDragged = false;
  });
  addEventListener("pointermove", (event) => {
    const old = pressed.get(event.pointerId);
    if (!old) return;
    const now = pixelOf(event);
    if (!wasDragged && distance(now, old) < DRAG_DISTANCE) return;
    wasDragged = true;
    canvas.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, now);
    const other = [...pressed.values()].find((place) => place !== now);
    if (other) {
      const factor = distance(now, other) / (distance(old, other) || 1);
      move((camera, size) => zoomed(camera, size, factor, other));
    } else {
      move((camera) => panned(camera, now[0] - old[0], now[1] - old[1]));
    }
  });
  addEventListener("pointerup", (event) => pressed.delete(event.pointerId));
  addEventListener("pointercancel", (event) => pressed.delete(event.pointerId));
}

/** @param {number[]} a @param {number[]} b */
function distance(a, b) {
  return Math.hypot(a[0] - b[0], a[1] - b[1]);
}

/**
 * Pan and zoom by the wheel. In a notebook it pans only from a click until the pointer leaves.
 * @param {HTMLElement} canvas @param {(motion: Motion) => void} move
 */
function listenForWheel(canvas, move) {
  const { classList } = document.documentElement;
  if (window.parent !== window) {
    classList.add("passive");
    addEventListener("pointerdown", () => classList.remove("passive"));
    document.documentElement.addEventListener("mouseleave", () => classList.add("passive"));
  }
  /** @param {WheelEvent} event */
  function turn(event) {
    const isZoom = event.ctrlKey || event.metaKey;
    if (classList.contains("passive") && !isZoom) return;
    event.preventDefault();
    const pixels = event.deltaMode ? 24 : 1;
    const [dx, dy] = [event.deltaX * pixels, event.deltaY * pixels];
    if (isZoom) {
      // A pinch on a trackpad arrives as a wheel with Ctrl, in much smaller steps than a mouse's.
      const factor = Math.exp(-Math.max(-25, Math.min(25, dy)) / 100);
      move((camera, size) => zoomed(camera, size, factor, pixelOf(event)));
    } else if (event.shiftKey && !dx) {
      move((camera) => panned(camera, -dy, 0));
    } else {
      move((camera) => panned(camera, -dx, -dy));
    }
  }
  canvas.addEventListener("wheel", turn, { passive: false });
}
