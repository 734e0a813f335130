// What a diff, a profile or a recording prints, under a bar of its memory.

import { html } from "../../display/dom.js";
import { data } from "./data.js";

const BUDGET_COLORS = ["#1F77E0", "#E0523C", "#8250DF", "#009E73", "#E6B000"];
/** A row of a table has columns with gaps between them. */
const TABLE_ROW = /\S {2,}\S/;

export function reportRows() {
  const lines = data.report.map((line) =>
    html("div", { class: TABLE_ROW.test(line) ? "row" : "sentence" }, [line]),
  );
  return [...budgetRows(), html("div", { id: "report", tabindex: 0 }, lines)];
}

function budgetRows() {
  if (!data.budget.length) return [];
  const [bar, legend] = [html("div", { class: "bar" }), html("ul")];
  data.budget.forEach(([name, bytes, text], at) => {
    const [part, swatch] = [html("i", { title: `${name} ${text}` }), html("i")];
    part.style.flexGrow = String(bytes);
    part.style.background = swatch.style.background = BUDGET_COLORS[at];
    bar.append(part);
    legend.append(html("li", {}, [swatch, `${name} ${text}`]));
  });
  return [html("div", { id: "budget" }, [html("b", {}, ["Memory at its peak"]), bar, legend])];
}
