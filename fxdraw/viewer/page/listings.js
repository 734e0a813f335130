// The functions in the code pane, with a button for each line that made nodes or a break.

import { button, byId, html } from "../../display/dom.js";
import { allListings, data } from "./data.js";
import { lightLine } from "./actions.js";
import { nodesOfLine } from "./nodes.js";

/** @import { Listing } from "./data.js" */

const MAX_NAMES = 3;

/** Draw the functions in the order in which they first ran. */
export function drawListings() {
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

/** @param {string} file */
export function baseName(file) {
  return file.split(/[\\/]/).at(-1) ?? file;
}
