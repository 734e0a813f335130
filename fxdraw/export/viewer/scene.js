// What shows, given what is open: nested shapes, and one edge for each pair of boxes.

import { labelOf, operandNumbers } from "./labels.js";
import { appendTo } from "./layout/lists.js";

/** @import { Arrow } from "./labels.js" */
/** @import { Point } from "./layout/problem.js" */
/** @import { Entry, Source, Tree } from "./model.js" */

/**
 * A box, or an open group.
 * @typedef {object} Shape
 * @property {number} entry
 * @property {Entry} face What it says and how it is painted.
 * @property {Shape | null} parent
 * @property {number} depth
 * @property {Shape[] | null} children
 * @property {boolean} standsForAll Whether every repeat around it is folded.
 * @property {number} x
 * @property {number} y
 * @property {number} width
 * @property {number} height
 * @property {number} indent How far a frame's title is moved from the left corner.
 */

/**
 * @typedef {object} Edge
 * @property {Shape} source
 * @property {Shape} target
 * @property {string} label
 * @property {boolean} dashed
 * @property {boolean} upward Whether it closes a cycle. Its points then begin at its target.
 * @property {Point[]} points Its corners, along the flow.
 * @property {Point | null} labelCenter
 */

export class Scene {
  /** By entry: itself or, for a node in a later copy of a folded repeat, its like in the first. */
  #drawnFor;

  /** @param {Tree} tree */
  constructor(tree) {
    this.tree = tree;
    this.#drawnFor = tree.entries.map((_, index) => index);
    this.#fold(0, false);
    /** @type {Shape[]} In the tree's order, so parents come first. */
    this.shapes = [];
    /** @type {(Shape | undefined)[]} By entry: its own shape, or the one that stands for it. */
    this.shapeOf = new Array(tree.entries.length);
    this.root = this.#add(0, null);
    this.#drawnFor.forEach((drawn, index) => (this.shapeOf[index] ??= this.shapeOf[drawn]));
    /** @type {Edge[]} */
    this.edges = this.shapes.flatMap((shape) => (shape.children ? [] : this.#edgesInto(shape)));
  }

  /** @param {number} index @param {boolean} isInClosed There, every repeat counts as folded. */
  #fold(index, isInClosed) {
    const { tree } = this;
    const { children, copies, open, unfolded } = tree.entries[index];
    if (!children) return;
    const isClosed = isInClosed || !open;
    const isFolded = isClosed || !unfolded;
    for (const child of isFolded ? children : tree.allChildren(index)) this.#fold(child, isClosed);
    if (!copies || !isFolded) return;
    const [first, ...others] = copies.map((copy) => tree.leaves(copy));
    for (const copy of others) {
      copy.forEach((leaf, at) => (this.#drawnFor[leaf] = this.#drawnFor[first[at]]));
    }
  }

  /** @param {number} index @param {Shape | null} parent @returns {Shape} */
  #add(index, parent) {
    const { tree } = this;
    const entry = tree.entries[index];
    const standsForAll = !parent || (parent.standsForAll && !parent.face.unfolded);
    const summed = standsForAll && entry.summed ? tree.entries[entry.summed] : undefined;
    /** @type {Shape} */
    const shape = {
      entry: index,
      face: summed ? { ...entry, lines: summed.lines, paints: summed.paints } : entry,
      parent,
      depth: parent ? parent.depth + 1 : 0,
      children: null,
      standsForAll,
      x: 0,
      y: 0,
      width: 0,
      height: 0,
      indent: 0,
    };
    this.shapes.push(shape);
    this.shapeOf[index] = shape;
    if (entry.children && entry.open) {
      shape.children = tree.shownChildren(index).map((child) => this.#add(child, shape));
    } else if (entry.children) {
      for (const leaf of tree.leaves([index])) this.shapeOf[leaf] = shape;
    }
    return shape;
  }

  /**
   * Only the first copy's edges: those from copy to copy are what the repeat's mark says.
   * @param {Shape} target
   */
  #edgesInto(target) {
    /** @type {Map<Shape, Arrow[]>} */
    const between = new Map();
    for (const leaf of this.tree.leaves([target.entry])) {
      const { sources } = this.tree.entries[leaf];
      if (!sources || this.#drawnFor[leaf] !== leaf) continue;
      const arrows = this.#arrowsAsFolded(sources, target);
      sources.forEach(([from], at) => {
        const source = this.shapeOf[from];
        if (source && source !== target) appendTo(between, source, arrows[at]);
      });
    }
    return [...between].map(([source, arrows]) => this.#edge(source, target, arrows));
  }

  /**
   * The arrows into one node, without what they say of repeats that are now unfolded.
   * @param {Source[]} sources @param {Shape} target @returns {Arrow[]}
   */
  #arrowsAsFolded(sources, target) {
    /** @type {(from: number, arrow: Arrow) => string} */
    const keyOf = (from, { part }) => `${this.#drawnFor[from]} ${part}`;
    /** @type {Map<string, Set<number>>} */
    const copies = new Map();
    for (const [from, arrow] of sources) {
      if (!arrow?.collects) continue;
      const key = keyOf(from, arrow);
      copies.set(key, (copies.get(key) ?? new Set()).add(from));
    }
    return sources.map(([from, arrow = {}]) => {
      if (!target.standsForAll) arrow = { ...arrow, lastPart: "", atFirst: false };
      if (target.face.holdsLoop) arrow = { ...arrow, atFirst: false };
      if (!arrow.collects) return arrow;
      const count = copies.get(keyOf(from, arrow))?.size ?? 0;
      return { ...arrow, collects: count > 1 ? count : 0 };
    });
  }

  /** @param {Shape} source @param {Shape} target @param {Arrow[]} arrows @returns {Edge} */
  #edge(source, target, arrows) {
    const fromClosed = Boolean(source.face.children);
    const toClosed = Boolean(target.face.children);
    const label = this.root.face.numbered
      ? operandNumbers(arrows, toClosed)
      : labelOf(arrows, fromClosed, toClosed);
    const dashed = arrows.every((arrow) => arrow.dashed);
    return { source, target, label, dashed, upward: false, points: [], labelCenter: null };
  }
}
