// The search box and its list of hits.

import { byId, html } from "../../display/dom.js";
import { atSelection } from "./camera_targets.js";
import { dataOf, entriesOf, pages } from "./data.js";
import { atPage, atTarget } from "./actions.js";
import { ranked, searchable } from "./ranking.js";
import { change, jump, state, view } from "./store.js";
import { whenChanged } from "./view.js";

/** @import { Hit } from "./ranking.js" */
/** @import { State } from "./state.js" */

const MAX_LISTED = 100;
const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
const hitList = byId("hits");
/** @type {Hit[]} */
let hits = [];
/** The hit that shows, or -1. */
let currentHit = -1;
/** @type {State | null} Where stepping through these hits began. Each step starts from there. */
let stateBeforeHits = null;
/** What `hits` are for. */
let searched = "";
let searchedPage = 0;

export function focusSearch() {
  searchBox.focus();
  searchBox.select();
}

function findHits() {
  const query = searchBox.value.trim();
  const isRegex = byId("regex").getAttribute("aria-pressed") === "true";
  const wanted = JSON.stringify([query, isRegex, state.page, state.whole]);
  hitList.hidden = !query;
  if (wanted === searched) return;
  [searched, hits, currentHit, stateBeforeHits] = [wanted, [], -1, null];
  searchedPage = state.page;
  let summary;
  try {
    const all = () => [...searchable(dataOf(state.page), view.tree.entries), ...hitsElsewhere()];
    if (query) hits = ranked(whenChanged("search", [state.page, state.whole], all), query, isRegex);
    summary = `${hits.length.toLocaleString("en")} found`;
    const here = hits.filter(({ page }) => page === undefined).length;
    if (here < hits.length) summary += `, ${here.toLocaleString("en")} in this graph`;
    if (hits.length > MAX_LISTED) summary += `, ${MAX_LISTED} listed`;
  } catch (error) {
    summary = `Invalid regular expression: ${/** @type {Error} */ (error).message.split(": ").at(-1)}`;
  }
  hitList.replaceChildren(html("p", {}, [summary]), ...hits.slice(0, MAX_LISTED).map(hitRow));
}

/** List the possible hits of the other pages. The first repeats Dynamo's graphs, amid the cards. */
function hitsElsewhere() {
  return pages.flatMap(({ name }, page) => {
    const isInOverview = state.page === 0 && pages[0].compilations.includes(name);
    if (page === state.page || isInOverview) return [];
    const all = searchable(dataOf(page), entriesOf(page, false));
    const cards = new Set(dataOf(page).findings.map(({ box }) => box));
    const own = page === 0 ? all.filter(({ target }) => target.box && cards.has(target.box)) : all;
    return own.map((hit) => ({ ...hit, page, about: `in ${name} · ${hit.about}` }));
  });
}

/** @param {Hit} hit @param {number} at */
function hitRow({ name, about }, at) {
  const row = html("div", { role: "option" }, [name, html("small", {}, [about])]);
  row.addEventListener("click", () => {
    showHit(at);
    byId("canvas").focus();
  });
  return row;
}

/** @param {number} at */
function showHit(at) {
  currentHit = (at + hits.length) % hits.length;
  hitList.querySelectorAll("[role=option]").forEach((row, place) => {
    row.setAttribute("aria-selected", String(place === currentHit));
    if (place === currentHit) row.scrollIntoView({ block: "nearest" });
  });
  // Hits that were passed on the way leave nothing open, and one Back undoes them all.
  const go = stateBeforeHits ? change : jump;
  stateBeforeHits ??= state;
  const { page = searchedPage, target } = hits[currentHit];
  go(atTarget(atPage(stateBeforeHits, page), target), atSelection);
}

/** @param {KeyboardEvent} event */
function pressInSearch(event) {
  if (event.key === "Escape") {
    event.preventDefault(); // or the browser would empty the box
    byId("canvas").focus();
  }
  if (!hits.length || !["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
  event.preventDefault();
  // Enter takes the hit that the arrows chose. Once the list is closed, it goes on to the next.
  const isChosen = event.key === "Enter" && !hitList.hidden && currentHit >= 0;
  const goesBack = event.key === "ArrowUp" || event.shiftKey;
  hitList.hidden = event.key === "Enter";
  if (isChosen) showHit(currentHit);
  else showHit(goesBack ? Math.max(currentHit, 0) - 1 : currentHit + 1);
}

export function listenForSearch() {
  searchBox.addEventListener("input", findHits);
  searchBox.addEventListener("focus", findHits);
  searchBox.addEventListener("keydown", pressInSearch);
  searchBox.addEventListener("blur", () => {
    hitList.hidden = true;
    stateBeforeHits = null;
  });
  // A press in the list must not take the focus, since that would close the list under the pointer.
  hitList.addEventListener("mousedown", (event) => event.preventDefault());
  byId("regex").addEventListener("click", () => {
    const isPressed = byId("regex").getAttribute("aria-pressed") === "true";
    byId("regex").setAttribute("aria-pressed", String(!isPressed));
    searchBox.focus();
    findHits();
  });
}
