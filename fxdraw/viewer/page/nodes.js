// Questions about the FX nodes of a drawing, whatever is open.

/** @import { CodeLine, Data, FxNode } from "./data.js" */

/** @type {WeakMap<FxNode[], number[][]>} */
const knownUsers = new WeakMap();

/** @param {Data} data @param {number} node @returns {string[][]} Section, label and text. */
export function propertiesOf(data, node) {
  return data.nodes[node].about.map((index) => {
    const [section, label, ...text] = data.strings[index].split("\t");
    return [section, label, text.join("\t")];
  });
}

/** @param {FxNode[]} nodes @param {number} node */
export function usersOf(nodes, node) {
  let users = knownUsers.get(nodes);
  if (!users) {
    users = nodes.map(() => []);
    for (const [user, { inputs }] of nodes.entries()) {
      for (const input of inputs) users[input].push(user);
    }
    knownUsers.set(nodes, users);
  }
  return users[node];
}

/** @param {Data} data @param {(node: FxNode, index: number) => unknown} holds */
export function nodesWhere(data, holds) {
  return data.nodes.flatMap((node, index) => (holds(node, index) ? [index] : []));
}

/** @param {Data} data @param {number} node @returns {CodeLine[]} Outermost first. */
export function stackOf(data, node) {
  return data.stacks[data.nodes[node].stack ?? -1] ?? [];
}

/** @param {Data} data @param {string} line As "3:120". */
export function nodesOfLine(data, line) {
  const hasLine = data.stacks.map((stack) => stack.some((site) => site.join(":") === line));
  return nodesWhere(data, ({ stack }) => hasLine[stack ?? -1]);
}

/** @param {string} path @param {string} outer */
export function isWithin(path, outer) {
  return `${path}.`.startsWith(`${outer}.`);
}

/** List a module's nodes, nested too. @param {Data} data @param {number} module */
export function nodesOfModule(data, module) {
  const isInside = data.modules.map(({ path }) => isWithin(path, data.modules[module].path));
  return nodesWhere(data, (node) => isInside[node.module ?? -1]);
}

/** Return the path of the module around a node, or "". @param {Data} data @param {number} node */
export function pathOfNode(data, node) {
  return data.modules[data.nodes[node].module ?? -1]?.path ?? "";
}

/** @param {Data} data @param {number} node @returns {string[][]} The name and code of each. */
export function kernelsOf(data, node) {
  return propertiesOf(data, node).flatMap(([section, ...rest]) =>
    section === "kernel" ? [rest] : [],
  );
}
