// What the controls do. Each function works out a change of the state and hands it to the store.

import { atSelection, holding, keepingStill } from "./camera_targets.js";
import { data, dataOf, figureOf } from "./data.js";
import { callsOfLine, nearestCall } from "./line_calls.js";
import { isWithin, nodesOfModule, pathOfNode } from "./nodes.js";
import {
  carriedOver,
  isOpen,
  isUnfolded,
  showing,
  withListed,
  withOpen,
  withUnfolded,
} from "./opening.js";
import { FIRST_STATE, settingsOf } from "./state.js";
import { cameraNow, change, jump, state, view } from "./store.js";
import { nodeNamed, treeOf } from "./view.js";

/** @import { Finding } from "./data.js" */
/** @import { State } from "./state.js" */

/** @typedef {{node?: number, box?: string, module?: number}} Target One of the three. */

export const UNSELECTED = { node: "", box: "", row: "", line: "" };

/** @param {State} from @param {number} entry @param {number} [node] @returns {State} */
function withSelected(from, entry, node) {
  const tree = treeOf(from);
  const { id, members } = tree.entries[entry];
  node ??= members?.[0];
  const cleared = withRowsOpen({ ...from, ...UNSELECTED }, pathOfEntry(from, entry, node));
  if (node === undefined) return { ...cleared, box: id };
  const box = tree.owner.get(node) === entry ? "" : id; // a graph that runs twice has two
  return { ...cleared, node: dataOf(from.page).nodes[node].key, box };
}

/**
 * Return the path of the module that a selection is in, or "".
 * @param {State} from @param {number | undefined} entry @param {number | undefined} node
 */
export function pathOfEntry(from, entry, node) {
  const [tree, own] = [treeOf(from), dataOf(from.page)];
  const around = entry === undefined ? [] : [...tree.ancestors(entry), entry];
  const module = around.map((index) => tree.entries[index].module).findLast((m) => m !== undefined);
  return (node !== undefined && pathOfNode(own, node)) || (own.modules[module ?? -1]?.path ?? "");
}

/** Let the outline show a module. @param {State} from @param {string} path @returns {State} */
function withRowsOpen(from, path) {
  return { ...from, closedRows: from.closedRows.filter((row) => !isWithin(path, row)) };
}

/** @param {State} from @param {number} entry @param {number} [node] @returns {State} */
function atEntry(from, entry, node) {
  const look = dataOf(from.page).isFigure ? "graph" : "";
  return withSelected(
    { ...from, ...showing(from, treeOf(from), entry), look, graphCamera: null },
    entry,
    node,
  );
}

/**
 * Select a node, revealing it if hidden.
 * @param {State} from @param {number} node @returns {State}
 */
function atNode(from, node) {
  const { key } = dataOf(from.page).nodes[node];
  const owner = treeOf(from).owner.get(node);
  if (owner !== undefined) return atEntry(from, owner, node);
  const revealing = { ...from, revealed: withListed(from.revealed, key, true) };
  const box = treeOf(revealing).owner.get(node);
  if (box !== undefined) return atEntry(revealing, box, node);
  return { ...from, ...UNSELECTED, node: key }; // an unused weight has properties, but no box
}

/** @param {State} from @param {number} module @returns {State} */
function atModule(from, module) {
  const nodes = nodesOfModule(dataOf(from.page), module);
  const tree = treeOf(from);
  const entry = tree.entryOfModule(module, nodes) ?? commonEntry(from, nodes);
  if (entry !== undefined) return atEntry(from, entry);
  const isOutsideTheFocus = nodes.length > 1 && dataOf(from.page).isPartial && !from.whole;
  return isOutsideTheFocus ? atModule(inTree(from, true), module) : atNode(from, nodes[0]);
}

/**
 * Find the largest entry that holds the first of some nodes, and no op but these.
 * @param {State} from @param {number[]} nodes
 */
function commonEntry(from, nodes) {
  const tree = treeOf(from);
  const boxes = new Set(nodes.flatMap((node) => tree.owner.get(node) ?? []));
  const [first] = boxes;
  if (first === undefined) return undefined;
  const groups = tree.ancestors(first).slice(1);
  return groups.find((group) => tree.leaves([group]).every((box) => boxes.has(box))) ?? first;
}

/** @param {State} from @param {Target} target @returns {State} */
export function atTarget(from, { node, box = "", module }) {
  if (node !== undefined) return atNode(from, node);
  if (module !== undefined) {
    const row = dataOf(from.page).modules[module].path;
    return { ...withRowsOpen(atModule(from, module), row), row };
  }
  const entry = treeOf(from).byId.get(box);
  return entry === undefined ? from : atEntry(from, entry);
}

/** @param {State} from @param {boolean} whole @returns {State} */
function inTree(from, whole) {
  if (whole === from.whole) return from;
  const next = { ...from, ...UNSELECTED, whole, revealed: [] };
  return { ...next, ...carriedOver(from, treeOf(from), treeOf(next)) };
}

/** @param {State} from @param {number} page @returns {State} */
export function atPage(from, page) {
  return page === from.page ? from : { ...FIRST_STATE, ...settingsOf(from), page };
}

/** @param {Target} target */
export function goTo(target, page = state.page) {
  jump(atTarget(atPage(state, page), target), atSelection);
}

/** @param {number} page */
export function turnTo(page) {
  if (page !== state.page) jump(atPage(state, page), () => null);
}

/** @param {number | undefined} entry */
export function select(entry) {
  change(entry ? withSelected(state, entry) : UNSELECTED, keepingStill);
}

