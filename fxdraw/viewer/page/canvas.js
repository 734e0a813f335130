// The picture on the screen. Only what is near the camera is in the page.

import { byId } from "../../display/dom.js";
import { areaSeen, covers, including, pointAt, transformOf } from "../../display/framing.js";
import { canvasBounds, endedADrag } from "../../display/gestures.js";
import { contentsOf } from "./clip.js";
import { figurePicture } from "./figure.js";
import { goFromFigure, select, toggle, toggleFold } from "./actions.js";
import { paintOverview } from "./overview.js";
import { paintAll } from "./paint.js";
import { cameraNow, moveCamera, view } from "./store.js";

/** With more shapes than this near the screen, they are drawn without text. */
const MAX_DETAILED = 700;
/** In screens, on each side. */
const PAINTED_MARGIN = 0.75;
let painted = { x: 0, y: 0, width: 0, height: 0, scale: 0 };

export function drawCanvas() {
  const [camera, canvas] = [cameraNow(), canvasBounds()];
  const area = areaSeen(camera, canvas, PAINTED_MARGIN);
  const picture = view.isFigure ? figurePicture(view).element : paintArea(area, camera.scale);
  // Putting the figure in again would take the focus from its box.
  if (byId("world").firstChild !== picture) byId("world").replaceChildren(picture);
  byId("world").setAttribute("transform", transformOf(camera, canvas));
  painted = { ...area, scale: camera.scale };
}

/** @param {import("../../display/framing.js").Area} area @param {number} scale */
function paintArea(area, scale) {
  const look = { theme: view.theme, selected: view.selected, lit: view.lit, controls: true };
  const { shapes, strokes } = contentsOf(view.scene, area, look);
  const isFar = shapes.length > MAX_DETAILED || strokes.length > 4 * MAX_DETAILED;
  return isFar ? paintOverview(shapes, strokes, look, 1 / scale) : paintAll(shapes, strokes, look);
}

export function followCamera() {
  const [camera, canvas] = [cameraNow(), canvasBounds()];
  const isAsNear = Math.abs(Math.log(camera.scale / painted.scale)) <= 0.4;
  if (view.isFigure || (isAsNear && covers(painted, areaSeen(camera, canvas)))) {
    byId("world").setAttribute("transform", transformOf(camera, canvas));
  } else {
    drawCanvas();
  }
}

export function listenForClicks() {
  /** What the first click of a double click was on. The panel that it opens may cover that. */
  let firstClicked = 0;
  let wasOnCanvas = false;
  byId("canvas").addEventListener("click", (event) => {
    if (endedADrag()) return;
    wasOnCanvas = true;
    const found = (/** @type {string} */ name) =>
      /** @type {Element} */ (event.target).closest(`[${name}]`)?.getAttribute(name);
    const [entry, action] = [Number(found("data-entry") ?? 0), found("data-action")];
    if (view.isFigure) goFromFigure(found("data-target") ?? "");
    else if (action === "fold") toggleFold(entry);
    else if (action === "toggle") toggle(entry);
    else select((firstClicked = entry));
  });
  /** @param {MouseEvent} event */
  function catchSecondClick(event) {
    if (event.detail < 2) {
      [firstClicked, wasOnCanvas] = [0, false];
    } else if (wasOnCanvas) {
      event.stopPropagation();
      event.preventDefault();
      if (event.detail === 2 && firstClicked) toggle(firstClicked);
    }
  }
  addEventListener("click", catchSecondClick, { capture: true });
  // Or a double click would select the text of the panel that has come under the pointer.
  addEventListener(
    "mousedown",
    (event) => event.detail > 1 && wasOnCanvas && event.preventDefault(),
  );
}

/** Let Tab bring each box of the figure into view, and Enter or Space follow it. */
export function listenForFigureKeys() {
  byId("canvas").addEventListener("keydown", (event) => {
    const id = /** @type {Element} */ (event.target).getAttribute("data-target");
    if (id === null || !["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    goFromFigure(id);
    byId("canvas").focus();
  });
  byId("canvas").addEventListener("keyup", ({ key, target }) => {
    const box = /** @type {Element} */ (target);
    if (key !== "Tab" || !box.hasAttribute("data-target")) return;
    const [own, bounds] = [box.getBoundingClientRect(), canvasBounds()];
    moveCamera((camera, canvas) => {
      const [x, y] = pointAt(camera, canvas, [own.left - bounds.left, own.top - bounds.top]);
      const size = { width: own.width / camera.scale, height: own.height / camera.scale };
      return including(camera, { x, y, ...size }, canvas);
    });
  });
}
