// The bars between the panes, which resize them by a drag or by the arrow keys.

import { byId } from "../../display/dom.js";
import { change, state } from "./store.js";

/** In percent of the room that a pane shares with its neighbours. */
const [LEAST_SIZE, GREATEST_SIZE, SIZE_STEP] = [10, 85, 5];

/**
 * `toward` is 1 where the pane grows as its bar moves right or down.
 * @type {{pane: string, size: "sideSize" | "detailsSize" | "codeSize", toward: 1 | -1}[]}
 */
const SPLITTERS = [
  { pane: "side", size: "sideSize", toward: 1 },
  { pane: "details", size: "detailsSize", toward: -1 },
  { pane: "code", size: "codeSize", toward: -1 },
];

export function drawSplitters() {
  for (const { pane, size } of SPLITTERS) setSize(pane, state[size]);
}

/** @param {string} pane @param {number} percent */
function setSize(pane, percent) {
  byId(pane).style.flex = percent ? `0 1 ${withinLimits(percent)}%` : "";
}

/** @param {number} percent */
function withinLimits(percent) {
  return Math.round(Math.max(LEAST_SIZE, Math.min(GREATEST_SIZE, percent)));
}

/** Return a pane's size in pixels, that of its room, and its axis. @param {string} id */
function measure(id) {
  const [pane, room] = [byId(id), /** @type {HTMLElement} */ (byId(id).parentElement)];
  const isUpright = getComputedStyle(room).flexDirection === "column";
  const length = isUpright ? "offsetHeight" : "offsetWidth";
  return { pixels: pane[length], room: room[length], isUpright };
}

export function listenForSplitters() {
  for (const splitter of SPLITTERS) {
    const { pane, size, toward } = splitter;
    const bar = byId(`${pane}-splitter`);
    bar.addEventListener("pointerdown", (event) => dragSplitter(bar, splitter, event));
    bar.addEventListener("dblclick", () => change({ [size]: 0 }));
    bar.addEventListener("keydown", ({ key }) => {
      const way = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[key];
      const { pixels, room } = measure(pane);
      if (way) change({ [size]: withinLimits((100 * pixels) / room + way * toward * SIZE_STEP) });
    });
  }
}

/** @param {HTMLElement} bar @param {typeof SPLITTERS[0]} splitter @param {PointerEvent} press */
function dragSplitter(bar, { pane, size, toward }, press) {
  const { pixels, room, isUpright } = measure(pane);
  const axis = isUpright ? "clientY" : "clientX";
  bar.setPointerCapture(press.pointerId);
  bar.onpointermove = (event) => {
    const percent = withinLimits((100 * (pixels + toward * (event[axis] - press[axis]))) / room);
    if (percent !== state[size]) change({ [size]: percent });
  };
  bar.onlostpointercapture = () => (bar.onpointermove = null);
}
