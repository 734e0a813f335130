// What the colours mean, in a corner of the canvas.

import { byId, html } from "../../display/dom.js";
import { data } from "./data.js";
import { view } from "./store.js";

export function drawLegend() {
  byId("legend").hidden = view.isFigure || !view.legend.length;
  byId("legend-title").textContent = view.coloring.name;
  const rows = view.legend.map(([text, paint]) => {
    const { fill, line } = data.paints[paint][view.theme];
    const swatch = html("i");
    Object.assign(swatch.style, { background: fill, borderColor: line });
    return html("li", { title: text }, [swatch, text]);
  });
  byId("legend-rows").replaceChildren(...rows);
}