/** Open or close a group, the graphs that a node calls, or a run of ops. @param {number} index */
export function toggle(index) {
  const { tree } = view;
  const entry = tree.entries[index];
  if (entry.joined && entry.members) {
    jump(atNode(inTree(state, true), entry.members[0]), atSelection);
    return;
  }
  const groups = entry.children ? [entry] : (entry.opens ?? []).map((at) => tree.entries[at]);
  const open = !groups.every((group) => isOpen(state, group));
  /** @type {import("./opening.js").Opening} */
  let opening = state;
  for (const group of groups) opening = withOpen(opening, group, open);
  if (groups.length) rearrange(index, opening);
}

/** @param {number} index A repeat. */
export function toggleFold(index) {
  const entry = view.tree.entries[index];
  rearrange(index, withUnfolded(state, entry, !isUnfolded(state, entry)));
}

/**
 * Open or close a group. A selection moves to it, or it might end up hidden or far away.
 * @param {number} index @param {import("./opening.js").Opening} opening
 */
function rearrange(index, { opened, closed, unfolded }) {
  const next = { ...state, opened, closed, unfolded };
  const movesSelection = view.entry !== undefined && view.entry !== index;
  const selected = movesSelection ? { ...withSelected(next, index), line: state.line } : next;
  change(selected, holding(view.tree.entries[index].id));
}

/** @param {number} graph */
export function enterGraph(graph) {
  const opening = withOpen(state, view.tree.entries[graph], true);
  jump(atEntry({ ...state, ...opening }, graph), atSelection);
}

export function hideAgain() {
  change({ ...UNSELECTED, revealed: withListed(state.revealed, state.node, false) }, keepingStill);
}

export function toggleAllNodes() {
  const next = inTree(state, !state.whole);
  const module = view.tree.entries[view.entry ?? 0].module;
  if (view.node !== undefined) jump(atNode(next, view.node), atSelection);
  else if (module !== undefined) jump(atModule(next, module), atSelection);
  else jump(next, keepingStill);
}

/** Switch between figure and graph. The graph keeps its selection and its camera. */
export function toggleFigure() {
  const isAsSaved = view.isFigure !== data.isFigure;
  const look = isAsSaved ? "" : view.isFigure ? "graph" : "figure";
  const { graphCamera } = state;
  if (view.isFigure) jump({ look, graphCamera: null }, () => graphCamera);
  else jump({ look, graphCamera: cameraNow() }, () => null);
}

/** @param {string} id */
export function goFromFigure(id) {
  const { targets } = figureOf(state.page);
  if (!Object.hasOwn(targets, id)) return;
  const { node, group } = targets[id];
  const compact = inTree(state, false);
  if (group === null) {
    jump(atNode(compact, node), atSelection);
  } else {
    const opening = withOpen(compact, treeOf(compact).entries[group], true);
    jump(atEntry({ ...compact, ...opening }, group), atSelection);
  }
}

/** Return the selected node, or the first of a selected group. */
function firstSelectedNode() {
  const { tree, entry, node } = view;
  if (node !== undefined || entry === undefined) return node;
  const nodes = tree.leaves([entry]).flatMap((box) => tree.entries[box].members ?? []);
  return nodes.find((each) => data.nodes[each].stack !== undefined);
}

/** List the times that a line ran, and say which is nearest to the selection. @param {string} line */
export function placeInLine(line) {
  const node = firstSelectedNode();
  const calls = callsOfLine(data, line, Boolean(data.nodes[node ?? -1]?.isBackward));
  return { calls, at: node === undefined || !calls.length ? 0 : nearestCall(data, calls, node) };
}

/** @param {string} line @param {number[]} nodes Those that it made at one time. */
function goToCall(line, nodes) {
  const entry = commonEntry(state, nodes);
  const own = view.tree.entries[entry ?? 0].members?.find((node) => nodes.includes(node));
  const there = entry === undefined ? atNode(state, nodes[0]) : atEntry(state, entry, own);
  jump({ ...there, line }, atSelection);
}

/** Light the nodes of a line and go to the nearest, or else to its break. @param {string} line */
export function lightLine(line) {
  const { calls, at } = placeInLine(line);
  if (!calls.length) goToBreak(line);
  else if (line === state.line) change({ line: "" });
  else if (calls[at].includes(view.node ?? -1)) change({ line });
  else goToCall(line, calls[at]);
}

/** Go to the next or previous time that the lit line ran. @param {1 | -1} step */
export function stepCall(step) {
  const { calls, at } = placeInLine(state.line);
  if (calls.length) goToCall(state.line, calls[(at + step + calls.length) % calls.length]);
}

/** Go to the next card that a line leads to. @param {string} line */
function goToBreak(line) {
  const cards = view.tree.entries.filter(({ stack }) =>
    data.stacks[stack ?? -1]?.some((site) => site.join(":") === line),
  );
  const next = cards.findIndex(({ id }) => id === state.box) + 1;
  if (cards.length) goTo({ box: cards[next % cards.length].id });
}

/** Return the index of the selection among the findings, or -1. */
export function currentFinding() {
  const node = nodeNamed(state.page, state.node);
  /** @param {Finding} finding */
  const isSelected = (finding) => (finding.box ? finding.box === state.box : finding.node === node);
  return data.findings.findIndex(isSelected);
}

/** @param {1 | -1} step */
export function stepFinding(step) {
  const { findings } = data;
  if (!findings.length) return;
  const from = step < 0 ? Math.max(currentFinding(), 0) : currentFinding();
  goTo(findings[(from + step + findings.length) % findings.length]);
}
