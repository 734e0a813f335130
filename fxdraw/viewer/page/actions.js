// What the controls do. Each function works out a change of the state and hands it to the store.

import { atSelection, holding, keepingStill } from "./camera_targets.js";
import { data, dataOf, figureOf } from "./data.js";
import { nodesOfLine, nodesOfModule } from "./nodes.js";
import {
  carriedOver,
  isOpen,
  isUnfolded,
  showing,
  withListed,
  withOpen,
  withUnfolded,
} from "./opening.js";
import { FIRST_STATE } from "./state.js";
import { cameraNow, change, jump, state, view } from "./store.js";
import { nodeNamed, treeOf } from "./view.js";

/** @import { Finding } from "./data.js" */
/** @import { State } from "./state.js" */

/** @typedef {{node?: number, box?: string, module?: number}} Target One of the three. */

const UNSELECTED = { node: "", box: "", row: "", line: "" };

/** @param {State} from @param {number} entry @param {number} [node] @returns {State} */
function withSelected(from, entry, node) {
  const tree = treeOf(from);
  const { id, members } = tree.entries[entry];
  node ??= members?.[0];
  if (node === undefined) return { ...from, ...UNSELECTED, box: id };
  const box = tree.owner.get(node) === entry ? "" : id; // a graph that runs twice has two
  return { ...from, ...UNSELECTED, node: dataOf(from.page).nodes[node].key, box };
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
  const nodes = nodesOfModule(data, module);
  const tree = treeOf(from);
  const entry = tree.entryOfModule(module, nodes) ?? commonEntry(from, nodes);
  if (entry !== undefined) return atEntry(from, entry);
  const isOutsideTheFocus = nodes.length > 1 && data.isPartial && !from.whole;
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
  if (module !== undefined) return { ...atModule(from, module), row: data.modules[module].path };
  const entry = treeOf(from).byId.get(box);
  return entry === undefined ? from : atEntry(from, entry);
}

/** @param {State} from @param {boolean} whole @returns {State} */
function inTree(from, whole) {
  if (whole === from.whole) return from;
  const next = { ...from, ...UNSELECTED, whole, revealed: [] };
  return { ...next, ...carriedOver(from, treeOf(from), treeOf(next)) };
}

/** Turn the page, keeping theme, panes and colouring. @param {number} page @returns {State} */
function atPage(page) {
  if (page === state.page) return state;
  const { theme, side, code } = state;
  const color = dataOf(page).colorings.some(({ name }) => name === state.color) ? state.color : "";
  return { ...FIRST_STATE, page, theme, side, code, color };
}

/** @param {Target} target */
export function goTo(target, page = state.page) {
  jump(atTarget(atPage(page), target), atSelection);
}

/** @param {number} page */
export function turnTo(page) {
  if (page !== state.page) jump(atPage(page), () => null);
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

/** Light the nodes of a line, and go to them unless one is selected. @param {string} line */
export function lightLine(line) {
  const nodes = nodesOfLine(data, line);
  if (!nodes.length) return; // only a graph break happened there
  if (line === state.line) {
    change({ line: "" });
  } else if (view.node !== undefined && nodes.includes(view.node)) {
    change({ line });
  } else {
    const entry = commonEntry(state, nodes);
    const own = view.tree.entries[entry ?? 0].members?.find((node) => nodes.includes(node));
    const there = entry === undefined ? atNode(state, nodes[0]) : atEntry(state, entry, own);
    jump({ ...there, line }, atSelection);
  }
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
