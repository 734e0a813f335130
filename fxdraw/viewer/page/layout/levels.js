// What lies directly in each cluster: a graph of items, linked from one row to the next.
//
// Edges are cut at each border that they cross. They enter a cluster through its title row and
// leave it through its foot row. Those from one node share these places and their trunks, so a
// value enters a frame once and forks inside.

import { range } from "./lists.js";
import { commonCluster, ROOT } from "./problem.js";

/** @import { Problem } from "./problem.js" */
/** @import { Rows } from "./rows.js" */

/**
 * A trunk is the vertical part of edges that pass rows. A frame is an inner cluster.
 * @typedef {"node" | "frame" | "trunk" | "entrance" | "exit"} Kind
 */
/** @typedef {{items: Item[], links: EdgePiece[]}} Level */

let itemsMade = 0;

/** Something that takes up room in the rows `first` to `last` of one cluster. */
export class Item {
  /**
   * @param {Kind} kind @param {number} cluster @param {number} first @param {number} last
   * @param {number} order Its node, a frame's first node, or the node that its edges come from.
   */
  constructor(kind, cluster, first, last, order, width = 0) {
    /** Stands for it in a key of several parts. */
    this.id = itemsMade++;
    this.kind = kind;
    this.cluster = cluster;
    this.first = first;
    this.last = last;
    this.order = order;
    this.width = width;
    /** Its centre. Until the end, it counts from the left of its cluster. */
    this.x = 0;
    /** @type {EdgePiece[]} */
    this.ups = [];
    /** @type {EdgePiece[]} */
    this.downs = [];
    /** The length of the longest path in its level that leads up to it, and that begins with it. */
    this.before = 0;
    this.length = 0;
    /** How much shorter the longest path through it is than the main path. */
    this.detour = 0;
    /** The number of its strand. Once those are ordered, they are numbered from the left. */
    this.strand = -1;
    /** Whether it is a trunk that runs outside all else, and takes no part in the ordering. */
    this.isLane = false;
    /** Whether it is on its level's longest strand. */
    this.isOnMainPath = false;
  }

  get isSolid() {
    return this.kind === "node" || this.kind === "frame";
  }
}

/** A piece of some edges, in the channel below `row`. */
export class EdgePiece {
  /**
   * @param {number} row @param {Item} upper @param {Item} lower
   * @param {Item} start Where it really ends: the same two items or, for a frame, an item within.
   * @param {Item} end @param {number} weight
   */
  constructor(row, upper, lower, start, end, weight) {
    this.row = row;
    this.upper = upper;
    this.lower = lower;
    this.start = start;
    this.end = end;
    this.weight = weight;
    /** How far those ends lie to the right of the centres of `upper` and `lower`. */
    this.startOffset = 0;
    this.endOffset = 0;
    /** Whether it joins two items of a strand. */
    this.isStraight = false;
  }
}

export class Levels {
  #problem;
  #rows;
  /** @type {Map<string, Item>} */
  #shared = new Map();
  /** @type {Map<string, EdgePiece>} */
  #links = new Map();

  /** @param {Problem} problem @param {Rows} rows @param {number[]} widths */
  constructor(problem, rows, widths) {
    this.#problem = problem;
    this.#rows = rows;
    /** @type {Level[]} By cluster. */
    this.levels = problem.clusters.map(() => ({ items: [], links: [] }));
    /** The item of each node. */
    this.nodes = rows.ofNode.map(
      (row, node) => new Item("node", problem.home[node], row, row, node, widths[node]),
    );
    /** The item of each cluster, which lies in its parent's level. */
    this.frames = problem.clusters.map(
      ({ parent }, index) => new Item("frame", parent, rows.title[index], rows.foot[index], -1),
    );
    for (const item of this.nodes) this.#addNode(item);

    /** @type {EdgePiece[][]} The links of each edge, from its tail to its head. */
    this.paths = problem.tail.map(() => []);
    // In a fixed order, so that the order in which edges are listed changes nothing.
    const { tail, head } = problem;
    const edges = range(0, tail.length).sort((a, b) => tail[a] - tail[b] || head[a] - head[b]);
    for (const edge of edges) this.#route(edge);
  }

