// All that follows from a state: the laid-out scene, the selection, and what is lit.

import { layOut } from "./positions.js";
import { data, dataOf, entriesOf, usePage } from "./data.js";
import { withRevealed } from "./revealing.js";
import { heatLegend, shadesFor } from "./heat.js";
import { ancestorsOf, descendantsOf } from "./lineage.js";
import { nodesOfLine } from "./nodes.js";
import { Scene } from "./scene.js";
import { Tree } from "./tree.js";

/** @import { Coloring } from "./data.js" */
/** @import { Shape } from "./scene.js" */
/** @import { State } from "./state.js" */

/**
 * @typedef {object} View
 * @property {Tree} tree
 * @property {Scene} scene
 * @property {boolean} isFigure
 * @property {string} theme
 * @property {Coloring} coloring
 * @property {[string, number][]} legend Each text with its paint.
 * @property {number | undefined} entry The selected one.
 * @property {number | undefined} node The selected FX node.
 * @property {Shape | undefined} selected
 * @property {Set<Shape> | null} lit If set, all else is dimmed.
 * @property {number} litInCopies How many more boxes would be lit, were their repeats unfolded.
 */

/** @type {Map<string, {key: string, value: any}>} */
const latestResults = new Map();

/**
 * Call `make` unless the last call of this kind had the same inputs. Return its latest result.
 * @template T @param {string} kind @param {unknown[]} inputs @param {() => T} make @returns {T}
 */
export function whenChanged(kind, inputs, make) {
  const key = JSON.stringify(inputs);
  if (latestResults.get(kind)?.key !== key) latestResults.set(kind, { key, value: make() });
  return latestResults.get(kind)?.value;
}

/** @param {number} page @param {string} key */
export function nodeNamed(page, key) {
  if (!key) return undefined;
  const index = () => new Map(dataOf(page).nodes.map((node, at) => [node.key, at]));
  return whenChanged("keys", [page], index).get(key);
}

/** @param {{page: number, whole: boolean, revealed: string[]}} state @returns {Tree} */
export function treeOf({ page, whole, revealed }) {
  const tree = whenChanged(`tree ${whole}`, [page], () => new Tree(entriesOf(page, whole)));
  if (whole || !revealed.length || dataOf(page).captions.length < 2) return tree;
  return whenChanged("revealed", [page, revealed], () => {
    const nodes = revealed.flatMap((key) => nodeNamed(page, key) ?? []);
    return withRevealed(tree, treeOf({ page, whole: true, revealed }), dataOf(page).nodes, nodes);
  });
}

/** @param {State} state @returns {View} */
export function viewOf(state) {
  usePage(state.page);
  const tree = treeOf(state);
  const names = data.colorings.map(({ name }) => name);
  const color = names.indexOf(names.includes(state.color) ? state.color : data.coloring);
  const coloring = data.colorings[color];
  const { page, whole, revealed, opened, closed, unfolded } = state;
  const inputs = [page, whole, revealed, opened, closed, unfolded, coloring.annotation];
  const scene = whenChanged("scene", inputs, () => {
    const made = new Scene(tree, state, coloring.annotation);
    layOut(made, data.sideways);
    return made;
  });
  const legend = whenChanged("paints", [inputs, color], () => givePaints(scene, coloring, color));
  const isFigure = state.look ? state.look === "figure" : data.isFigure;
  const node = isFigure ? undefined : nodeNamed(page, state.node);
  const entry = isFigure ? undefined : (tree.byId.get(state.box) ?? tree.owner.get(node ?? -1));
  const selected = scene.shapeOf[entry ?? -1];
  const theme = state.theme || data.theme;
  const lighting = lightingOf(state, scene, entry, node);
  return { tree, scene, isFigure, theme, coloring, legend, entry, node, selected, ...lighting };
}

/**
 * Paint the boxes, on a scale over those that show, and return the legend.
 * @param {Scene} scene @param {Coloring} coloring @param {number} color The colouring's index.
 * @returns {[string, number][]}
 */
function givePaints(scene, { scale, shades = [], legend }, color) {
  const boxes = scene.shapes.filter((shape) => !shape.children);
  for (const box of boxes) box.paint = box.content.paints[color];
  const values = boxes.flatMap((box) => {
    const [, number, text = 0] = box.content.value ?? [];
    return number === undefined || box.content.fault
      ? []
      : { box, number, text: data.strings[text] };
  });
  const numbers = values.map(({ number }) => number);
  const shadeOf = shadesFor(numbers, scale, shades.length);
  for (const { box, number } of values) box.paint = shades[shadeOf(number)];
  /** @type {[string, number][]} */
  const heat = heatLegend(values, shadeOf).map(([text, shade]) => [text, shades[shade]]);
  return [...heat, ...legend];
}

/** @param {State} state @param {Scene} scene @param {number | undefined} entry @param {number | undefined} node */
function lightingOf(state, scene, entry, node) {
  const { tree } = scene;
  let boxes;
  if (state.line) {
    boxes = nodesOfLine(data, state.line).flatMap((each) => tree.owner.get(each) ?? []);
  } else if (entry !== undefined && (state.ancestors || state.descendants)) {
    const before = state.ancestors ? ancestorsOf(tree, data.nodes, entry, node) : [];
    const after = state.descendants ? descendantsOf(tree, data.nodes, entry, node) : [];
    boxes = [...before, ...after];
  } else {
    return { lit: null, litInCopies: 0 };
  }
  // What shows of a folded repeat is its first copy, which a later one says nothing about.
  const inCopies = new Set(boxes.filter((box) => scene.isInFoldedCopy(box)));
  const shown = boxes.filter((box) => !inCopies.has(box));
  return {
    lit: new Set(shown.flatMap((box) => scene.shapeOf[box] ?? [])),
    litInCopies: inCopies.size,
  };
}
