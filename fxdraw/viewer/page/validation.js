// Keeps the parts of an address that fit the drawing: it may be mistyped, or for another file.

import { dataOf, pages } from "./data.js";
import { nodesOfLine } from "./nodes.js";
import { FIRST_STATE, fromAddress } from "./state.js";
import { nodeNamed, treeOf } from "./view.js";

/** @import { State } from "./state.js" */

/** @type {[keyof State, (value: any, state: State) => unknown][]} Each needs those before it. */
const CHECKS = [
  ["page", (page) => page < pages.length],
  ["look", (look, { page }) => look === "graph" || (look === "figure" && dataOf(page).hasFigure)],
  ["whole", (_, { page }) => dataOf(page).captions.length > 1],
  ["color", isAColoring],
  ["theme", (theme, { page }) => Object.hasOwn(dataOf(page).themes, theme)],
  ["side", (side) => ["pages", "outline", "findings", "report", "none"].includes(side)],
  ["line", (line, { page }) => nodesOfLine(dataOf(page), line).length],
  ["revealed", (key, { page }) => nodeNamed(page, key) !== undefined],
  ["node", (key, { page }) => nodeNamed(page, key) !== undefined],
  ["row", isAModule],
  ["closedRows", isAModule],
  ["box", hasEntry],
  ["opened", hasEntry],
  ["closed", hasEntry],
  ["unfolded", hasEntry],
];

/** It may be one that only another page has. @param {string} color @param {State} state */
function isAColoring(color, { page }) {
  const isOwn = dataOf(page).colorings.some(({ name }) => name === color);
  return isOwn || pages.some(({ annotations }) => annotations.includes(color));
}

/** @param {string} row @param {State} state */
function isAModule(row, { page }) {
  return dataOf(page).modules.some(({ path }) => path === row);
}

/** @param {string} id @param {State} state */
function hasEntry(id, state) {
  return treeOf(state).byId.has(id);
}

/** @param {string} address @returns {{state: State, unknown: string[]}} */
export function checkedState(address) {
  const { state, unknown } = fromAddress(address);
  for (const [name, fits] of CHECKS) {
    const given = [state[name]].flat().filter(Boolean);
    const kept = given.filter((value) => fits(value, state));
    if (kept.length === given.length) continue;
    unknown.push(...given.filter((v) => !kept.includes(v)).map((value) => `${name}=${value}`));
    Object.assign(state, { [name]: Array.isArray(state[name]) ? kept : FIRST_STATE[name] });
  }
  // The camera's place belongs to another picture.
  if (unknown.length) state.camera = null;
  return { state, unknown };
}
