// The lists at the left: a recording's pages, the outline of modules, the findings and the report.

import { button, byId, html } from "../../display/dom.js";
import { data, pages } from "./data.js";
import { currentFinding, goTo, turnTo } from "./actions.js";
import { outlineRows } from "./outline.js";
import { reportRows } from "./report.js";
import { change, state } from "./store.js";

/** @import { State } from "./state.js" */

/** How many are listed at once. The header's buttons step through them all. */
const MAX_FINDINGS = 500;

/** @type {Record<string, {title: string, isOffered: () => boolean, rows: () => HTMLElement[]}>} */
const SIDES = {
  pages: { title: "Graphs", isOffered: () => pages.length > 1, rows: pageRows },
  outline: { title: "Modules", isOffered: () => true, rows: outlineRows },
  findings: { title: "Findings", isOffered: () => data.findings.length > 0, rows: findingRows },
  report: { title: "Report", isOffered: () => data.report.length > 0, rows: reportRows },
};

/** Name the list that shows, or "none". @param {State} state */
export function sideOf({ side }) {
  if (side === "none" || SIDES[side]?.isOffered()) return side;
  return pages.length > 1 ? "pages" : "none";
}

export function toggleSide() {
  const first = pages.length > 1 ? "pages" : "outline";
  change({ side: sideOf(state) === "none" ? first : "none" });
}

export function drawSidebar() {
  const shown = sideOf(state);
  byId("side").hidden = shown === "none";
  if (shown === "none") return;
  const offered = Object.entries(SIDES).filter(([, { isOffered }]) => isOffered());
  const tabs = offered.map(([side, { title }]) =>
    button(title, () => change({ side }), { "aria-pressed": side === shown, "data-key": side }),
  );
  byId("tabs").replaceChildren(...tabs);
  const list = byId("contents");
  list.replaceChildren(...SIDES[shown].rows());
  const current = list.querySelector('[aria-current="true"]')?.getBoundingClientRect();
  const { top, bottom } = list.getBoundingClientRect();
  if (current && (current.top < top || current.bottom > bottom)) {
    list.scrollTop += current.top - (top + bottom) / 2;
  }
}

function pageRows() {
  return pages.map(({ name }, page) =>
    button(name, () => turnTo(page), {
      "aria-current": page === state.page,
      "data-key": `page ${page}`,
    }),
  );
}

function findingRows() {
  const current = currentFinding();
  const first = Math.floor(Math.max(current, 0) / MAX_FINDINGS) * MAX_FINDINGS;
  const rows = data.findings.slice(first, first + MAX_FINDINGS).map((finding, offset) => {
    const at = first + offset;
    const name = finding.name ?? data.nodes[finding.node ?? -1]?.key ?? "";
    const content = [html("b", {}, [finding.kind]), ` ${name}`, html("small", {}, [finding.text])];
    return button(content, () => goTo(finding), {
      "aria-current": at === current,
      "data-key": `finding ${at}`,
    });
  });
  if (rows.length === data.findings.length) return rows;
  const part = `${first + 1} to ${first + rows.length} of ${data.findings.length}`;
  return [html("p", {}, [part]), ...rows];
}
