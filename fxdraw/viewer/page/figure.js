// The figure: a picture that Graphviz made, whose boxes lead into the graph.

import { graphvizPicture } from "../../display/dom.js";
import { data, figureOf, pageShown } from "./data.js";
import { whenChanged } from "./view.js";

/** @import { View } from "./view.js" */

/** @param {View} view */
export function figurePicture({ theme }) {
  return whenChanged("figure", [pageShown, theme], () => {
    const { pictures, targets } = figureOf(pageShown);
    const picture = graphvizPicture(pictures[theme]);
    for (const title of picture.element.querySelectorAll("title")) {
      const [id, box] = [title.textContent ?? "", title.parentElement];
      if (box?.classList.contains("node") && Object.hasOwn(targets, id)) {
        box.setAttribute("data-target", id);
        box.setAttribute("role", "button");
        box.setAttribute("tabindex", "0");
        title.textContent = `Show ${data.nodes[targets[id].node].key} in the graph`;
        if (targets[id].group !== null) title.textContent = "Open it in the graph";
      } else {
        title.remove();
      }
    }
    return picture;
  });
}

/** @param {View} view */
export function figureArea(view) {
  return figurePicture(view).area;
}
