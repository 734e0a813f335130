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
  ["color", (color, { page }) => dataOf(page).colorings.some(({ name }) => name === color)],
  ["theme", (theme, { page }) => Object.hasOwn(dataOf(page).themes, theme)],
  ["side", (side) => ["pages", "outline", "findings", "none"].includes(side)],
  ["line", (line, { page }) => nodesOfLine(dataOf(page), line).length],
  ["revealed", (key, { page }) => nodeNamed(page, key) !== undefined],
  ["node", (key, { page }) => nodeNamed(page, key) !== undefined],
  ["row", (row, { page }) => dataOf(page).modules.some(({ path }) => path === row)],
  ["box", hasEntry],
  ["opened", hasEntry],
  ["closed", hasEntry],
  ["unfolded", hasEntry],
];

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
