// The data that document.py writes, and questions about it that do not depend on what is open.

/**
 * @typedef {{fill: string, line: string, text: string, faint_text: string}} Paint
 * @typedef {{background: string, text: string, faint_text: string, line: string,
 *   frame_line: string, frame_fills: string[]}} Theme
 * @typedef {{key: string, facts: number[], inputs: number[]}} FxNode
 * @typedef {object} Data
 * @property {string} name
 * @property {string[]} notes
 * @property {string[]} captions What each scene hides.
 * @property {boolean} sideways
 * @property {string} theme
 * @property {string} coloring
 * @property {Record<string, Theme>} themes
 * @property {{name: string, legend: [string, number][]}[]} colorings
 * @property {Record<string, Paint>[]} paints
 * @property {string[]} strings
 * @property {FxNode[]} nodes
 * @property {number[]} changes The FX nodes that a diff marked.
 */

/** @typedef {[number, import("./labels.js").Arrow?]} Source An entry, and the arrow from it. */

/**
 * A box or, if it has children, a group. Numbers refer to other entries, unless said otherwise.
 * @typedef {object} Entry
 * @property {string} id
 * @property {string} kind
 * @property {string} title
 * @property {string} name
 * @property {number[]} lines Strings, each after a letter for its role; "r" is a result.
 * @property {number[]} paints One for each colouring.
 * @property {number[]} [members] FX nodes.
 * @property {Source[]} [sources]
 * @property {number[]} [opens] The nested graphs that it calls.
 * @property {boolean} [joined] Whether it is a run of several ops.
 * @property {boolean} [emphasized]
 * @property {number} [summed] An entry with its lines and paints for when it stands for every copy.
 * @property {boolean} [numbered] Of the root: whether edges have operand numbers for labels.
 * @property {number[]} [children] Of a repeat: those of its first copy.
 * @property {number[][]} [copies] Of a repeat: all of its copies.
 * @property {string[]} [frame] The two lines of its title, and its repeat mark.
 * @property {boolean} [holdsLoop] Whether, closed, it hides the turns that "at first" speaks of.
 * @property {boolean} [dashed]
 * @property {boolean} [open]
 * @property {boolean} [unfolded]
 */

/** @param {string} id */
function readBlock(id) {
  return JSON.parse(document.getElementById(id)?.textContent ?? "null");
}

/** @type {string[]} The drawings in this file. */
export const pages = readBlock("pages");

/** A notebook's frame has no address, so there the window's name carries the choice. */
export function chosenPage() {
  const wish = Number(
    new URLSearchParams(location.protocol === "about:" ? window.name : location.hash.slice(1)).get(
      "page",
    ),
  );
  return wish in pages ? wish : 0;
}

export const page = chosenPage();

/** @param {string} name A block of the drawing that shows. */
export function readJson(name) {
  return readBlock(`${page}-${name}`);
}

/** @type {Data} */
export const data = readJson("data");

/** @param {FxNode} node @returns {string[][]} Section, label and text. */
export function factsOf(node) {
  return node.facts.map((index) => {
    const [section, label, ...text] = data.strings[index].split("\t");
    return [section, label, text.join("\t")];
  });
}

/** @param {number} node */
export function usersOf(node) {
  return data.nodes.flatMap((other, index) => (other.inputs.includes(node) ? [index] : []));
}

export class Tree {
  /** @param {Entry[]} entries */
  constructor(entries) {
    this.entries = entries;
    /** The group around each entry when every repeat is unfolded. */
    this.parent = new Int32Array(entries.length).fill(-1);
    /** @type {Map<number, number>} The entry that stands for each FX node. */
    this.owner = new Map();
    entries.forEach((entry, index) => {
      for (const child of this.allChildren(index)) this.parent[child] = index;
      for (const node of entry.members ?? [])
        if (!this.owner.has(node)) this.owner.set(node, index);
    });
  }

  /** @param {number} index */
  allChildren(index) {
    const entry = this.entries[index];
    return entry.copies?.flat() ?? entry.children ?? [];
  }

  /** @param {number} index The children that show when it is open. */
  shownChildren(index) {
    const entry = this.entries[index];
    return entry.unfolded ? this.allChildren(index) : (entry.children ?? []);
  }

  /** @param {number[]} indices @param {number[]} found The boxes in them, of every copy. */
  leaves(indices, found = []) {
    for (const index of indices) {
      if (this.entries[index].children) this.leaves(this.allChildren(index), found);
      else found.push(index);
    }
    return found;
  }

  /** @param {number} index Its ancestors, the root first. */
  ancestors(index) {
    const found = [];
    for (let at = this.parent[index]; at >= 0; at = this.parent[at]) found.unshift(at);
    return found;
  }

  /** @param {number} index Open the groups around it, and unfold where it is in a later copy. */
  reveal(index) {
    const path = [...this.ancestors(index), index];
    path.slice(0, -1).forEach((at, depth) => {
      const entry = this.entries[at];
      const next = path[depth + 1];
      entry.open = true;
      const isFirstCopy =
        entry.copies?.[0].includes(next) && (next !== index || entry.children?.includes(index));
      if (entry.copies && !isFirstCopy) entry.unfolded = true;
    });
  }

  /** @param {number} index @param {boolean} upstream Every box that it depends on, or feeds. */
  lineage(index, upstream) {
    /** @type {number[][]} */
    const next = this.entries.map(() => []);
    this.entries.forEach((entry, user) => {
      for (const [source] of entry.sources ?? [])
        next[upstream ? user : source].push(upstream ? source : user);
    });
    const found = new Set(this.leaves([index]));
    for (const at of found) for (const other of next[at]) found.add(other);
    return found;
  }
}
