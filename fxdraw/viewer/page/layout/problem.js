// What is to be laid out, and the answer. Nodes, edges and clusters are numbers into lists.

/** @typedef {[number, number]} Point */

/**
 * @typedef {object} Cluster
 * @property {number} parent
 * @property {number} depth
 * @property {number} left The room between its border and its contents, with that of its title.
 * @property {number} right
 * @property {number} top
 * @property {number} bottom
 * @property {number} minWidth
 * @property {number} minHeight
 * @property {number} corner The width of a title in a top corner, clear of the edges that enter.
 */

/**
 * Nodes are numbered in the order of the source, which parallel branches keep.
 * @typedef {object} Problem
 * @property {number[]} home By node: the innermost cluster that holds it.
 * @property {Cluster[]} clusters The root first, and a parent before its children. None is empty.
 * @property {number[]} tail By edge. There is no cycle.
 * @property {number[]} head
 * @property {number[]} weight By edge. Of two equally long paths, the heavier is kept straight.
 * @property {number[]} style By edge. Those from one tail with the same style share their way.
 * @property {number[]} labelWidth By edge: the size of the label beside its arrowhead, or 0.
 * @property {number[]} labelHeight
 * @property {number[]} width By node.
 * @property {number[]} height
 * @property {string[]} outline By node: "box", "ellipse", or "other", met only in the middle.
 * @property {number} nodeGap
 * @property {number} rowGap
 */

/**
 * @typedef {object} Layout
 * @property {Point[]} centers By node.
 * @property {number[]} widths A box is wider than it asked to be if its labels need the room.
 * @property {Point[][]} routes By edge: its corners. A slanted step is drawn as an S.
 * @property {Map<number, Point>} labels By edge that has a label: the label's centre.
 * @property {number[][]} boxes By cluster: left, top, right, bottom. The root's starts at 0, 0.
 * @property {boolean[]} titleAtRight By cluster: whether its title goes in the right corner.
 */

export const ROOT = 0;

/** @param {Problem} problem @param {number} a @param {number} b */
export function commonCluster({ clusters }, a, b) {
  while (a !== b) {
    if (clusters[a].depth < clusters[b].depth) b = clusters[b].parent;
    else a = clusters[a].parent;
  }
  return a;
}
