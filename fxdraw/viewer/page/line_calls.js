// The times that a line of code ran, and which of them is nearest to a node.

import { nodesOfLine, pathOfNode } from "./nodes.js";

/** @import { Data } from "./data.js" */

/**
 * List the nodes that a line made each time: those that no other line's node comes between.
 * @param {Data} data @param {string} line @returns {number[][]}
 */
export function callsOfLine(data, line) {
  const own = new Set(nodesOfLine(data, line));
  /** @type {number[][]} */
  const calls = [];
  let isRunning = false;
  data.nodes.forEach(({ stack }, node) => {
    if (own.has(node) && isRunning) calls.at(-1)?.push(node);
    else if (own.has(node)) calls.push([node]);
    if (stack !== undefined) isRunning = own.has(node);
  });
  return calls;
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
