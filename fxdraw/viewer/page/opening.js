// Which groups are open and which repeats unfolded. Each function returns a new answer.

/** @import { Entry } from "./data.js" */
/** @import { Tree } from "./tree.js" */

/**
 * The ids of the entries that differ from the saved picture.
 * @typedef {{opened: string[], closed: string[], unfolded: string[]}} Opening
 */

/** @param {Opening} opening @param {Entry} entry */
export function isOpen({ opened, closed }, entry) {
  return entry.open ? !closed.includes(entry.id) : opened.includes(entry.id);
}

/** @param {Opening} opening @param {Entry} entry */
export function isUnfolded({ unfolded }, entry) {
  return Boolean(entry.copies) && unfolded.includes(entry.id);
}

/** @param {string[]} ids @param {string} id @param {boolean} isListed */
export function withListed(ids, id, isListed) {
  if (ids.includes(id) === isListed) return ids;
  return isListed ? [...ids, id] : ids.filter((other) => other !== id);
}

/** @param {Opening} opening @param {Entry} entry @param {boolean} open @returns {Opening} */
export function withOpen({ opened, closed, unfolded }, entry, open) {
  return {
    opened: withListed(opened, entry.id, open && !entry.open),
    closed: withListed(closed, entry.id, !open && Boolean(entry.open)),
    unfolded,
  };
}

/** @param {Opening} opening @param {Entry} entry @param {boolean} unfold @returns {Opening} */
export function withUnfolded(opening, entry, unfold) {
  const unfolded = withListed(opening.unfolded, entry.id, unfold);
  return { ...withOpen(opening, entry, true), unfolded };
}

/**
 * Open the groups around an entry, and unfold them where it is in a later copy.
 * @param {Opening} opening @param {Tree} tree @param {number} index @returns {Opening}
 */
export function showing({ opened, closed, unfolded }, tree, index) {
  let opening = { opened, closed, unfolded };
  const path = [...tree.ancestors(index), index];
  for (let depth = 1; depth < path.length - 1; depth++) {
    const [group, next] = [tree.entries[path[depth]], path[depth + 1]];
    const isInFirstCopy = group.copies?.[0].includes(next);
    const needsOwnFrame = next === index && tree.isFirstCopy(index);
    const mustUnfold = group.copies && (!isInFirstCopy || needsOwnFrame);
    opening = mustUnfold ? withUnfolded(opening, group, true) : withOpen(opening, group, true);
  }
  return opening;
}

/**
 * Open the same modules in the other tree.
 * @param {Opening} opening @param {Tree} from @param {Tree} to @returns {Opening}
 */
export function carriedOver(opening, from, to) {
  const likeness = (/** @type {Entry} */ { module, frame }) => `${module} ${frame?.join()}`;
  const groups = new Map(from.entries.filter((e) => e.frame).map((e) => [likeness(e), e]));
  /** @type {Opening} */
  let carried = { opened: [], closed: [], unfolded: [] };
  for (const entry of to.entries) {
    const same = entry.frame && groups.get(likeness(entry));
    if (!same) continue;
    if (entry.copies && isUnfolded(opening, same)) carried = withUnfolded(carried, entry, true);
    carried = withOpen(carried, entry, isOpen(opening, same));
  }
  return carried;
}
