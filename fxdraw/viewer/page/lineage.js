// What a selection depends on, and what it feeds.

import { usersOf } from "./nodes.js";

/** @import { FxNode } from "./data.js" */
/** @import { Tree } from "./tree.js" */

/**
 * Find the boxes of the selection and its ancestors, in every copy. This follows the edges between
 * boxes, since those between FX nodes know of no writes.
 * @param {Tree} tree @param {FxNode[]} nodes @param {number} entry @param {number | undefined} node
 */
export function ancestorsOf(tree, nodes, entry, node) {
  if (node !== undefined && isFedWithinItsBox(tree, nodes, entry, node)) return new Set([entry]);
  return reached(tree.leaves([entry]), (box) => (tree.entries[box].sources ?? []).map(([s]) => s));
}

/** @param {Tree} tree @param {FxNode[]} nodes @param {number} entry @param {number | undefined} node */
export function descendantsOf(tree, nodes, entry, node) {
  /** @type {number[][]} */
  const users = tree.entries.map(() => []);
  tree.entries.forEach(({ sources = [] }, user) => {
    for (const [source] of sources) users[source].push(user);
  });
  const starts = tree.leaves([entry]);
  if (node !== undefined && isFedWithinItsBox(tree, nodes, entry, node)) {
    // A weight is a row in each box that reads it, and has no edges.
    const readers = reached([node], (each) =>
      isFedWithinItsBox(tree, nodes, entry, each) ? usersOf(nodes, each) : [],
    );
    starts.push(...[...readers].flatMap((reader) => tree.owner.get(reader) ?? []));
  }
  return reached(starts, (box) => users[box]);
}

/**
 * Say whether a node is a weight, or is made of weights alone within its user's box.
 * @param {Tree} tree @param {FxNode[]} nodes @param {number} entry @param {number} node
 */
function isFedWithinItsBox(tree, nodes, entry, node) {
  const [own, ...others] = tree.entries[entry].members ?? [];
  const before = reached([node], (each) => (others.includes(each) ? nodes[each].inputs : []));
  return node !== own && [...before].every((each) => others.includes(each));
}

/** @param {number[]} starts @param {(from: number) => number[]} next */
function reached(starts, next) {
  const found = new Set(starts);
  for (const at of found) for (const other of next(at)) found.add(other);
  return found;
}
