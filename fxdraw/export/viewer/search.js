// Finding FX nodes by name, op, module path, shape or dtype.

import { byId, html, togglePressed } from "../../web/dom.js";
import { data, factsOf } from "./model.js";

const MAX_LISTED = 100;
/** @type {{node: number, text: string}[] | undefined} */
let searchable;

/** @param {string} text So that 1x8x64, 1×8×64 and (1, 8, 64) are one. */
function plainShapes(text) {
  return text.replace(/(?<=\w)(×|, ?)(?=[\w(])/g, "x");
}

/** @param {string} query @param {boolean} isRegex @returns {number[]} Whole words and ops first. It may throw. */
function findNodes(query, isRegex) {
  searchable ??= data.nodes
    .map((node, index) => {
      const facts = factsOf(node).filter(([section]) =>
        ["node", "result", "annotations"].includes(section),
      );
      const text = [node.key, ...facts.map((fact) => fact[2])].join("\n");
      return { node: index, text: `${text}\n${plainShapes(text)}`.toLowerCase() };
    })
    .sort((a, b) => Number(b.text.includes("\ncall_")) - Number(a.text.includes("\ncall_")));
  const pattern = isRegex ? new RegExp(query, "im") : null;
  const words = plainShapes(query)
    .toLowerCase()
    .replace(/^\[(.*)\]$/, "$1")
    .split(/\s+/);
  const hits = searchable.filter(({ text }) =>
    pattern ? pattern.test(text) : words.every((word) => text.includes(word)),
  );
  // So that "conv2" leads to conv2 before it leads to any Conv2d.
  const whole = words.map(
    (word) => new RegExp(`(?<![a-z0-9])${word.replace(/\W/g, "\\$&")}(?![a-z0-9])`),
  );
  const [best, rest] = [true, false].map((wanted) =>
    hits.filter(({ text }) => whole.every((word) => word.test(text)) === wanted),
  );
  return [...best, ...rest].map(({ node }) => node);
}

/** @param {(node: number) => void} goTo */
export function setUpSearch(goTo) {
  const [input, list] = [/** @type {HTMLInputElement} */ (byId("search")), byId("hits")];
  let [isRegex, current] = [false, -1];
  /** @type {number[]} */
  let hits = [];

  /** @param {number} at */
  function choose(at) {
    current = (at + hits.length) % hits.length;
    list.querySelectorAll("[role=option]").forEach((option, place) => {
      option.setAttribute("aria-selected", String(place === current));
      if (place === current) option.scrollIntoView({ block: "nearest" });
    });
    goTo(hits[current]);
  }

  function update() {
    let summary;
    current = -1;
    try {
      hits = input.value.trim() ? findNodes(input.value.trim(), isRegex) : [];
      summary = `${hits.length.toLocaleString("en")} found${hits.length > MAX_LISTED ? `, ${MAX_LISTED} listed` : ""}`;
    } catch (error) {
      [hits, summary] = [[], String(error)];
    }
    list.replaceChildren(
      html("p", {}, [summary]),
      ...hits.slice(0, MAX_LISTED).map((node, at) => {
        const about = factsOf(data.nodes[node]).filter(
          ([section, name]) => ["op", "module"].includes(name) || (section === "result" && name),
        );
        const option = html("div", { role: "option" }, [
          data.nodes[node].key,
          html("small", {}, [
            about
              .slice(0, 4)
              .map((fact) => fact[2])
              .join(" · "),
          ]),
        ]);
        option.addEventListener("click", () => {
          choose(at);
          list.hidden = true;
        });
        return option;
      }),
    );
    list.hidden = !input.value.trim();
  }

  input.addEventListener("input", update);
  input.addEventListener("focus", () => (list.hidden = !input.value.trim()));
  input.addEventListener("keydown", ({ key, shiftKey }) => {
    if (hits.length && ["Enter", "ArrowDown", "ArrowUp"].includes(key)) {
      choose(key === "ArrowUp" || shiftKey ? Math.max(current, 0) - 1 : current + 1);
      list.hidden = key === "Enter";
    }
    if (key === "Escape") byId("canvas").focus();
  });
  byId("canvas").addEventListener("focus", () => (list.hidden = true));
  byId("regex").addEventListener("click", () => {
    isRegex = togglePressed(byId("regex"));
    update();
    input.focus();
  });
}
