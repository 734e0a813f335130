// The viewer's state, and what each control does to it.

import { layOut } from "./arrange.js";
import { Camera } from "./camera.js";
import { contentsOf } from "./clip.js";
import { button, byId, html, svg } from "../../web/dom.js";
import { chosenPage, data, page, pages, readJson, Tree } from "./model.js";
import { paintOverview } from "./overview.js";
import { paintAll } from "./paint.js";
import { showPanel } from "./panel.js";
import { Scene } from "./scene.js";
import { setUpSearch } from "./search.js";

/** With more shapes than this near the screen, they are drawn without text. */
const MAX_DETAILED = 700;
const canvas = byId("canvas");
const camera = new Camera(canvas, followCamera);
/** @type {Tree[]} The view as it was saved, and maybe the one with every node. */
const trees = [new Tree(readJson("scene-0"))];
const state = {
  whole: 0,
  theme: data.theme,
  coloring: data.colorings.findIndex(({ name }) => name === data.coloring),
  /** The selected entry, or -1. */
  entry: -1,
  /** @type {number | undefined} The selected FX node. */
  node: undefined,
  ancestors: false,
  descendants: false,
};
let scene = arranged();
/** @type {Set<import("./scene.js").Shape> | null} */
let lit = null;
/** Only what is near the screen is in the page. */
let painted = { x: 0, y: 0, width: 0, height: 0, scale: 0 };

function arranged() {
  const tree = trees[state.whole];
  const made = new Scene(tree);
  layOut(made, data.sideways);
  return made;
}

/** @param {boolean} controls */
function look(controls) {
  return {
    theme: state.theme,
    coloring: state.coloring,
    selected: controls ? scene.shapeOf[state.entry] : undefined,
    lit,
    controls,
  };
}

function repaint() {
  const area = camera.area(0.75);
  const { shapes, strokes } = contentsOf(scene, area, look(true));
  const isFar = shapes.length > MAX_DETAILED || strokes.length > 4 * MAX_DETAILED;
  const picture = isFar
    ? paintOverview(shapes, strokes, look(true), 1 / camera.scale)
    : paintAll(shapes, strokes, look(true));
  byId("world").replaceChildren(picture);
  painted = { ...area, scale: camera.scale };
  byId("world").setAttribute(
    "transform",
    `translate(${camera.x} ${camera.y}) scale(${camera.scale})`,
  );
}

function followCamera() {
  const { x, y, width, height } = camera.area();
  const covered =
    x >= painted.x &&
    y >= painted.y &&
    x + width <= painted.x + painted.width &&
    y + height <= painted.y + painted.height;
  if (!covered || Math.abs(Math.log(camera.scale / painted.scale)) > 0.4) repaint();
  byId("world").setAttribute(
    "transform",
    `translate(${camera.x} ${camera.y}) scale(${camera.scale})`,
  );
  if (state.entry < 0) showCrumbs();
}

/** The way to the selection or, without one, to the middle of the screen. */
function showCrumbs() {
  const { x, y, width, height } = camera.area();
  const [cx, cy] = [x + width / 2, y + height / 2];
  const holds = (/** @type {import("./scene.js").Shape} */ s) =>
    s.children && s.x < cx && cx < s.x + s.width && s.y < cy && cy < s.y + s.height;
  const path = [];
  if (state.entry >= 0)
    for (let shape = scene.shapeOf[state.entry] ?? null; shape; shape = shape.parent)
      path.unshift(shape);
  else
    for (
      let shape = /** @type {typeof scene.root | undefined} */ (scene.root);
      shape;
      shape = shape.children?.find(holds)
    )
      path.push(shape);
  const names = path
    .map(({ entry }) => scene.tree.entries[entry])
    .map((entry) => entry.frame?.[0] || entry.name || entry.title);
  if (byId("crumbs").dataset.path === path.map(({ entry }) => entry).join()) return;
  byId("crumbs").dataset.path = path.map(({ entry }) => entry).join();
  byId("crumbs").replaceChildren(
    ...path.map(({ entry }, at) =>
      button(
        names[at],
        () => {
          select(entry || -1);
          camera.show(scene.shapeOf[entry] ?? scene.root);
        },
        { class: "link" },
      ),
    ),
  );
  byId("crumbs").scrollLeft = byId("crumbs").scrollWidth;
}

