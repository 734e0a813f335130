// Which button and which key does what.

import { byId } from "../../display/dom.js";
import { fitted } from "../../display/framing.js";
import { MOTIONS } from "../../display/gestures.js";
import { goBack } from "./address.js";
import { beginningOf, startOf, wholeArea } from "./camera_targets.js";
import { hasCode } from "./code.js";
import { showNotice } from "./header.js";
import { select, stepCall, stepFinding, toggle, toggleAllNodes, toggleFigure } from "./actions.js";
import { save } from "./saving.js";
import { focusSearch } from "./search.js";
import { toggleSide } from "./sidebar.js";
import { change, moveCamera, state, view } from "./store.js";

/** @type {{button?: string, key?: string, run: () => void}[]} `button` is an id in page.html. */
const COMMANDS = [
  { button: "back", key: "Backspace", run: goBack },
  {
    button: "fit",
    key: "f",
    run: () => moveCamera((_, canvas) => fitted(wholeArea(view), canvas)),
  },
  {
    key: "Home",
    run: () => moveCamera((_, canvas) => (view.isFigure ? beginningOf : startOf)(view, canvas)),
  },
  { button: "previous", key: "p", run: () => stepFinding(-1) },
  { button: "next", key: "n", run: () => stepFinding(1) },
  { button: "change", run: () => change({ side: "findings" }) },
  { button: "toggle-side", key: "o", run: toggleSide },
  {
    button: "toggle-code",
    key: "c",
    run: () => change({ code: !state.code && hasCode(), line: "" }),
  },
  { button: "close-code", run: () => change({ code: false, line: "" }) },
  { button: "previous-call", key: "[", run: () => stepCall(-1) },
  { button: "next-call", key: "]", run: () => stepCall(1) },
  { button: "show-source", run: () => change({ kernel: false }) },
  { button: "show-kernel", run: () => change({ kernel: true }) },
  { button: "toggle-figure", run: toggleFigure },
  { button: "whole", run: toggleAllNodes },
  {
    button: "theme",
    key: "t",
    run: () => change({ theme: view.theme === "dark" ? "light" : "dark" }),
  },
  { button: "save", run: save },
  { button: "close-notice", run: () => showNotice([]) },
  { key: "/", run: focusSearch },
  { key: "Escape", run: () => (view.isFigure ? byId("canvas").focus() : select(undefined)) },
  { key: "Enter", run: () => view.entry && toggle(view.entry) },
  ...Object.entries(MOTIONS).map(([key, motion]) => ({ key, run: () => moveCamera(motion) })),
];

export function listenForCommands() {
  for (const { button, run } of COMMANDS) {
    if (button) byId(button).addEventListener("click", run);
  }
  const colorings = /** @type {HTMLSelectElement} */ (byId("coloring"));
  colorings.addEventListener("change", () => change({ color: colorings.value }));
  addEventListener("keydown", (event) => {
    const command = COMMANDS.find(({ key }) => key === event.key);
    if (!command || isTheBrowsers(event) || isForItsTarget(event)) return;
    event.preventDefault();
    command.run();
  });
}

/** @param {KeyboardEvent} event */
function isTheBrowsers(event) {
  // Some keyboards need AltGr, which counts as Ctrl and Alt, for a plain sign.
  return (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
}

/** Say whether the focused element needs the key. @param {KeyboardEvent} event */
function isForItsTarget({ key, target }) {
  const element = /** @type {Element} */ (target);
  if (element.matches("input, select")) return true;
  if (key === "Enter") return element.matches("button, summary");
  return /^(Arrow|Page|Home)/.test(key) && Boolean(element.closest("#side, #details, .splitter"));
}