  /** Add a node, and each frame whose first node it is. @param {Item} item */
  #addNode(item) {
    let { cluster } = item;
    this.levels[cluster].items.push(item);
    while (cluster !== ROOT && this.frames[cluster].order < 0) {
      const frame = this.frames[cluster];
      frame.order = item.order;
      cluster = frame.cluster;
      this.levels[cluster].items.push(frame);
    }
  }

  /**
   * Route an edge. One that leaves a cluster and comes back uses the sides.
   * @param {number} edge
   */
  #route(edge) {
    const { title, foot } = this.#rows;
    const tail = this.nodes[this.#problem.tail[edge]];
    const head = this.nodes[this.#problem.head[edge]];
    if (tail.cluster === head.cluster) {
      this.#connect(edge, tail, head);
      return;
    }
    const common = commonCluster(this.#problem, tail.cluster, head.cluster);
    let at = tail;
    for (const cluster of this.#clustersUpTo(tail.cluster, common)) {
      if (foot[cluster] < head.first) {
        at = this.#connect(edge, at, this.#share("exit", cluster, foot[cluster], tail, edge));
      }
    }
    for (const cluster of this.#clustersUpTo(head.cluster, common).reverse()) {
      if (title[cluster] > at.last) {
        at = this.#connect(edge, at, this.#share("entrance", cluster, title[cluster], tail, edge));
      }
    }
    this.#connect(edge, at, head);
  }

  /** @param {number} cluster @param {number} outer */
  #clustersUpTo(cluster, outer) {
    const found = [];
    for (let at = cluster; at !== outer; at = this.#problem.clusters[at].parent) found.push(at);
    return found;
  }

  /**
   * @param {Kind} kind @param {number} cluster @param {number} row
   * @param {Item} source @param {number} edge
   */
  #share(kind, cluster, row, source, edge) {
    const key = `${kind} ${cluster} ${source.id} ${this.#problem.style[edge]}`;
    let item = this.#shared.get(key);
    if (!item) {
      item = new Item(kind, cluster, row, row, source.order);
      this.#shared.set(key, item);
      this.levels[cluster].items.push(item);
    }
    return item;
  }

  /**
   * Link two items, through a trunk if there are rows between them, and return `end`.
   * @param {number} edge @param {Item} start @param {Item} end
   */
  #connect(edge, start, end) {
    const cluster = commonCluster(this.#problem, start.cluster, end.cluster);
    if (end.first - start.last > 1) {
      const trunk = this.#share("trunk", cluster, start.last + 1, start, edge);
      trunk.last = Math.max(trunk.last, end.first - 1);
      this.#link(edge, cluster, start, trunk);
      start = trunk;
    }
    this.#link(edge, cluster, start, end);
    return end;
  }

  /**
   * Add a link. Each edge has its own arrow into a node, and all other links are shared.
   * @param {number} edge @param {number} cluster @param {Item} start @param {Item} end
   */
  #link(edge, cluster, start, end) {
    const key = end.kind === "node" ? "" : `${start.id} ${end.id}`;
    let link = this.#links.get(key);
    if (!link) {
      const upper = this.#frameAround(start, cluster);
      const lower = this.#frameAround(end, cluster);
      link = new EdgePiece(end.first - 1, upper, lower, start, end, this.#problem.weight[edge]);
      upper.downs.push(link);
      lower.ups.push(link);
      this.levels[cluster].links.push(link);
      if (key) this.#links.set(key, link);
    }
    this.paths[edge].push(link);
  }

  /** @param {Item} item @param {number} cluster */
  #frameAround(item, cluster) {
    while (item.cluster !== cluster) item = this.frames[item.cluster];
    return item;
  }

  /** Measure from a laid-out frame's centre to an item. @param {Item} frame @param {Item} item */
  offsetIn(frame, item) {
    let offset = 0;
    while (item !== frame) {
      offset += item.x - this.frames[item.cluster].width / 2;
      item = this.frames[item.cluster];
    }
    return offset;
  }
}
