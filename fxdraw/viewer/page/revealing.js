// Putting hidden nodes back into the compact tree, one at a time, each with its true edges.
// An edge that passes through other hidden nodes is dashed.

import { usersOf } from "./nodes.js";
import { Tree } from "./tree.js";

/** @import { Entry, FxNode, Source } from "./data.js" */

/**
 * @param {Tree} compact @param {Tree} whole The tree with a box for every node.
 * @param {FxNode[]} nodes @param {number[]} revealed
 */
export function withRevealed(compact, whole, nodes, revealed) {
  const entries = [...compact.entries];
  const owner = new Map(compact.owner);
  const added = revealed.filter((node) => !owner.has(node) && whole.owner.has(node));
  for (const node of added) {
    const box = /** @type {number} */ (whole.owner.get(node));
    const { kind, title, name, lines, paints, values, module } = whole.entries[box];
    const content = { kind, title, name, lines, paints, values, module };
    const home = homeOf(box, whole, compact);
    owner.set(node, entries.length);
    entries.push({ ...content, id: `revealed ${nodes[node].key}`, members: [node], home });
  }
  const inputs = (/** @type {number} */ node) => nodes[node].inputs;
  for (const node of added) {
    const own = /** @type {number} */ (owner.get(node));
    const sources = nearestBoxes([node], inputs, owner);
    entries[own].sources = [...sources].map(([box, isDirect]) => sourceOf(box, isDirect));
    const users = nearestBoxes([node], (each) => usersOf(nodes, each), owner);
    for (const [user, isDirect] of users) {
      if (entries[user].home !== undefined) continue; // it finds its own sources
      const stillRead = nearestBoxes(entries[user].members ?? [], inputs, owner);
      const kept = (entries[user].sources ?? []).filter(
        ([box]) => !sources.has(box) || stillRead.has(box),
      );
      entries[user] = { ...entries[user], sources: [...kept, sourceOf(own, isDirect)] };
    }
  }
  return new Tree(entries);
}

/** @param {number} box @param {boolean} isDirect @returns {Source} */
function sourceOf(box, isDirect) {
  return [box, { dashed: !isDirect }];
}

/**
 * Find the first box on each path from some nodes, and whether no hidden node lies between.
 * @param {number[]} starts @param {(node: number) => number[]} next @param {Map<number, number>} owner
 */
function nearestBoxes(starts, next, owner) {
  /** @type {Map<number, boolean>} */
  const found = new Map();
  const passed = new Set(starts);
  for (const node of passed) {
    for (const other of next(node)) {
      const box = owner.get(other);
      if (box === undefined) passed.add(other);
      else if (!found.has(box)) found.set(box, starts.includes(node));
    }
  }
  return found;
}

/**
 * Find the innermost module or graph around a box of the whole tree that the compact tree has too.
 * @param {number} box @param {Tree} whole @param {Tree} compact
 */
function homeOf(box, whole, compact) {
  for (const group of whole.ancestors(box).slice(1).reverse()) {
    const { module, dashed: isAGraph, frame } = whole.entries[group];
    if (module === undefined && !isAGraph) continue;
    /** @param {Entry} other */
    const isSame = (other) =>
      isAGraph ? other.dashed && other.frame?.[1] === frame?.[1] : other.module === module;
    for (const leaf of whole.leaves([group])) {
      const owner = compact.owner.get(whole.entries[leaf].members?.[0] ?? -1);
      const around = owner === undefined ? [] : compact.ancestors(owner);
      const home = around.findLast((index) => isSame(compact.entries[index]));
      if (home !== undefined) return home;
    }
  }
  return 0;
}
