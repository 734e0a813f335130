// The viewer starts here. A control changes the state in store.js, view.js works out what follows
// from it, and the functions below draw each part of the page from those two.

import { byId } from "../../display/dom.js";
import { listenForGestures } from "../../display/gestures.js";
import { followAddress } from "./address.js";
import { drawCanvas, followCamera, listenForClicks, listenForFigureKeys } from "./canvas.js";
import { checkedState } from "./validation.js";
import { drawCode, listenForCodeKeys } from "./code.js";
import { listenForCommands } from "./controls.js";
import { dataOf } from "./data.js";
import { drawCrumbs, drawHeader, showNotice } from "./header.js";
import { drawLegend } from "./legend.js";
import { atTarget } from "./actions.js";
import { drawPanel } from "./panel.js";
import { listenForSearch } from "./search.js";
import { drawSidebar } from "./sidebar.js";
import { drawSplitters, listenForSplitters } from "./splitters.js";
import { settingsOf } from "./state.js";
import { change, moveCamera, painters, restore, state } from "./store.js";
import { nodeNamed } from "./view.js";

/** @import { State } from "./state.js" */

painters.aroundCanvas = () => {
  drawSplitters();
  drawHeader();
  drawLegend();
  drawPanel();
  drawCode();
  drawSidebar();
};
painters.canvas = () => {
  drawCanvas();
  drawCrumbs();
};
painters.afterJump = drawHeader;
painters.afterMotion = () => {
  followCamera();
  drawCrumbs();
};

/**
 * Open what is around the node of a short address ("#node=mul"). Without an address, go to a fault.
 * @param {State} given @param {string} address
 */
function completed(given, address) {
  const { findings, isFigure } = dataOf(given.page);
  if (!address && findings[0]?.isFault && !isFigure) return atTarget(given, findings[0]);
  if (given.camera || given.graphCamera || !(given.node || given.box)) return given;
  const target = given.box ? { box: given.box } : { node: nodeNamed(given.page, given.node) };
  return { ...atTarget(given, target), line: given.line };
}

followAddress((address, isAReturn) => {
  const { state: given, unknown } = checkedState(address);
  const settings = settingsOf(state);
  showNotice(unknown);
  restore(completed(given, address));
  if (isAReturn) change({ ...settings, line: settings.code ? state.line : "" });
});
listenForGestures(moveCamera);
listenForClicks();
listenForCommands();
listenForSearch();
listenForSplitters();
listenForCodeKeys();
listenForFigureKeys();
byId("legend").toggleAttribute(
  "open",
  !matchMedia("(min-width: 1px) and (max-width: 800px)").matches,
);
new ResizeObserver(() => painters.afterMotion()).observe(byId("stage"));
