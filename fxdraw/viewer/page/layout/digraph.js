// Orders and cycles in directed graphs, without recursion.

import { copiesOf, lastOf, range } from "./lists.js";

/** @typedef {number[][]} Neighbours */
/** @typedef {number[][]} Edges Each is a tail and a head. */

/** @param {number} count @param {Edges} edges */
export function neighbours(count, edges) {
  /** @type {Neighbours} */
  const before = range(0, count).map(() => []);
  /** @type {Neighbours} */
  const after = range(0, count).map(() => []);
  for (const [tail, head] of edges) {
    before[head].push(tail);
    after[tail].push(head);
  }
  return { before, after };
}

/**
 * Sort producers first, leaving out the nodes on a cycle or past one.
 * @param {Neighbours} before @param {Neighbours} after
 */
export function topological(before, after) {
  const waiting = before.map((sources) => sources.length);
  const order = range(0, waiting.length).filter((node) => !waiting[node]);
  for (const node of order) {
    for (const user of after[node]) {
      waiting[user] -= 1;
      if (!waiting[user]) order.push(user);
    }
  }
  return order;
}

/** List nodes in depth-first postorder. @param {Neighbours} after */
export function finishingOrder(after) {
  const finished = [];
  const seen = copiesOf(after.length, false);
  const tried = copiesOf(after.length, 0);
  for (let start = 0; start < after.length; start++) {
    const path = seen[start] ? [] : [start];
    seen[start] = true;
    while (path.length) {
      const node = lastOf(path);
      if (tried[node] === after[node].length) {
        finished.push(node);
        path.pop();
        continue;
      }
      const following = after[node][tried[node]++];
      if (!seen[following]) path.push(following);
      seen[following] = true;
    }
  }
  return finished;
}

/**
 * Find the nodes in strongly connected components of two or more (Kosaraju's method).
 * @param {Neighbours} before @param {Neighbours} after
 */
export function onCycles(before, after) {
  /** @type {Set<number>} */
  const cyclic = new Set();
  const free = copiesOf(before.length, true);
  for (const start of finishingOrder(after).reverse()) {
    const component = free[start] ? [start] : [];
    free[start] = false;
    for (const node of component) {
      for (const source of before[node]) {
        if (free[source]) component.push(source);
        free[source] = false;
      }
    }
    if (component.length > 1) for (const node of component) cyclic.add(node);
  }
  return cyclic;
}
