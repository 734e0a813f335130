// What shows, given what is open: nested shapes, and one edge for each pair of boxes.

import { labelOf, operandNumbers } from "./labels.js";
import { appendTo } from "./layout/lists.js";
import { isOpen, isUnfolded } from "./opening.js";

/** @import { Arrow } from "./labels.js" */
/** @import { Point } from "./layout/problem.js" */
/** @import { Entry, Source, Value } from "./data.js" */
/** @import { Opening } from "./opening.js" */
/** @import { Tree } from "./tree.js" */

/**
 * An entry as it shows now. `value` is that under the present colouring.
 * @typedef {Entry & {unfolded?: boolean, value?: Value}} Content
 */

/**
 * A box, or an open group.
 * @typedef {object} Shape
 * @property {number} entry
 * @property {Content} content
 * @property {number} paint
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
  /** By entry: itself or, for a node in a later copy of a folded repeat, its twin in the first. */
  #drawnFor;

  #opening;
  #annotation;

  /**
   * @param {Tree} tree @param {Opening} opening
   * @param {number} [annotation] The one whose values the boxes state.
   */
  constructor(tree, opening, annotation) {
    this.tree = tree;
    this.#opening = opening;
    this.#annotation = annotation;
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

  /** Say whether a box is drawn only as its twin in the first copy. @param {number} index */
  isInFoldedCopy(index) {
    const shape = this.shapeOf[index];
    return (
      this.#drawnFor[index] !== index && !this.tree.ancestors(index).includes(shape?.entry ?? -1)
    );
  }

  /** @param {number} index @param {boolean} isInClosed There, every repeat counts as folded. */
  #fold(index, isInClosed) {
    const { tree } = this;
    const entry = tree.entries[index];
    const { children, copies } = entry;
    if (!children) return;
    const isClosed = isInClosed || !isOpen(this.#opening, entry);
    const isFolded = isClosed || !isUnfolded(this.#opening, entry);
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
    const standsForAll = !parent || (parent.standsForAll && !parent.content.unfolded);
    /** @type {Shape} */
    const shape = {
      entry: index,
      content: this.#contentOf(entry, standsForAll),
      paint: 0,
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
    if (entry.children && isOpen(this.#opening, entry)) {
      const children = shape.content.unfolded ? tree.allChildren(index) : entry.children;
      shape.children = [...children, ...this.#revealedIn(shape)].map((at) => this.#add(at, shape));
    } else if (entry.children) {
      const revealed = tree.revealed.filter((box) => tree.ancestors(box).includes(index));
      for (const leaf of [...tree.leaves([index]), ...revealed]) this.shapeOf[leaf] = shape;
    }
    return shape;
  }

  /** @param {Entry} entry @param {boolean} standsForAll @returns {Content} */
  #contentOf(entry, standsForAll) {
    const summed = standsForAll && entry.summed ? this.tree.entries[entry.summed] : entry;
    const value = summed.values?.[this.#annotation ?? -1];
    if (summed === entry && !value && !entry.copies) return entry;
    const valueLines = value?.[0] === undefined || entry.omitsValue ? [] : [value[0]];
    const lines = [...summed.lines, ...valueLines];
    const unfolded = isUnfolded(this.#opening, entry);
    return { ...entry, lines, paints: summed.paints, value, unfolded };
  }

  /** @param {Shape} frame */
  #revealedIn({ entry, content }) {
    const { tree } = this;
    return tree.revealed.filter((box) => {
      const home = tree.parent[box];
      return (
        home === entry ||
        (tree.isFirstCopy(home) && tree.parent[home] === entry && !content.unfolded)
      );
    });
  }

  /**
   * List the first copy's edges. The repeat's mark stands for those from copy to copy.
   * @param {Shape} target
   */
  #edgesInto(target) {
    /** @type {Map<Shape, Arrow[]>} */
    const between = new Map();
    const closedIn = this.tree.revealed.filter(
      (at) => at !== target.entry && this.shapeOf[at] === target,
    );
    for (const leaf of [...this.tree.leaves([target.entry]), ...closedIn]) {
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
   * List the arrows into a node, without what they say of repeats that are now unfolded.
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
      if (target.content.holdsLoop) arrow = { ...arrow, atFirst: false };
      if (!arrow.collects) return arrow;
      const count = copies.get(keyOf(from, arrow))?.size ?? 0;
      return { ...arrow, collects: count > 1 ? count : 0 };
    });
  }

  /** @param {Shape} source @param {Shape} target @param {Arrow[]} arrows @returns {Edge} */
  #edge(source, target, arrows) {
    const fromClosed = Boolean(source.content.children);
    const toClosed = Boolean(target.content.children);
    const label = this.root.content.numbered
      ? operandNumbers(arrows, toClosed)
      : labelOf(arrows, fromClosed, toClosed);
    const dashed = arrows.every((arrow) => arrow.dashed);
    return { source, target, label, dashed, upward: false, points: [], labelCenter: null };
  }
}
