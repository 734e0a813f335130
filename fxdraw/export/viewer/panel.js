// The side panel: all that is known of the selection.

import { button, byId, html } from "../../web/dom.js";
import { data, factsOf, usersOf } from "./model.js";

/** @typedef {{text: string, run: () => void, pressed?: boolean}} Action */

const MAX_LINKS = 300;

/** @param {string} title @param {Action[]} links */
function linkSection(title, links) {
  if (!links.length) return [];
  const shown = links
    .slice(0, MAX_LINKS)
    .map(({ text, run }) => button(text, run, { class: "link" }));
  if (links.length > MAX_LINKS)
    shown.push(html("small", {}, [`… ${links.length - MAX_LINKS} more`]));
  return [html("h3", {}, [title]), html("div", { class: "links", "data-section": title }, shown)];
}

/** @param {string[][]} facts */
function factSections(facts) {
  return [...new Set(facts.map(([section]) => section))].flatMap((section) => [
    html("h3", {}, [section]),
    html(
      "dl",
      { "data-facts": section },
      facts
        .filter((fact) => fact[0] === section)
        .flatMap(([, name, text]) => [html("dt", {}, [name]), html("dd", {}, [text])]),
    ),
  ]);
}

/**
 * @param {import("./model.js").Entry} entry @param {number | undefined} node The chosen FX node.
 * @param {Action[]} actions @param {Action[]} contents @param {(node: number) => void} goTo
 */
export function showPanel(entry, node, actions, contents, goTo) {
  const links = (/** @type {number[]} */ nodes) =>
    nodes.map((other) => ({ text: data.nodes[other].key, run: () => goTo(other) }));
  const buttons = actions.map(({ text, run, pressed }) =>
    button(text, run, pressed === undefined ? {} : { "aria-pressed": String(pressed) }),
  );
  const parts = [
    html("h2", {}, [node === undefined ? entry.id : data.nodes[node].key]),
    html("div", { class: "actions" }, buttons),
  ];
  if (node === undefined) {
    const lines = [entry.title, ...entry.lines.map((index) => data.strings[index].slice(1))];
    parts.push(...factSections([["summary", "", lines.join("\n")]]));
  } else {
    parts.push(...factSections(factsOf(data.nodes[node])));
    parts.push(
      ...linkSection("inputs", links(data.nodes[node].inputs)),
      ...linkSection("users", links(usersOf(node))),
    );
  }
  parts.push(
    ...linkSection(
      "also in this box",
      links((entry.members ?? []).filter((other) => other !== node)),
    ),
  );
  parts.push(...linkSection("contents", contents));
  byId("panel").replaceChildren(...parts);
  byId("panel").hidden = false;
}
