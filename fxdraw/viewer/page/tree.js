// The entries of a drawing as a tree, and questions about it that do not depend on what is open.

/** @import { Entry } from "./data.js" */

export class Tree {
  /** @param {Entry[]} entries */
  constructor(entries) {
    this.entries = entries;
    /** The group around each entry when every repeat is unfolded. */
    this.parent = new Int32Array(entries.length).fill(-1);
    /** @type {Map<number, number>} The entry that stands for each FX node. */
    this.owner = new Map();
    /** @type {Map<string, number>} */
    this.byId = new Map();
    /** @type {number[]} The entries of revealed nodes. They are no group's children. */
    this.revealed = [];
    entries.forEach((entry, index) => {
      for (const child of this.allChildren(index)) this.parent[child] = index;
      for (const node of entry.members ?? []) {
        if (!this.owner.has(node)) this.owner.set(node, index);
      }
      if (entry.id) this.byId.set(entry.id, index);
      if (entry.home !== undefined) {
        this.parent[index] = entry.home;
        this.revealed.push(index);
      }
    });
  }

  /** @param {number} index */
  allChildren(index) {
    const entry = this.entries[index];
    return entry.copies?.flat() ?? entry.children ?? [];
  }

  /** List the boxes within, in every copy. @param {number[]} indices @param {number[]} found */
  leaves(indices, found = []) {
    for (const index of indices) {
      if (this.entries[index].children) this.leaves(this.allChildren(index), found);
      else found.push(index);
    }
    return found;
  }

  /** List an entry's ancestors, the root first. @param {number} index */
  ancestors(index) {
    const found = [];
    for (let at = this.parent[index]; at >= 0; at = this.parent[at]) found.unshift(at);
    return found;
  }

  /**
   * Say whether an entry is a repeated block's first copy, which a folded repeat's frame replaces.
   * @param {number} index
   */
  isFirstCopy(index) {
    const repeat = this.entries[this.parent[index]];
    return repeat?.copies?.[0][0] === index && !repeat.children?.includes(index);
  }

  /** @param {number} module @param {number[]} nodes */
  entryOfModule(module, nodes) {
    for (const node of nodes) {
      const owner = this.owner.get(node);
      if (owner === undefined) continue;
      const path = [...this.ancestors(owner), owner];
      const found = path.findLast((index) => this.entries[index].module === module);
      if (found !== undefined) return found;
    }
    return undefined;
  }
}
