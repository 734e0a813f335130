// A finished SVG picture in a notebook's frame: it opens on its first node, and pans and zooms.

import { byId, graphvizPicture, readBlock } from "./dom.js";
import { atBeginning, confined, fitted, pointAt, transformOf } from "./framing.js";
import { canvasBounds, listenForGestures, MOTIONS } from "./gestures.js";

/** @import { Area, Camera } from "./framing.js" */
/** @import { Motion } from "./gestures.js" */

const { element, area } = graphvizPicture(readBlock("picture"));
/** @type {Camera | null} Until the user moves it, it follows the size of the frame. */
let chosen = null;

/** @returns {Area} */
function firstNode() {
  const canvas = canvasBounds();
  const unmoved = { x: canvas.width / 2, y: canvas.height / 2, scale: 1 };
  byId("world").removeAttribute("transform");
  const node = element.querySelector("#node1") ?? element.querySelector(".node") ?? element;
  const { left, top, width, height } = node.getBoundingClientRect();
  const [x, y] = pointAt(unmoved, canvas, [left - canvas.left, top - canvas.top]);
  return { x, y, width, height };
}

function beginning() {
  return atBeginning(area, firstNode(), canvasBounds(), area.width > 2 * area.height);
}

function show() {
  byId("world").setAttribute("transform", transformOf(chosen ?? beginning(), canvasBounds()));
}

/** @param {Motion} motion */
function move(motion) {
  const canvas = canvasBounds();
  chosen = confined(motion(chosen ?? beginning(), canvas), area, canvas);
  show();
}

/** @type {Record<string, Motion>} */
const motions = { ...MOTIONS, f: (_, canvas) => fitted(area, canvas), Home: beginning };

byId("world").append(element);
listenForGestures(move);
byId("fit").addEventListener("click", () => move(motions.f));
byId("home").addEventListener("click", () => move(motions.Home));
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(motions, event.key)) return;
  event.preventDefault();
  move(motions[event.key]);
});
new ResizeObserver(show).observe(byId("stage"));
