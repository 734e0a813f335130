// All that the user can change, as plain data, and the same as the fragment of an address.

/** @import { Camera } from "../../display/framing.js" */

/**
 * The page is drawn from this and nothing else. Empty names stand for what the file was saved with.
 * @typedef {object} State
 * @property {number} page
 * @property {string} look "graph" or "figure".
 * @property {boolean} whole Whether all nodes show.
 * @property {string[]} opened The ids of entries, as in opening.js.
 * @property {string[]} closed
 * @property {string[]} unfolded
 * @property {string[]} revealed The keys of hidden nodes that show.
 * @property {string} node The key of the selected FX node.
 * @property {string} box The id of the selected entry, unless that is just the node's own.
 * @property {string} row The path of the module that was chosen in the outline.
 * @property {string[]} closedRows The paths of the rows that were closed in the outline.
 * @property {boolean} ancestors
 * @property {boolean} descendants
 * @property {string} line The line of code whose nodes are lit, as "listing:line".
 * @property {string} color
 * @property {string} theme
 * @property {string} side The list at the left: a key of sidebar.js's `SIDES`, or "none".
 * @property {boolean} code Whether the code pane shows.
 * @property {boolean} kernel Whether it shows the selection's kernels, if that has any.
 * @property {number} sideSize In percent of the room, as in splitters.js. 0 is the usual size.
 * @property {number} detailsSize
 * @property {number} codeSize
 * @property {Camera | null} camera Null for the selection or, without one, the beginning.
 * @property {Camera | null} graphCamera While the figure shows, where it was in the graph.
 */

/** @type {State} In the order in which an address has them. */
export const FIRST_STATE = {
  page: 0,
  node: "",
  box: "",
  row: "",
  closedRows: [],
  look: "",
  whole: false,
  ancestors: false,
  descendants: false,
  line: "",
  color: "",
  theme: "",
  side: "",
  code: false,
  kernel: false,
  sideSize: 0,
  detailsSize: 0,
  codeSize: 0,
  opened: [],
  closed: [],
  unfolded: [],
  revealed: [],
  camera: null,
  graphCamera: null,
};

/** Return what outlasts a turn of the page, and Back. @param {State} state */
export function settingsOf({ color, theme, side, code, kernel, sideSize, detailsSize, codeSize }) {
  return { color, theme, side, code, kernel, sideSize, detailsSize, codeSize };
}

/** Write a state as "node=mul&opened=layers.0&camera=120,400,1.4". @param {State} state */
export function toAddress({ camera, graphCamera, ...rest }) {
  const parts = [];
  for (const name of /** @type {(keyof typeof rest)[]} */ (Object.keys(FIRST_STATE))) {
    for (const value of [rest[name]].flat().filter(Boolean)) {
      parts.push(value === true ? name : `${name}=${encoded(String(value))}`);
    }
  }
  for (const [name, each] of Object.entries({ camera, graphCamera })) {
    if (!each) continue;
    const place = [each.x, each.y].map((number) => Number(number.toFixed(2)));
    parts.push(`${name}=${place},${Number(each.scale.toPrecision(6))}`);
  }
  return parts.join("&");
}

/** @param {string} text Lone surrogates cannot be encoded. */
function encoded(text) {
  return encodeURIComponent(text.replace(/\p{Cs}/gu, "\ufffd"));
}

/**
 * @param {string} address
 * @returns {{state: State, unknown: string[]}} `unknown` has the parts that it cannot read.
 */
export function fromAddress(address) {
  /** @type {any} */
  const state = { ...FIRST_STATE };
  const unknown = [];
  for (const [name, text] of new URLSearchParams(address)) {
    const value = Object.hasOwn(FIRST_STATE, name) ? parsed(name, text, state[name]) : undefined;
    if (value === undefined) unknown.push(text ? `${name}=${text}` : name);
    else state[name] = value;
  }
  return { state, unknown };
}

/** @param {string} name @param {string} text @param {unknown} soFar */
function parsed(name, text, soFar) {
  if (name === "camera" || name === "graphCamera") {
    const [x, y, scale] = text.split(",").map(Number);
    const isSound = [x, y, scale].every(Number.isFinite) && scale > 0;
    return isSound ? { x, y, scale } : undefined;
  }
  if (Array.isArray(soFar)) return [...soFar, text];
  if (typeof soFar === "boolean") return !["0", "false"].includes(text);
  if (typeof soFar === "number") return /^\d+$/.test(text) ? Number(text) : undefined;
  return text;
}