/** Bring everything but the camera in line with the state. */
function refresh() {
  const { tree } = scene;
  const directions =
    state.entry < 0
      ? []
      : [...(state.ancestors ? [true] : []), ...(state.descendants ? [false] : [])];
  const boxes = directions.flatMap((upstream) => [...tree.lineage(state.entry, upstream)]);
  lit = directions.length ? new Set(boxes.flatMap((box) => scene.shapeOf[box] ?? [])) : null;
  const theme = data.themes[state.theme];
  const colors = {
    background: theme.background,
    text: theme.text,
    faint: theme.faint_text,
    line: theme.line,
    border: theme.frame_line,
    raised: theme.frame_fills[0],
  };
  for (const [name, color] of Object.entries(colors))
    document.body.style.setProperty(`--${name}`, color);
  document.body.style.setProperty("--link", state.theme === "dark" ? "#79B8FF" : "#0B5CC4");
  document.body.style.colorScheme = state.theme;
  byId("legend").replaceChildren(
    ...data.colorings[state.coloring].legend.map(([text, paint]) => {
      const swatch = html("i");
      Object.assign(swatch.style, {
        background: data.paints[paint][state.theme].fill,
        borderColor: data.paints[paint][state.theme].line,
      });
      return html("div", {}, [swatch, text]);
    }),
  );
  byId("caption").textContent = [...data.notes, data.captions[state.whole]].join(" ");
  byId("whole").setAttribute("aria-pressed", String(state.whole === 1));
  byId("panel").hidden = true;
  if (state.entry >= 0) {
    const contents = tree
      .allChildren(state.entry)
      .map((child) => ({
        text: tree.entries[child].id.replace(/@\d+$/, ""),
        run: () => goToEntry(child),
      }));
    showPanel(tree.entries[state.entry], state.node, actionsFor(state.entry), contents, followLink);
  }
  delete byId("crumbs").dataset.path;
  showCrumbs();
  repaint();
}

/** @param {number} index */
function actionsFor(index) {
  const entry = scene.tree.entries[index];
  /** @type {import("./panel.js").Action[]} */
  const actions = /** @type {const} */ (["ancestors", "descendants"]).map((name) => ({
    text: name === "ancestors" ? "Ancestors" : "Descendants",
    pressed: state[name],
    run: () => {
      state[name] = !state[name];
      refresh();
    },
  }));
  if (entry.children)
    actions.push({ text: entry.open ? "Close" : "Open", run: () => act(index, "toggle") });
  if (entry.copies)
    actions.push({ text: entry.unfolded ? "Fold" : "Unfold", run: () => act(index, "fold") });
  for (const graph of entry.opens ?? []) {
    actions.push({
      text: `Open ${scene.tree.entries[graph].frame?.[0]}`,
      run: () => {
        scene.tree.entries[graph].open = true;
        goToEntry(graph);
      },
    });
  }
  return actions;
}

/** @param {number} entry @param {number | undefined} node */
function select(entry, node = scene.tree.entries[entry]?.members?.[0]) {
  Object.assign(state, { entry, node });
  const fragment =
    entry < 0
      ? ""
      : node === undefined
        ? `box=${encode(scene.tree.entries[entry].id)}`
        : `node=${encode(data.nodes[node].key)}`;
  if (location.protocol !== "about:")
    history.replaceState(null, "", `#${page ? `page=${page}&` : ""}${fragment}`); // a notebook's frame has no address
  refresh();
}

/** @param {string} text Lone surrogates cannot be encoded. */
function encode(text) {
  return encodeURIComponent(text.replace(/\p{Cs}/gu, "\ufffd"));
}

/** @param {number} entry @param {number} [node] */
function goToEntry(entry, node) {
  if (scene.shapeOf[entry]?.entry !== entry || scene.tree.entries[entry].children) {
    scene.tree.reveal(entry);
    scene = arranged();
  }
  select(entry, node);
  camera.show(scene.shapeOf[entry] ?? scene.root, scene.tree.entries[entry].children ? 0.3 : 1.4);
  repaint();
}

/** @param {number} node */
function goToNode(node) {
  if (!scene.tree.owner.has(node) && data.captions.length > 1) useTree(1);
  const entry = scene.tree.owner.get(node);
  if (entry !== undefined) return goToEntry(entry, node);
  select(-1); // an unused weight has facts, but no box
  showPanel({ ...scene.tree.entries[0], members: [] }, node, [], [], goToNode);
}

/** @param {number} node So that the browser's Back returns to where the link was. */
function followLink(node) {
  if (location.protocol !== "about:") history.pushState(null, "", location.hash);
  goToNode(node);
}

/** @param {number} whole Switch scenes, and keep open what is open. */
function useTree(whole) {
  const groups = new Map(
    scene.tree.entries
      .filter((entry) => entry.frame)
      .map((entry) => [entry.frame?.join() + entry.id, entry]),
  );
  trees[whole] ??= new Tree(readJson(`scene-${whole}`));
  for (const entry of trees[whole].entries) {
    const same = groups.get(entry.frame?.join() + entry.id);
    if (same && entry.frame)
      Object.assign(entry, { open: same.open, unfolded: same.unfolded && Boolean(entry.copies) });
  }
  Object.assign(state, { whole, entry: -1 });
  scene = arranged();
}

