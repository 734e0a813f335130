// Making elements. Text only ever enters the page as text nodes.

/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} T
 * @param {T} element @param {Attributes} attributes @param {(Node | string)[]} children
 */
function filled(element, attributes, children) {
  for (const name in attributes) element.setAttribute(name, String(attributes[name]));
  for (const child of children) element.append(child);
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {(Node | string)[]} children */
export function html(tag, attributes = {}, children = []) {
  return filled(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {(Node | string)[]} children */
export function svg(tag, attributes = {}, children = []) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} text @param {() => void} action @param {Attributes} attributes */
export function button(text, action, attributes = {}) {
  const element = html("button", attributes, [text]);
  element.addEventListener("click", action);
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {HTMLElement} element @returns {boolean} Its new state. */
export function togglePressed(element) {
  const pressed = element.getAttribute("aria-pressed") !== "true";
  element.setAttribute("aria-pressed", String(pressed));
  return pressed;
}
