// Making elements. Text only ever enters a page as text nodes.

/** @typedef {Record<string, string | number | boolean>} Attributes */
/** @typedef {(Node | string)[]} Children */

/**
 * @template {Element} T
 * @param {T} element @param {Attributes} attributes @param {Children} children
 */
function filled(element, attributes, children) {
  for (const name in attributes) element.setAttribute(name, String(attributes[name]));
  for (const child of children) element.append(child);
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {Children} children */
export function html(tag, attributes = {}, children = []) {
  return filled(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Children} children */
export function svg(tag, attributes = {}, children = []) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string | Children} content @param {() => void} action @param {Attributes} attributes */
export function button(content, action, attributes = {}) {
  const element = html("button", attributes, typeof content === "string" ? [content] : content);
  element.addEventListener("click", action);
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function readBlock(id) {
  return JSON.parse(document.getElementById(id)?.textContent ?? "null");
}

/** Parse Graphviz's SVG, at one unit for each point. @param {string} text */
export function graphvizPicture(text) {
  const parsed = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  const [, , width, height] = (parsed.getAttribute("viewBox") ?? "").split(" ").map(Number);
  return { element: filled(parsed, { width, height }, []), area: { x: 0, y: 0, width, height } };
}