/** @param {number} index @param {string} action @param {number[]} [pointer] It stays over the shape. */
function act(index, action, pointer) {
  const [entry, old] = [scene.tree.entries[index], scene.shapeOf[index]];
  if (entry.joined && entry.members) {
    useTree(1);
    return goToNode(entry.members[0]);
  }
  if (!old || !(entry.children || entry.opens)) return;
  const left = old.x + old.indent; // so that the button stays, whichever corner the title takes
  const [px, py] = pointer ?? [left * camera.scale + camera.x, old.y * camera.scale + camera.y];
  const [dx, dy] = [(px - camera.x) / camera.scale - left, (py - camera.y) / camera.scale - old.y];
  if (action === "fold") Object.assign(entry, { unfolded: !entry.unfolded, open: true });
  else if (entry.children) entry.open = !entry.open;
  const graphs = (entry.opens ?? []).map((graph) => scene.tree.entries[graph]);
  const wereOpen = graphs.every((graph) => graph.open);
  for (const graph of graphs) graph.open = !wereOpen;
  scene = arranged();
  const now = scene.shapeOf[index] ?? old;
  const inside = now.indent + dx;
  const isWithin = 0 <= inside && inside < now.width;
  camera.x = px - (now.x + (isWithin ? inside : now.width / 2)) * camera.scale;
  camera.y = py - (now.y + (dy < now.height ? dy : now.height / 2)) * camera.scale;
  if (state.entry >= 0 && scene.shapeOf[state.entry]?.entry !== state.entry) select(index);
  else refresh();
}

function save() {
  const { width, height } = scene.root;
  const { shapes, strokes } = contentsOf(scene, scene.root, look(false));
  const theme = data.themes[state.theme];
  const closed = shapes.some(
    (shape) => !shape.children && scene.tree.entries[shape.entry].children,
  );
  const notes = [
    ...data.notes,
    data.captions[state.whole],
    closed ? "A box with a double border is closed." : "",
  ].filter(Boolean);
  const legend = data.colorings[state.coloring].legend.map(([text, paint]) => [
    svg("tspan", { fill: data.paints[paint][state.theme].line }, ["■ "]),
    `${text}  `,
  ]);
  const rows = [
    ...notes.flatMap((note) => note.match(/\S.{0,85}(?=\s|$)/g) ?? []).map((line) => [line]),
    ...legend,
  ];
  const size = [Math.max(width, 420), height + 13 * rows.length + 16];
  const picture = svg(
    "svg",
    { width: `${size[0]}pt`, height: `${size[1]}pt`, viewBox: `0 0 ${size.join(" ")}` },
    [
      svg("rect", { width: "100%", height: "100%", fill: theme.background }),
      paintAll(shapes, strokes, look(false)),
      ...rows.map((row, at) =>
        svg(
          "text",
          {
            x: 12,
            y: height + 13 * (at + 1),
            "font-size": 9,
            "font-family": "sans-serif",
            fill: theme.faint_text,
          },
          row,
        ),
      ),
    ],
  );
  const href = URL.createObjectURL(
    new Blob([new XMLSerializer().serializeToString(picture)], { type: "image/svg+xml" }),
  );
  html("a", { href, download: `${data.name.replace(/[^\w.-]+/g, "_") || "graph"}.svg` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {number} by */
function stepChange(by) {
  const { changes } = data;
  const at = state.entry < 0 ? -1 : changes.indexOf(state.node ?? -1);
  const next =
    at < 0 ? (by > 0 ? 0 : changes.length - 1) : (at + by + changes.length) % changes.length;
  if (!changes.length) return;
  goToNode(changes[next]);
  byId("change").textContent = `Change ${next + 1} of ${changes.length}`;
}

/** @param {number} wish */
function turnTo(wish) {
  if (location.protocol === "about:") window.name = `page=${wish}`;
  else history.replaceState(null, "", `#page=${wish}`);
  location.reload();
}

function openFragment() {
  if (chosenPage() !== page) return location.reload();
  const wanted = new URLSearchParams(location.hash.slice(1));
  const node = data.nodes.findIndex(({ key }) => key === wanted.get("node"));
  const entry = scene.tree.entries.findIndex(({ id }) => id && id === wanted.get("box"));
  if (node >= 0) goToNode(node);
  else if (entry > 0) goToEntry(entry);
}

/** @param {MouseEvent} event */
function hit(event) {
  const target = /** @type {Element} */ (event.target);
  const entry = Number(target.closest("[data-entry]")?.getAttribute("data-entry") ?? -1);
  return { entry, action: target.closest("[data-action]")?.getAttribute("data-action") };
}

/** What the first click of a double click was on: the panel that it opens may cover that. */
let clicked = { entry: -1, pointer: [0, 0] };
canvas.addEventListener("click", (event) => {
  const { entry, action } = hit(event);
  if (camera.dragged || event.detail > 1) return;
  clicked = { entry: action ? -1 : entry, pointer: camera.pointer(event) };
  if (action) act(entry, action, clicked.pointer);
  else select(entry);
  const shape = scene.shapeOf[entry];
  if (action || !shape || shape.children) return;
  const covered = (shape.x + shape.width) * camera.scale + camera.x + 12 - canvas.clientWidth;
  if (covered > 0) camera.pan(-covered, 0); // the panel has just taken its place
});
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2) clicked.entry = -1;
    if (event.detail === 2 && clicked.entry > 0) {
      event.stopPropagation();
      act(clicked.entry, "toggle", clicked.pointer);
    }
  },
  { capture: true },
);

