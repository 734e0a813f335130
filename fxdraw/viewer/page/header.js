// The bar at the top, the theme, and the caption at the bottom.

import { button, byId, html } from "../../display/dom.js";
import { fitted } from "../../display/framing.js";
import { canGoBack } from "./address.js";
import { hasCode } from "./code.js";
import { data } from "./data.js";
import { currentFinding, goTo, UNSELECTED } from "./actions.js";
import { sideOf } from "./sidebar.js";
import { cameraNow, jump, state, view } from "./store.js";
import { whenChanged } from "./view.js";

/** @import { Shape } from "./scene.js" */

export function drawHeader() {
  drawTheme();
  drawColorings();
  drawFindingsCount();
  byId("back").toggleAttribute("disabled", !canGoBack());
  showToggle("toggle-side", sideOf(state) !== "none", true);
  showToggle("toggle-code", state.code, hasCode());
  showToggle("toggle-figure", view.isFigure, data.hasFigure);
  showToggle("whole", state.whole, data.captions.length > 1 && !view.isFigure);
  byId("caption").textContent = captionLines().join(" ");
}

/** @param {string} id @param {boolean} isPressed @param {boolean} isOffered */
function showToggle(id, isPressed, isOffered) {
  byId(id).setAttribute("aria-pressed", String(isPressed));
  byId(id).hidden = !isOffered;
}

function drawTheme() {
  const theme = data.themes[view.theme];
  const colors = {
    background: theme.background,
    text: theme.text,
    faint: theme.faint_text,
    line: theme.line,
    border: theme.frame_line,
    raised: theme.frame_fills[0],
    link: view.theme === "dark" ? "#79B8FF" : "#0B5CC4",
  };
  const { style } = document.documentElement;
  for (const [name, color] of Object.entries(colors)) style.setProperty(`--${name}`, color);
  style.colorScheme = view.theme;
}

function drawColorings() {
  const list = /** @type {HTMLSelectElement} */ (byId("coloring"));
  whenChanged("colorings", [state.page], () =>
    list.replaceChildren(
      ...data.colorings.map(({ name }) => html("option", { value: name }, [name])),
    ),
  );
  list.value = view.coloring.name;
  list.hidden = view.isFigure;
}

/** @type {Record<string, string>} The other kinds of finding are adjectives. */
const PLURALS = { fault: "faults", "graph break": "graph breaks" };

/** Write a count such as "20 removed, 20 changed" or, if that does not fit, "40 findings". */
function drawFindingsCount() {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { kind } of data.findings) counts.set(kind, (counts.get(kind) ?? 0) + 1);
  const phrases = [...counts].map(([kind, count]) => {
    const noun = count > 1 ? (PLURALS[kind] ?? kind) : kind;
    return `${count.toLocaleString("en")} ${noun}`;
  });
  byId("changes").hidden = !counts.size;
  const [at, count] = [currentFinding(), data.findings.length.toLocaleString("en")];
  const place = `${(at + 1).toLocaleString("en")} of ${count}`;
  const [full, short] =
    at < 0
      ? [phrases.join(", "), count === "1" ? "1 finding" : `${count} findings`]
      : [`${place}: ${data.findings[at].kind}`, place];
  const counter = byId("change");
  counter.textContent = counter.title = full;
  if (counter.scrollWidth > counter.clientWidth) counter.textContent = short;
}

export function captionLines() {
  if (view.isFigure) return ["Click a box to see it in the graph."];
  const shown = view.tree.revealed.filter((box) => view.scene.shapeOf[box]?.entry === box);
  return [
    ...data.notes,
    data.captions[Number(state.whole)],
    shown.length ? `Of those, ${shown.length} revealed here.` : "",
  ].filter(Boolean);
}

/** Draw the path to the selection or, without one, to the middle of the screen. */
export function drawCrumbs() {
  const path = view.isFigure
    ? [view.scene.root]
    : view.selected
      ? pathTo(view.selected)
      : pathToMiddle();
  const ids = path.map(({ content }) => content.id);
  whenChanged("crumbs", [state.page, ids, innerWidth], () => fitCrumbs(path.map(crumbOf)));
}

/** Leave out whole crumbs, from the outermost, until the rest fit. @param {HTMLElement[]} crumbs */
function fitCrumbs(crumbs) {
  const bar = byId("crumbs");
  bar.replaceChildren(...crumbs);
  for (let cut = 1; cut < crumbs.length && bar.scrollWidth > bar.clientWidth; cut++) {
    const title = crumbs.slice(0, cut).map((each) => each.textContent);
    const dots = button("…", () => crumbs[cut - 1].click(), { class: "link" });
    dots.title = title.join(" › ");
    bar.replaceChildren(dots, ...crumbs.slice(cut));
  }
}

/** @param {Shape} shape @returns {Shape[]} */
function pathTo(shape) {
  return shape.parent ? [...pathTo(shape.parent), shape] : [shape];
}

function pathToMiddle() {
  const { x, y } = cameraNow();
  const holds = (/** @type {Shape} */ frame) =>
    frame.children &&
    frame.x < x &&
    x < frame.x + frame.width &&
    frame.y < y &&
    y < frame.y + frame.height;
  const path = [view.scene.root];
  for (const frame of path) path.push(...(frame.children?.filter(holds).slice(0, 1) ?? []));
  return path;
}

/** @param {Shape} shape */
function crumbOf({ content, parent }) {
  const showAll = () =>
    jump(UNSELECTED, (now) => (now.view.isFigure ? null : fitted(now.view.scene.root, now.canvas)));
  const text = content.crumb || content.frame?.[0] || content.name || content.title;
  const action = parent ? () => goTo({ box: content.id }) : showAll;
  return button(text, action, { class: "link", "data-key": content.id });
}

/** @param {string[]} unknown The parts of an address that fit nothing. */
export function showNotice(unknown) {
  byId("notice").hidden = !unknown.length;
  byId("notice-text").textContent =
    `The address names what this file does not have: ${unknown.slice(0, 5).join(", ")}` +
    (unknown.length > 5 ? `, and ${unknown.length - 5} more.` : ".");
}
