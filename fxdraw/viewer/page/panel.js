// The side panel: all that is known of the selection.

import { button, byId, html } from "../../display/dom.js";
import { showOwnLine } from "./code.js";
import { data, dataOf, pages } from "./data.js";
import {
  currentFinding,
  enterGraph,
  goTo,
  select,
  toggle,
  toggleFold,
  hideAgain,
} from "./actions.js";
import { kernelsOf, propertiesOf, usersOf } from "./nodes.js";
import { isOpen, isUnfolded } from "./opening.js";
import { counterpartsOf } from "./stages.js";
import { change, state, view } from "./store.js";
import { whenChanged } from "./view.js";

/** @import { Entry } from "./data.js" */
/** @typedef {{text: string, note?: string, run: () => void}} Link */

const MAX_LINKS = 300;

export function drawPanel() {
  const { entry: index, node } = view;
  const panel = byId("panel");
  panel.hidden = index === undefined && node === undefined;
  if (panel.hidden) return;
  const entry = view.tree.entries[index ?? -1];
  const title = node === undefined ? nameOf(entry) : data.nodes[node].key;
  const close = button("×", () => select(undefined), {
    class: "close",
    "aria-label": "Close the panel",
  });
  panel.replaceChildren(
    html("div", { class: "heading" }, [html("h2", { tabindex: -1 }, [title]), close]),
    html("div", { class: "actions" }, index === undefined ? [] : actionsFor(index)),
    ...unlitNotes().map((note) => html("p", {}, [note])),
    ...(node === undefined ? propertySections(summaryOf(entry)) : aboutNode(node)),
    ...linkSection(
      "also in this box",
      nodeLinks((entry?.members ?? []).filter((other) => other !== node)),
    ),
    ...linkSection("contents", index === undefined ? [] : contentsLinks(index)),
  );
  whenChanged("panel's scroll", [state.page, title], () => (panel.scrollTop = 0));
}

/** Say what else would be lit, if it showed. */
function unlitNotes() {
  const notes = [];
  if (view.litInCopies)
    notes.push(`${view.litInCopies.toLocaleString("en")} more lie in folded copies.`);
  if (view.lit && data.isPartial && !state.whole)
    notes.push('This is only a part of the graph. "All nodes" shows the rest.');
  return notes;
}

/** @param {Entry} entry */
function nameOf({ kind, title, id, module, frame }) {
  if (kind === "break") return title;
  if (module !== undefined && !frame?.[2]) return data.modules[module].path;
  return id.replace(/@\d+$/, "") + (frame?.[2] ? ` ${frame[2]}` : "");
}

/** @param {number} index */
function actionsFor(index) {
  const entry = view.tree.entries[index];
  /** @type {(text: string, key: string, run: () => void) => HTMLElement} */
  const action = (text, key, run) => button(text, run, { "data-key": key });
  const actions = /** @type {const} */ (["ancestors", "descendants"]).map((name) => {
    const isPressed = state[name] && !state.line;
    const text = name[0].toUpperCase() + name.slice(1);
    const run = () => change({ [name]: !isPressed, line: "" });
    return button(text, run, { "data-key": name, "aria-pressed": isPressed });
  });
  if (entry.children)
    actions.push(action(isOpen(state, entry) ? "Close" : "Open", "toggle", () => toggle(index)));
  if (entry.copies)
    actions.push(
      action(isUnfolded(state, entry) ? "Fold" : "Unfold", "fold", () => toggleFold(index)),
    );
  if (entry.home !== undefined) actions.push(action("Tuck away", "tuck", hideAgain));
  for (const graph of entry.opens ?? []) {
    actions.push(
      action(`Open ${view.tree.entries[graph].frame?.[0]}`, "enter", () => enterGraph(graph)),
    );
  }
  return actions;
}

/** @param {Entry} entry @returns {string[][]} */
function summaryOf(entry) {
  if (entry.notes) return entry.notes.map((note) => ["why", "", note]);
  const { selected, entry: index = 0 } = view;
  const summed = selected?.entry === index && selected.standsForAll && selected.content.summed;
  const own = view.tree.entries[summed || index];
  const lines = [...own.lines, ...(own.values ?? []).flatMap(([line]) => line ?? [])];
  return [
    ["summary", "", [entry.title, ...lines.map((line) => data.strings[line].slice(1))].join("\n")],
  ];
}

/** @param {number} node */
function aboutNode(node) {
  const finding = data.findings[currentFinding()];
  const isMarked = propertiesOf(data, node).some(([section]) => section === "found");
  return [
    ...propertySections(finding && !isMarked ? [["found", finding.kind, finding.text]] : []),
    ...linkSection(
      "kernel",
      kernelsOf(data, node).map(([text]) => ({
        text,
        run: () => change({ code: true, kernel: true }),
      })),
    ),
    ...propertySections(propertiesOf(data, node).filter(([section]) => section !== "kernel")),
    ...linkSection("inputs", nodeLinks(data.nodes[node].inputs)),
    ...linkSection("users", nodeLinks(usersOf(data.nodes, node))),
    ...stageSections(node),
  ];
}

/** @param {number[]} nodes @returns {Link[]} */
function nodeLinks(nodes) {
  return nodes.map((node) => ({ text: data.nodes[node].key, run: () => goTo({ node }) }));
}

/** @param {number} index @returns {Link[]} */
function contentsLinks(index) {
  return view.tree.allChildren(index).map((child) => {
    const entry = view.tree.entries[child];
    return { text: nameOf(entry), run: () => goTo({ box: entry.id }) };
  });
}

/** @param {number} node */
function stageSections(node) {
  return counterpartsOf(pages, dataOf, state.page, node).flatMap(({ page, nodes, isSameOp }) => {
    const other = dataOf(page);
    const links = nodes.map((each) => {
      const names = kernelsOf(other, each).map(([name]) => name);
      const note = names.join(", ");
      return { text: other.nodes[each].key, note, run: () => goTo({ node: each }, page) };
    });
    return linkSection(`${isSameOp ? "same op" : "same line"} in ${other.name}`, links);
  });
}

/** @param {string} title @param {Link[]} links */
function linkSection(title, links) {
  if (!links.length) return [];
  const shown = links
    .slice(0, MAX_LINKS)
    .map(({ text, note, run }) =>
      button(note ? [text, " ", html("small", {}, [`in ${note}`])] : text, run, { class: "link" }),
    );
  if (links.length > MAX_LINKS)
    shown.push(html("small", {}, [`… ${links.length - MAX_LINKS} more`]));
  return [html("h3", {}, [title]), html("div", { class: "links", "data-section": title }, shown)];
}

/** @param {string[][]} properties */
function propertySections(properties) {
  return [...new Set(properties.map(([section]) => section))].flatMap((section) => {
    const own = properties.filter((property) => property[0] === section);
    const rows = own.flatMap(([, name, text]) => [
      html("dt", {}, [name]),
      html("dd", {}, [propertyContent(section, name, text)]),
    ]);
    const hasNames = own.some(([, name]) => name);
    return [
      html("h3", {}, [section]),
      html("dl", { "data-properties": section, class: hasNames ? "" : "plain" }, rows),
    ];
  });
}

/** @param {string} section @param {string} name @param {string} text */
function propertyContent(section, name, text) {
  if (section !== "source" || name !== "file") return text;
  return button(text, showOwnLine, {
    class: "link",
    "data-key": "source",
    title: "Show the code",
  });
}
