// Stand-ins for Python's built-ins. This folder ports fxdraw/layout/, file for file: see its
// __init__.py for the steps. Change both; tests/layout/test_viewer_parity.py compares them.

/** @param {number} start @param {number} end */
export function range(start, end) {
  const numbers = [];
  for (let number = start; number < end; number++) numbers.push(number);
  return numbers;
}

/** @template T @param {number} count @param {T} value @returns {T[]} */
export function copiesOf(count, value) {
  return new Array(count).fill(value);
}

/** @template T @param {T[]} list */
export function lastOf(list) {
  return list[list.length - 1];
}

/** @param {Iterable<number>} numbers Math.min(...numbers) overflows the stack on long lists. */
export function least(numbers) {
  let found = Infinity;
  for (const number of numbers) if (number < found) found = number;
  return found;
}

/** @param {Iterable<number>} numbers */
export function greatest(numbers) {
  let found = -Infinity;
  for (const number of numbers) if (number > found) found = number;
  return found;
}

/** @param {number[]} numbers */
export function total(numbers) {
  return numbers.reduce((sum, number) => sum + number, 0);
}

/** List 0, and then the sum after each number. @param {number[]} numbers */
export function runningTotals(numbers) {
  const sums = [0];
  for (const number of numbers) sums.push(lastOf(sums) + number);
  return sums;
}

/** @param {number} value @param {number} low It wins if the two cross. @param {number} high */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/** @template K, V @param {Map<K, V[]>} lists @param {K} key @param {V} value */
export function appendTo(lists, key, value) {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}

/** @template K, V @param {Map<K, V>} map @param {K} key One that it is known to have. */
export function valueAt(map, key) {
  return /** @type {V} */ (map.get(key));
}

/** @param {number[]} sorted @param {number} value */
export function bisectLeft(sorted, value) {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {number[]} sorted @param {number} value */
export function bisectRight(sorted, value) {
  let place = bisectLeft(sorted, value);
  while (place < sorted.length && sorted[place] === value) place++;
  return place;
}
