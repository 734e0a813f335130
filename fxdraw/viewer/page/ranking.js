// What a search finds, and in which order.

import { propertiesOf } from "./nodes.js";

/** @import { Data, Entry } from "./data.js" */
/** @import { Target } from "./actions.js" */

/**
 * @typedef {object} Hit
 * @property {Target} target
 * @property {number} [page] Where it is, if not on the page that shows.
 * @property {string} name
 * @property {string} [path] A second name: that of the module which a node is.
 * @property {string} about A line to show under the name.
 * @property {string} text All that it is found by, in lower case and a line for each property.
 */

const SEARCHED_SECTIONS = ["node", "result", "weights", "annotations", "found"];

/** Spell 1x8x64, 1×8×64 and (1, 8, 64) alike. @param {string} text */
function plainShapes(text) {
  return text.replace(/(?<=\w)(×|, ?)(?=[\w(])/g, "x");
}

/** @param {Target} target @param {string} name @param {string[]} about @param {string[]} properties @returns {Hit} */
function hitOf(target, name, about, properties) {
  const text = [name, ...properties].join("\n");
  const searched = `${text}\n${plainShapes(text)}`.toLowerCase();
  return { target, name, about: about.filter(Boolean).join(" · "), text: searched };
}

/**
 * List all possible hits: modules, graph breaks and helpers, ops, and last inputs and weights.
 * @param {Data} data @param {Entry[]} entries
 */
export function searchable(data, entries) {
  const nodes = data.nodes.map((_, node) => nodeHit(data, node));
  /** @type {Map<number, number>} The node of each module that is one op. One hit is both. */
  const layers = new Map();
  for (const { module, members } of entries) {
    if (module !== undefined && members && !layers.has(module)) layers.set(module, members[0]);
  }
  const modules = data.modules.map(({ path, kind, parameters }, module) => {
    const about = [kind, parameters ? `${parameters} parameters` : ""];
    const own = hitOf({ module }, path, about, [kind]);
    const layer = nodes[layers.get(module) ?? -1];
    return layer ? { ...layer, path, text: `${layer.text}\n${own.text}` } : own;
  });
  const taken = new Set(layers.values());
  const ops = nodes.filter((_, node) => !taken.has(node) && data.nodes[node].isOp);
  const rest = nodes.filter((_, node) => !taken.has(node) && !data.nodes[node].isOp);
  return [...modules, ...entries.flatMap(boxHits), ...ops, ...rest];
}

/** @param {Entry} entry @returns {Hit[]} */
function boxHits({ id, kind, title, notes = [], frame, module }) {
  if (kind === "break") return [hitOf({ box: id }, title, notes.slice(0, 2), notes)];
  if (!frame || module !== undefined || frame[2]) return [];
  const [, name, earlier] = id.match(/^(.*?)(?:@(\d+))?$/s) ?? [];
  return [hitOf({ box: id }, name, [frame[0], earlier && `call ${Number(earlier) + 1}`], frame)];
}

/** @param {Data} data @param {number} node */
function nodeHit(data, node) {
  const properties = propertiesOf(data, node).filter(([section]) =>
    SEARCHED_SECTIONS.includes(section),
  );
  const about = properties.filter(([section, label]) =>
    section === "node" ? ["op", "module"].includes(label) : section === "result" && label,
  );
  const texts = about.slice(0, 4).map(([, , text]) => text);
  return hitOf({ node }, data.nodes[node].key, texts, properties.map(searchedText));
}

/** @param {string[]} property */
function searchedText([section, , text]) {
  // Only a weight's paths count, or a search for a shape would find its readers.
  return section === "weights" ? (text.match(/^.*(\ntied to .*)?/)?.[0] ?? "") : text;
}

/**
 * Rank an exact name first, and then whole words, so that "conv2" finds conv2 before any Conv2d.
 * @param {Hit[]} all @param {string} query @param {boolean} isRegex
 * @throws {SyntaxError} The regular expression is not one.
 */
export function ranked(all, query, isRegex) {
  if (isRegex) {
    const pattern = new RegExp(query, "im");
    return all.filter(({ text }) => pattern.test(text));
  }
  const found = rankedByWords(all, query.toLowerCase());
  if (found.length) return found;
  // What was pasted may begin with a package or a variable, as in `F.relu` and `net.layers[0]`.
  const pasted = fromPython(query);
  const bare = pasted.replace(/^((self|torch|nn|functional|f)\.)+|^\w+\.(?=\w+\.)/, "");
  const hits = rankedByWords(all, pasted);
  return hits.length || !bare ? hits : rankedByWords(all, bare);
}

/** Spell `layers[17].fc(x)` as a path, and `torch.Size([1, 8])` as a shape. @param {string} code */
function fromPython(code) {
  return code
    .toLowerCase()
    .replace(/^<class (.*)>$/, "$1")
    .replace(/^(?:torch\.size\()?[[(]([\w\s,]*?),?[\])]\)?$/, "$1")
    .replace(/^["'](.*)["']$/, "$1")
    .replace(/\[["']?([\w-]+)["']?\]/g, ".$1")
    .replace(/(?<=\w)\(.*\)$/, "");
}

/** @param {Hit[]} all @param {string} lowered */
function rankedByWords(all, lowered) {
  const words = plainShapes(lowered)
    .replace(/^\[(.*)\]$/, "$1")
    .split(/\s+/);
  const wholeWords = words.map(
    (word) => new RegExp(`(?<![a-z0-9])${word.replace(/\W/g, "\\$&")}(?![a-z0-9])`),
  );
  /** @type {Hit[][]} */
  const [exact, whole, rest] = [[], [], []];
  for (const hit of all) {
    if (!words.every((word) => hit.text.includes(word))) continue;
    if ([hit.name, hit.path].some((name) => name?.toLowerCase() === lowered)) exact.push(hit);
    else if (wholeWords.every((word) => word.test(hit.text))) whole.push(hit);
    else rest.push(hit);
  }
  return [...exact, ...whole, ...rest];
}