/** @type {Record<string, () => void>} By the id of a button. */
const commands = {
  "zoom-in": () => camera.zoom(1.3),
  "zoom-out": () => camera.zoom(1 / 1.3),
  fit: () => camera.show(scene.root),
  save,
  previous: () => stepChange(-1),
  next: () => stepChange(1),
  theme: () => {
    state.theme = state.theme === "dark" ? "light" : "dark";
    refresh();
  },
  whole: () => {
    const node = state.entry >= 0 ? state.node : undefined;
    useTree(1 - state.whole);
    if (node !== undefined && scene.tree.owner.has(node)) return goToNode(node);
    select(-1);
    showBeginning();
  },
};
for (const [id, command] of Object.entries(commands)) byId(id).addEventListener("click", command);
/** @type {Record<string, () => void>} */
const keys = {
  "+": commands["zoom-in"],
  "=": commands["zoom-in"],
  "-": commands["zoom-out"],
  f: commands.fit,
  t: commands.theme,
  ArrowLeft: () => camera.pan(80, 0),
  ArrowRight: () => camera.pan(-80, 0),
  ArrowUp: () => camera.pan(0, 80),
  ArrowDown: () => camera.pan(0, -80),
  PageUp: () => camera.pan(0, canvas.clientHeight * 0.9),
  PageDown: () => camera.pan(0, -canvas.clientHeight * 0.9),
  n: commands.next,
  p: commands.previous,
  Home: showBeginning,
  Escape: () => select(-1),
  "/": () => byId("search").focus(),
  Enter: () => state.entry > 0 && act(state.entry, "toggle"),
};
addEventListener("keydown", (event) => {
  const typing = /** @type {Element} */ (event.target).matches(
    event.key === "Enter" ? "input, select, button" : "input, select",
  );
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, event.key))
    return;
  event.preventDefault();
  keys[event.key]();
});

/** The whole picture if it is readable so, and else its first box. */
function showBeginning() {
  const { root } = scene;
  camera.show(root);
  if (camera.scale >= 0.75) return;
  const [across, along, size] = /** @type {["x" | "y", "x" | "y", "width" | "height"]} */ (
    data.sideways ? ["y", "x", "height"] : ["x", "y", "width"]
  );
  const room = data.sideways ? canvas.clientHeight : canvas.clientWidth;
  camera.scale = Math.max(0.75, Math.min(1.2, (room - 32) / root[size]));
  const first = root.children?.reduce((a, b) => (b[along] < a[along] ? b : a)) ?? root;
  const middle = root[size] * camera.scale <= room ? root : first;
  camera[across] = room / 2 - (middle[across] + middle[size] / 2) * camera.scale;
  camera[along] = 8;
}

const coloring = /** @type {HTMLSelectElement} */ (byId("coloring"));
coloring.append(...data.colorings.map(({ name }) => html("option", {}, [name])));
coloring.selectedIndex = state.coloring;
coloring.addEventListener("change", () => {
  state.coloring = coloring.selectedIndex;
  refresh();
});
byId("whole").hidden = data.captions.length < 2;
byId("changes").hidden = !data.changes.length;
byId("change").textContent = `${data.changes.length} changed`;
byId("contents").hidden = pages.length < 2;
byId("contents").append(
  ...pages.map((name, at) =>
    button(name, () => turnTo(at), { "aria-pressed": String(at === page) }),
  ),
);
setUpSearch(goToNode);
addEventListener("hashchange", openFragment);
showBeginning();
refresh();
openFragment();
