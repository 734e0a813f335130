// The data that document.py writes. Numbers that stand for strings are places in `Data.strings`.

import { readBlock } from "../../display/dom.js";

/**
 * @typedef {{fill: string, line: string, text: string, faint_text: string}} Paint
 * @typedef {{background: string, text: string, faint_text: string, line: string,
 *   frame_line: string, frame_fills: string[]}} Theme
 */

/**
 * One drawing.
 * @typedef {object} Data
 * @property {string} name
 * @property {string[]} notes
 * @property {string[]} captions What each tree hides. A second tree has all nodes.
 * @property {boolean} sideways
 * @property {string} theme
 * @property {string} coloring
 * @property {boolean} hasFigure
 * @property {boolean} isPartial Whether `focus` or `around` leaves a part of the graph out.
 * @property {boolean} isFigure Whether it opens as a figure.
 * @property {Record<string, Theme>} themes
 * @property {Coloring[]} colorings
 * @property {Record<string, Paint>[]} paints Each by the name of a theme.
 * @property {string[]} strings
 * @property {FxNode[]} nodes Graph after graph.
 * @property {[number, string][]} graphs How many nodes each has, and its compilation's name.
 * @property {Module[]} modules
 * @property {CodeLine[][]} stacks Each outermost first.
 * @property {Finding[]} findings
 * @property {string[]} report The lines that a diff, a profile or a recording prints.
 * @property {[string, number, string][]} budget Each part of the memory: name, bytes and text.
 */

/**
 * @typedef {object} FxNode
 * @property {string} key
 * @property {number[]} about Strings: a section, a label and a text, with tabs between them.
 * @property {number[]} inputs FX nodes, of other graphs too.
 * @property {number} [module] The innermost around it.
 * @property {number} [stack]
 * @property {boolean} [isInput]
 * @property {boolean} [isOp]
 * @property {boolean} [isBackward]
 * @property {string} [origin] Equal for the nodes of one op in all stages of a compilation.
 */

/**
 * @typedef {object} Module
 * @property {string} path
 * @property {string} kind Its class, if that is known.
 * @property {string} [parameters] How many.
 * @property {string[]} [values] One for each annotation.
 */

/**
 * @typedef {object} Coloring
 * @property {string} name
 * @property {[string, number][]} legend Each label with its paint.
 * @property {number} [annotation] Its place in `values`.
 * @property {"linear" | "log" | [number, number]} [scale]
 * @property {number[]} [shades] Paints for its numbers, from the least.
 */

/**
 * @typedef {object} Finding
 * @property {string} kind
 * @property {string} text
 * @property {boolean} [isFault] The page opens at the first such.
 * @property {string} [name]
 * @property {number} [node]
 * @property {string} [box]
 */

/** @typedef {[number, number]} CodeLine A listing, and the number of a line in its file. */

/**
 * A function with its `text`, which begins at line `first`, or just some `lines` of it. Unless it
 * `isWhole`, the lines that were left out of the text are empty.
 * @typedef {{file: string, name: string, first?: number, text?: string, isWhole?: boolean,
 *   lines?: Record<string, string>}} Listing
 */

/**
 * @typedef {object} Figure
 * @property {Record<string, string>} pictures SVG, by the name of a theme.
 * @property {Record<string, {node: number, group: number | null}>} targets By the id of a box.
 */

/** @typedef {[number, import("./labels.js").Arrow?]} Source An entry, and the arrow from it. */
/** @typedef {[line?: number, number?: number, text?: number]} Value The first and last are strings. */

/**
 * A box or, if it has children, a group. Numbers refer to other entries, unless said otherwise.
 * @typedef {object} Entry
 * @property {string} id
 * @property {string} kind
 * @property {string} title
 * @property {string} name
 * @property {number[]} lines Strings, each after a letter for its style; "r" is a result.
 * @property {number[]} paints One for each colouring.
 * @property {Value[]} [values] One for each annotation.
 * @property {number} [module] The module that it is.
 * @property {number[]} [members] FX nodes.
 * @property {Source[]} [sources]
 * @property {number[]} [opens] The nested graphs that it calls.
 * @property {string[]} [notes] All that a graph break has to say.
 * @property {number} [stack] A graph break's call stack.
 * @property {boolean} [joined] Whether it is a run of several ops.
 * @property {boolean} [emphasized]
 * @property {boolean} [fault]
 * @property {boolean} [omitsValue] Whether its box has no line for its value.
 * @property {number} [summed] An entry with its lines, paints and values for all copies at once.
 * @property {boolean} [numbered] Of the root: whether edges have operand numbers for labels.
 * @property {number[]} [children] Of a repeat: those of its first copy.
 * @property {number[][]} [copies] Of a repeat: all of its copies.
 * @property {string[]} [frame] The two lines of its title, and its repeat mark.
 * @property {string} [crumb] What to call it, where that is not the first line of its title.
 * @property {boolean} [holdsLoop] Whether, closed, it hides the turns that "at first" speaks of.
 * @property {boolean} [dashed]
 * @property {boolean} [open] Whether it is open at first.
 * @property {number} [home] Of a hidden node that was revealed: the group that it shows in.
 */

/** @type {{name: string, compilations: string[], annotations: string[]}[]} The drawings in this file. */
export const pages = readBlock("pages");
/** @type {Map<string, any>} */
const parsedBlocks = new Map();

/**
 * Parse a block of JSON when it is first needed.
 * @param {string} id @param {(block: any) => unknown} prepare
 */
function blockOf(id, prepare = (block) => block) {
  if (!parsedBlocks.has(id)) parsedBlocks.set(id, prepare(readBlock(id)));
  return parsedBlocks.get(id);
}

/** Undo `packed` of numbering.py. @param {{keys: string[][], rows: any[][]}} table */
function unpacked({ keys, rows }) {
  return rows.map((row) => {
    /** @type {Record<string, unknown>} */
    const record = {};
    keys[row[0]].forEach((key, at) => (record[key] = row[at + 1]));
    return record;
  });
}

/** @param {number} page @returns {Data} */
export function dataOf(page) {
  return blockOf(`${page}-data`, (block) => ({
    ...block,
    nodes: unpacked(block.nodes),
    modules: unpacked(block.modules),
  }));
}

/** @param {number} page @param {boolean} whole @returns {Entry[]} */
export function entriesOf(page, whole) {
  return blockOf(`${page}-scene-${Number(whole)}`, unpacked);
}

/** @param {number} page @returns {Figure} */
export function figureOf(page) {
  return blockOf(`${page}-figure`);
}

/** @returns {Listing[]} */
export function allListings() {
  return blockOf("all-listings");
}

/** @type {Data} The data of the page that shows. */
export let data;
export let pageShown = 0;

/** @param {number} page */
export function usePage(page) {
  data = dataOf(page);
  pageShown = page;
}
