// The tree of modules, with their parameters and their values under the present colouring.

import { button, html } from "../../display/dom.js";
import { data } from "./data.js";
import { goTo, pathOfEntry } from "./actions.js";
import { isWithin } from "./nodes.js";
import { change, state, view } from "./store.js";
import { whenChanged } from "./view.js";

/**
 * List the rows. Until the user closes them, the selected module and those around it are open, as
 * is the model's only child.
 */
export function outlineRows() {
  if (!data.modules.length) return [html("p", {}, ["This graph names no modules."])];
  const children = whenChanged("outline", [state.page], childrenByPath);
  const selected = state.row || pathOfEntry(state, view.entry, view.node);
  const { name, annotation } = view.coloring;
  const titles = ["", "parameters", ...(annotation === undefined ? [] : [name])];
  const rows = [
    html(
      "div",
      { class: "module" },
      titles.map((text) => html("small", {}, [text])),
    ),
  ];
  /** @param {string} parent @param {number} depth */
  function addRows(parent, depth) {
    const modules = children.get(parent) ?? [];
    for (const module of modules) {
      const { path } = data.modules[module];
      const inner = children.has(path);
      const isAlone = modules.filter((each) => children.has(data.modules[each].path)).length === 1;
      const opensItself = isWithin(selected, path) || (isAlone && depth === 0);
      const isOpen = inner && opensItself && !state.closedRows.includes(path);
      rows.push(moduleRow(module, depth, inner ? (isOpen ? "▾" : "▸") : "", path === selected));
      if (isOpen) addRows(path, depth + 1);
    }
  }
  addRows("", 0);
  return rows;
}

function childrenByPath() {
  /** @type {Map<string, number[]>} */
  const children = new Map();
  data.modules.forEach(({ path }, module) => {
    const parent = parentOf(path);
    if (!children.has(parent)) children.set(parent, []);
    children.get(parent)?.push(module);
  });
  return children;
}

/** @param {number} module @param {number} depth @param {string} mark @param {boolean} isSelected */
function moduleRow(module, depth, mark, isSelected) {
  const { path, kind, parameters = "", values } = data.modules[module];
  const name = html("span", {}, [
    html("i", {}, [mark]),
    `${path.split(".").at(-1)} `,
    html("small", {}, [kind]),
  ]);
  name.style.paddingLeft = `${10 * depth}px`;
  const { annotation } = view.coloring;
  const texts = annotation === undefined ? [parameters] : [parameters, values?.[annotation] ?? ""];
  const cells = [name, ...texts.map((text) => html("span", { title: text }, [text]))];
  const attributes = {
    class: "module",
    title: `${path} ${kind}`,
    "aria-current": isSelected,
    "data-key": path,
  };
  const close = () => change({ closedRows: [...state.closedRows, path] });
  return button(cells, mark === "▾" ? close : () => goTo({ module }), attributes);
}

/** @param {string} path */
function parentOf(path) {
  return path.slice(0, Math.max(path.lastIndexOf("."), 0));
}
