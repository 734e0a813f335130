// What shows, given what is open: nested shapes, and edges cut at each frame that they cross.

/**
 * A box, or an open group. Until the layout ends, x runs across the flow and y along it.
 * @typedef {object} Shape
 * @property {number} entry
 * @property {import("./model.js").Entry} face What it says and how it is painted.
 * @property {Shape | null} parent
 * @property {number} depth
 * @property {Shape[] | null} children
 * @property {Map<string, Segment> | null} segments
 * @property {number} x
 * @property {number} y
 * @property {number} width
 * @property {number} height
 * @property {Map<number, number> | null} entrances Of a frame: the x of each, by source entry.
 * @property {Map<number, number> | null} exits
 */

/**
 * The part of one or more edges that lies directly in one frame. A null end is the frame's border.
 * @typedef {object} Segment
 * @property {Shape | null} from
 * @property {Shape | null} to
 * @property {Shape} source The box at which its edges begin.
 * @property {Shape[]} targets The boxes at which they end.
 * @property {string[]} labels
 * @property {boolean} dashed
 * @property {number[]} points x, y, x, y, …: straight down, level, or an S between two rows.
 */

export class Scene {
  /** @param {import("./model.js").Tree} tree */
  constructor(tree) {
    this.tree = tree;
    /** @type {Shape[]} Parents first. */
    this.shapes = [];
    /** @type {(Shape | undefined)[]} By entry: its own shape, or the one that stands for it. */
    this.shapeOf = new Array(tree.entries.length);
    /** Entries in the later copies of a folded repeat. */
    this.folded = new Uint8Array(tree.entries.length);
    this.root = this.add(0, null);
    tree.entries.forEach((entry, index) => {
      const target = this.shapeOf[index];
      if (!entry.sources || !target || this.folded[index]) return;
      for (const [from, label, dashed] of entry.sources) {
        const source = this.shapeOf[from];
        if (source && source !== target) this.connect(source, target, target.entry === index ? label : "", dashed);
      }
    });
  }

  /** @param {number} index @param {Shape | null} parent @returns {Shape} */
  add(index, parent) {
    const { tree } = this;
    const entry = tree.entries[index];
    let summed = entry.summed === undefined ? undefined : tree.entries[entry.summed];
    for (let at = parent; summed && at; at = at.parent) if (at.face.unfolded) summed = undefined;
    /** @type {Shape} */
    const shape = {
      face: summed ? { ...entry, lines: summed.lines, paints: summed.paints } : entry,
      entry: index, parent, depth: parent ? parent.depth + 1 : 0, children: null, segments: null,
      x: 0, y: 0, width: 0, height: 0, entrances: null, exits: null,
    };
    this.shapes.push(shape);
    this.shapeOf[index] = shape;
    if (!entry.children) return shape;
    if (!entry.open) {
      for (const leaf of tree.leaves([index])) this.shapeOf[leaf] = shape;
      return shape;
    }
    shape.segments = new Map();
    shape.children = tree.shownChildren(index).map((child) => this.add(child, shape));
    if (entry.copies && !entry.unfolded) {
      const [first, ...others] = entry.copies.map((copy) => tree.leaves(copy));
      for (const copy of others) {
        copy.forEach((leaf, at) => {
          this.shapeOf[leaf] = this.shapeOf[first[at]];
          this.folded[leaf] = 1;
        });
      }
    }
    return shape;
  }

  /** @param {Shape} source @param {Shape} target @param {string} label @param {boolean} dashed */
  connect(source, target, label, dashed) {
    /** @param {Shape | null} frame @param {Shape | null} from @param {Shape | null} to */
    const pass = (frame, from, to) => {
      const key = `${source.entry} ${to?.entry}`;
      let segment = frame?.segments?.get(key);
      if (!segment) {
        segment = { from, to, source, targets: [], labels: [], dashed, points: [] };
        frame?.segments?.set(key, segment);
      }
      if (segment.targets.at(-1) !== target) segment.targets.push(target);
      if (label && to === target) segment.labels.push(label);
    };
    let [from, to] = [source, target];
    while (from.parent !== to.parent) {
      if (from.depth >= to.depth) {
        pass(from.parent, from, null);
        from = from.parent ?? from;
      } else {
        pass(to.parent, null, to);
        to = to.parent ?? to;
      }
    }
    pass(from.parent, from, to);
  }
}
