// The code pane: the selection's call stack and its line among the listings, or else its kernels.

import { button, byId, html } from "../../display/dom.js";
import { allListings, data } from "./data.js";
import { placeInLine } from "./actions.js";
import { baseName, drawListings } from "./listings.js";
import { kernelsOf, stackOf } from "./nodes.js";
import { change, state, view } from "./store.js";
import { whenChanged } from "./view.js";

/** @import { CodeLine } from "./data.js" */

export function hasCode() {
  return data.stacks.length > 0 || data.colorings.some(({ name }) => name === "kernel");
}

export function drawCode() {
  byId("code").hidden = !state.code || !hasCode();
  if (byId("code").hidden) return;
  const kernels = view.node === undefined ? [] : kernelsOf(data, view.node);
  const showsKernels = kernels.length > 0 && (state.kernel || !data.stacks.length);
  byId("code-tabs").hidden = !kernels.length || !data.stacks.length;
  byId("show-source").setAttribute("aria-pressed", String(!showsKernels));
  byId("show-kernel").setAttribute("aria-pressed", String(showsKernels));
  byId("kernels").hidden = !showsKernels;
  byId("listings").hidden = byId("stack").hidden = showsKernels;
  drawCalls(showsKernels ? "" : state.line);
  if (showsKernels) whenChanged("kernels", [kernels], () => drawKernels(kernels));
  else drawSource();
}

/** @param {string[][]} kernels */
function drawKernels(kernels) {
  const parts = kernels.flatMap(([name, code]) => [
    html("h4", {}, [name]),
    html("pre", {}, [code]),
  ]);
  byId("kernels").replaceChildren(...parts);
  byId("kernels").scrollTo(0, 0);
}

/** Say which of the times that the lit line ran is selected. @param {string} line */
function drawCalls(line) {
  const { calls, at } = line ? placeInLine(line) : { calls: [], at: 0 };
  byId("calls").hidden = calls.length < 2;
  byId("call").textContent = `${at + 1} of ${calls.length}`;
}

function drawSource() {
  whenChanged("listings", [state.page], drawListings);
  const stack = selectedStack();
  const ids = stack.map((site) => site.join(":"));
  const wanted = state.line || ids.at(-1) || "";
  byId("stack").replaceChildren(...stack.map(stackRow));
  byId("stack").scrollTop = byId("stack").scrollHeight;
  const tabStop = rowOf(wanted) ?? lineButtons()[0];
  for (const row of lineButtons()) {
    const id = row.dataset.key ?? "";
    row.classList.toggle("caller", ids.slice(0, -1).includes(id));
    row.setAttribute("aria-current", String(id === ids.at(-1)));
    row.setAttribute("aria-pressed", String(id === state.line));
    row.tabIndex = row === tabStop ? 0 : -1;
  }
  const room = byId("listings").clientHeight;
  whenChanged("code's scroll", [state.page, wanted, state.node, room], () => scrollToLine(wanted));
}

function lineButtons() {
  return [...byId("listings").querySelectorAll("button")];
}

/** @param {string} id */
function rowOf(id) {
  return lineButtons().find(({ dataset }) => dataset.key === id);
}

/** Return the selected node's stack, or the callers that a group's nodes share. @returns {CodeLine[]} */
function selectedStack() {
  const { tree, entry, node } = view;
  if (node !== undefined) return stackOf(data, node);
  const ofBreak = data.stacks[tree.entries[entry ?? 0].stack ?? -1];
  if (ofBreak) return ofBreak;
  const boxes = entry === undefined ? [] : tree.leaves([entry]);
  const nodes = boxes.flatMap((box) => tree.entries[box].members?.[0] ?? []);
  const [first = [], ...others] = new Set(
    nodes.map((each) => stackOf(data, each)).filter((s) => s.length),
  );
  const parting = first.findIndex((site, at) =>
    others.some((other) => `${other[at]}` !== `${site}`),
  );
  return parting < 0 ? first : first.slice(0, parting);
}

/** @param {CodeLine} site */
function stackRow(site) {
  const { name, file } = allListings()[site[0]];
  const content = [`${name} `, html("small", {}, [`${baseName(file)}:${site[1]}`])];
  return html("li", {}, [button(content, () => goToLine(site.join(":")), { class: "link" })]);
}

/** Scroll only the pane, since scrollIntoView would move a notebook too. @param {string} id */
function scrollToLine(id) {
  const pane = byId("listings");
  const row = rowOf(id);
  if (!row) return;
  const top = row.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  if (top < 30 || top > pane.clientHeight - 40) pane.scrollTop += top - pane.clientHeight / 2;
}

/** Show the selection's own line, and put the focus on it. */
export function showOwnLine() {
  change({ code: true, kernel: false });
  goToLine(selectedStack().at(-1)?.join(":") ?? "");
}

/** @param {string} id */
function goToLine(id) {
  scrollToLine(id);
  rowOf(id)?.focus({ preventScroll: true });
}

/** The arrow keys move among the lines, since Tab stops at just one. */
export function listenForCodeKeys() {
  byId("listings").addEventListener("keydown", (event) => {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const rows = lineButtons();
    const next = rows[rows.findIndex((row) => row === event.target) + step];
    if (next) goToLine(next.dataset.key ?? "");
  });
}
