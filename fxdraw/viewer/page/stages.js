// From a node of a recording to the same op in the other stages of its compilation.

import { nodesWhere, stackOf } from "./nodes.js";

/** @import { Data } from "./data.js" */

/**
 * Find the same op in the other stages or, as a log has no origins, the ops of the same line.
 * @param {{compilations: string[]}[]} pages @param {(page: number) => Data} dataOf
 * @param {number} page @param {number} node
 * @returns {{page: number, nodes: number[], isSameOp: boolean}[]}
 */
export function counterpartsOf(pages, dataOf, page, node) {
  const own = dataOf(page);
  const compilation = compilationOf(own, node);
  const { origin, module } = own.nodes[node];
  const line = lineOf(own, node);
  if (!compilation || !line) return [];
  return pages.flatMap(({ compilations }, otherPage) => {
    // The first page is the overview, which only repeats graphs that have pages of their own.
    if (otherPage === page || otherPage === 0 || !compilations.includes(compilation)) return [];
    const other = dataOf(otherPage);
    const isSameOp = Boolean(origin) && other.nodes.some((each) => each.origin && !each.isInput);
    const alike = isSameOp
      ? nodesWhere(other, (each) => each.origin === origin)
      : nodesWhere(other, (_, at) => lineOf(other, at) === line);
    // A backward graph's input has the origin of what was saved.
    const nodes = alike.filter((at) => !other.nodes[at].isInput);
    const path = own.modules[module ?? -1]?.path;
    const inSameModule = nodes.filter(
      (at) => other.modules[other.nodes[at].module ?? -1]?.path === path,
    );
    const narrowed = !isSameOp && path && inSameModule.length ? inSameModule : nodes;
    return nodes.length ? [{ page: otherPage, nodes: narrowed, isSameOp }] : [];
  });
}

/** @param {Data} data @param {number} node */
function compilationOf({ graphs }, node) {
  let end = 0;
  for (const [count, compilation] of graphs) {
    end += count;
    if (node < end) return compilation;
  }
  return "";
}

/** @param {Data} data @param {number} node */
function lineOf(data, node) {
  return stackOf(data, node).at(-1)?.join(":");
}
