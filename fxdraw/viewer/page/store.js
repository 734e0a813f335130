// The one state. Every change goes through here, which redraws the page and writes the address.

import { byId } from "../../display/dom.js";
import { confined } from "../../display/framing.js";
import { canvasBounds } from "../../display/gestures.js";
import { rememberJump, replaceAddress, replaceAddressSoon } from "./address.js";
import { beginningOf, keepingMiddle, wholeArea } from "./camera_targets.js";
import { FIRST_STATE, toAddress } from "./state.js";
import { viewOf } from "./view.js";

/** @import { Motion } from "../../display/gestures.js" */
/** @import { CameraTarget } from "./camera_targets.js" */
/** @import { State } from "./state.js" */
/** @import { View } from "./view.js" */

export let state = FIRST_STATE;
/** @type {View} */
export let view;

/** What draws the page. The canvas comes last, since the rest decides how much room it has. */
export const painters = {
  aroundCanvas: () => {},
  canvas: () => {},
  afterMotion: () => {},
  afterJump: () => {},
};
let isWaitingForFrame = false;

/** Return the camera. Until the user moves it, it follows the size of the canvas. */
export function cameraNow() {
  return state.camera ?? beginningOf(view, canvasBounds());
}

/** Show a state that an address held. @param {State} stored */
export function restore(stored) {
  redraw(stored, () => stored.camera);
}

/** @param {Partial<State>} changes @param {CameraTarget} cameraTarget */
export function change(changes, cameraTarget = keepingMiddle) {
  const before = { view, camera: cameraNow(), canvas: canvasBounds(), isUnmoved: !state.camera };
  redraw({ ...state, ...changes }, () => cameraTarget({ view, canvas: canvasBounds() }, before));
}

/** Make a change that Back undoes. @param {Partial<State>} changes @param {CameraTarget} cameraTarget */
export function jump(changes, cameraTarget) {
  const before = toAddress(state);
  change(changes, cameraTarget);
  const after = toAddress(state);
  if (after === before) return;
  rememberJump(before, after);
  painters.afterJump();
}

/** @param {State} next @param {() => State["camera"]} findCamera */
function redraw(next, findCamera) {
  const focused = document.activeElement;
  const region = focused?.closest("[data-region]");
  state = next;
  view = viewOf(state);
  painters.aroundCanvas();
  state = { ...state, camera: findCamera() };
  painters.canvas();
  if (region && focused && !focused.getClientRects().length) refocus(region, focused);
  replaceAddress(toAddress(state));
}

/** Focus the control that replaced `old`. @param {Element} region @param {Element} old */
function refocus(region, old) {
  const key = old.getAttribute("data-key");
  const controls = [...region.querySelectorAll("[data-key]")];
  const same = controls.find((control) => control.getAttribute("data-key") === key);
  const candidates = [same, region.querySelector("[tabindex]"), byId("canvas")];
  const heir = candidates.find((element) => element?.getClientRects().length);
  /** @type {HTMLElement} */ (heir).focus({ preventScroll: true });
}

/** Move the camera alone. The canvas follows at most once a frame. @param {Motion} motion */
export function moveCamera(motion) {
  const canvas = canvasBounds();
  state = { ...state, camera: confined(motion(cameraNow(), canvas), wholeArea(view), canvas) };
  replaceAddressSoon(toAddress(state));
  if (isWaitingForFrame) return;
  isWaitingForFrame = true;
  requestAnimationFrame(() => {
    isWaitingForFrame = false;
    painters.afterMotion();
  });
}
