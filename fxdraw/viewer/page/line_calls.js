// The times that a line of code ran, and which of them is nearest to a node.

import { nodesOfLine, pathOfNode, stackOf } from "./nodes.js";

/** @import { Data } from "./data.js" */

/**
 * List the nodes that a line made each time: those that no other line's node comes between, and
 * that lie in one item of a list. Of a training step, it takes one pass.
 * @param {Data} data @param {string} line @param {boolean} isBackward @returns {number[][]}
 */
export function callsOfLine(data, line, isBackward) {
  const all = nodesOfLine(data, line);
  const inPass = all.filter((node) => Boolean(data.nodes[node].isBackward) === isBackward);
  const items = itemsCalledBy(data, line, inPass.length ? inPass : all);
  /** @type {number[][]} */
  const calls = [];
  /** @type {string | undefined} */
  let running;
  data.nodes.forEach(({ stack }, node) => {
    const item = items.get(node);
    const goesOn = running !== undefined && (!running || !item || item === running);
    if (item !== undefined && goesOn) calls.at(-1)?.push(node);
    else if (item !== undefined) calls.push([node]);
    if (stack !== undefined) running = item === "" ? (running ?? "") : item;
  });
  return calls;
}

/**
 * Map each node to the item of a ModuleList that the line itself called, or else to "".
 * @param {Data} data @param {string} line @param {number[]} nodes
 */
function itemsCalledBy(data, line, nodes) {
  const lists = data.modules.filter(({ kind }) => ["", "ModuleList"].includes(kind));
  const listPaths = new Set(lists.map(({ path }) => path));
  /** @param {number} node */
  const itemsAround = (node) =>
    pathOfNode(data, node)
      .split(".")
      .flatMap((step, at, steps) => {
        const list = steps.slice(0, at).join(".");
        return /^\d+$/.test(step) && listPaths.has(list) ? [`${list}.${step}`] : [];
      });
  /** @type {Map<string, Set<string>>} If an item's nodes share the next line, that one called it. */
  const nextLines = new Map();
  for (const node of nodes) {
    const stack = stackOf(data, node).map((site) => site.join(":"));
    const next = stack[stack.lastIndexOf(line) + 1] ?? "";
    for (const item of itemsAround(node)) {
      nextLines.set(item, (nextLines.get(item) ?? new Set()).add(next));
    }
  }
  /** @param {string} item */
  const isCalled = (item) => nextLines.get(item)?.size !== 1 || nextLines.get(item)?.has("");
  return new Map(nodes.map((node) => [node, itemsAround(node).findLast(isCalled) ?? ""]));
}

/**
 * Find the call in the innermost module around a node that has any, and there the nearest in time.
 * @param {Data} data @param {number[][]} calls @param {number} node
 */
export function nearestCall(data, calls, node) {
  const own = pathOfNode(data, node).split(".");
  const ranks = calls.map((call, at) => {
    const steps = pathOfNode(data, call[0]).split(".");
    const parting = own.findIndex((step, depth) => step !== steps[depth]);
    const distance = Math.max(0, call[0] - node, node - (call.at(-1) ?? 0));
    return { at, distance, shared: distance && parting >= 0 ? parting : own.length };
  });
  return ranks.sort((a, b) => b.shared - a.shared || a.distance - b.distance)[0].at;
}
