// The code pane: the functions that ran, and the call stack of the selection.

import { button, byId, html } from "../../display/dom.js";
import { allListings, data } from "./data.js";
import { lightLine } from "./actions.js";
import { nodesOfLine, stackOf } from "./nodes.js";
import { state, view } from "./store.js";
import { remembered } from "./view.js";

/** @import { CodeLine, Listing } from "./data.js" */

const MAX_NAMES = 3;

export function drawCode() {
  byId("code").hidden = !state.code || !data.stacks.length;
  if (byId("code").hidden) return;
  remembered("listings", [state.page], drawListings);
  const stack = selectedStack();
  const ids = stack.map((site) => site.join(":"));
  byId("stack").replaceChildren(...stack.map(stackRow));
  for (const row of byId("listings").querySelectorAll("button")) {
    const id = row.dataset.key ?? "";
    row.classList.toggle("caller", ids.slice(0, -1).includes(id));
    row.setAttribute("aria-current", String(id === ids.at(-1)));
    row.setAttribute("aria-pressed", String(id === state.line));
  }
  const wanted = state.line || ids.at(-1) || "";
  remembered("code's scroll", [state.page, wanted, state.node], () => scrollToLine(wanted));
}

/** Return the selected node's stack, or the callers that a group's nodes share. @returns {CodeLine[]} */
function selectedStack() {
  const { tree, entry, node } = view;
  if (node !== undefined) return stackOf(data, node);
  const ofBreak = data.stacks[tree.entries[entry ?? 0].stack ?? -1];
  if (ofBreak) return ofBreak;
  const boxes = entry === undefined ? [] : tree.leaves([entry]);
  const nodes = boxes.flatMap((box) => tree.entries[box].members?.[0] ?? []);
  const [first = [], ...others] = new Set(
    nodes.map((each) => stackOf(data, each)).filter((s) => s.length),
  );
  const parting = first.findIndex((site, at) =>
    others.some((other) => `${other[at]}` !== `${site}`),
  );
  return parting < 0 ? first : first.slice(0, parting);
}

/** @param {CodeLine} site */
function stackRow(site) {
  const { name, file } = allListings()[site[0]];
  const content = [`${name} `, html("small", {}, [`${baseName(file)}:${site[1]}`])];
  return html("li", {}, [button(content, () => scrollToLine(site.join(":")), { class: "link" })]);
}

/** @param {string} file */
function baseName(file) {
  return file.split(/[\\/]/).at(-1) ?? file;
}

/** Scroll only the pane, since scrollIntoView would move a notebook too. @param {string} id */
function scrollToLine(id) {
  const pane = byId("listings");
  const row = [...pane.querySelectorAll("button")].find(({ dataset }) => dataset.key === id);
  if (!row) return;
  const top = row.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  if (top < 30 || top > pane.clientHeight - 30) pane.scrollTop += top - pane.clientHeight / 2;
}

/** Draw the functions in the order in which they first ran. */
function drawListings() {
  const sites = data.stacks.flat();
  const withNodes = new Set(sites.map((site) => site.join(":")));
  const numbers = [...new Set(sites.map(([listing]) => listing))];
  const sections = numbers.map((number) => listingSection(number, withNodes));
  const advice = whatIsLeftOut(numbers.map((number) => allListings()[number]));
  byId("listings").replaceChildren(...(advice ? [html("p", {}, [advice])] : []), ...sections);
}

/** Say what the file lacks of the code, and how to get it. @param {Listing[]} listings */
function whatIsLeftOut(listings) {
  if (listings.some(({ isWhole }) => isWhole)) return "";
  const hasCode = listings.some((listing) => numberedLines(listing).some(([, code]) => code));
  const held = hasCode ? "only the statements that made nodes or breaks" : "no code";
  const cure = 'draw the model and call show(), or save it with source="functions"';
  return `This file holds ${held}. For whole functions, ${cure}.`;
}

/** @param {number} number @param {Set<string>} withNodes The lines that made some. */
function listingSection(number, withNodes) {
  const listing = allListings()[number];
  const shown = numberedLines(listing).filter(
    ([line, text]) => text || listing.isWhole || withNodes.has(`${number}:${line}`),
  );
  const rows = shown.flatMap(([line, text], at) => {
    const id = `${number}:${line}`;
    const gap = at > 0 && line > shown[at - 1][0] + 1 ? [gapRow()] : [];
    const cells = [
      html("span", {}, [String(line)]),
      html("code", {}, [text || standIn(id, withNodes)]),
    ];
    if (!withNodes.has(id)) return [...gap, html("div", { class: "line" }, cells)];
    return [...gap, button(cells, () => lightLine(id), { class: "line", "data-key": id })];
  });
  const title = html("h4", { title: listing.file }, [
    `${listing.name} `,
    html("small", {}, [baseName(listing.file)]),
  ]);
  return html("section", {}, [title, ...rows]);
}

function gapRow() {
  return html("div", { class: "gap", title: "Lines that this file does not hold" }, ["⋯"]);
}

/**
 * Name the nodes of a line whose code is not at hand.
 * @param {string} id @param {Set<string>} withNodes
 */
function standIn(id, withNodes) {
  const keys = withNodes.has(id) ? nodesOfLine(data, id).map((node) => data.nodes[node].key) : [];
  const more = keys.length > MAX_NAMES ? ` and ${keys.length - MAX_NAMES} more` : "";
  return keys.length ? html("i", {}, [`made ${keys.slice(0, MAX_NAMES).join(", ")}${more}`]) : "";
}

/**
 * List a listing's lines, without the indentation that all share.
 * @param {Listing} listing @returns {[number, string][]}
 */
function numberedLines({ first = 0, text = "", lines, isWhole }) {
  if (lines) return Object.entries(lines).map(([line, code]) => [Number(line), code]);
  const all = text.split("\n");
  const depths = (isWhole ? all.slice(0, 1) : all).map((code) => code.search(/\S/));
  const depth = depths.reduce((least, each) => (each < 0 ? least : Math.min(least, each)), 1000);
  const indentation = new RegExp(`^[ \\t]{0,${depth}}`);
  return all.map((code, at) => [first + at, code.replace(indentation, "")]);
}
