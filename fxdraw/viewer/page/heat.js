// Shades for numbers, on the scale that style/palette.py gives the static picture.

/** @import { Coloring } from "./data.js" */

/**
 * Map numbers to shades from 0, on a scale over these numbers unless it is fixed.
 * @param {number[]} numbers @param {Coloring["scale"]} scale @param {number} count
 * @returns {(number: number) => number}
 */
export function shadesFor(numbers, scale, count) {
  const positive = rangeOf(numbers.filter((number) => number > 0));
  if (scale === "log" && positive[0] < positive[1]) {
    const logarithms = positive.map(Math.log);
    return (number) => (number > 0 ? 1 + nearestStep(Math.log(number), logarithms, count - 1) : 0);
  }
  const range = Array.isArray(scale) ? scale : rangeOf(numbers);
  return (number) => nearestStep(number, range, count);
}

/** @param {number[]} numbers */
function rangeOf(numbers) {
  const least = numbers.reduce((a, b) => Math.min(a, b), Infinity);
  return [least, numbers.reduce((a, b) => Math.max(a, b), -Infinity)];
}

/** @param {number} number @param {number[]} range @param {number} count */
function nearestStep(number, [low, high], count) {
  const share = high > low ? (number - low) / (high - low) : 0;
  return Math.max(0, Math.min(count - 1, Math.ceil(share * (count - 1) - 0.5)));
}

/**
 * List each shade in use, with its range of values.
 * @param {{number: number, text: string}[]} values @param {(number: number) => number} shadeOf
 * @returns {[string, number][]}
 */
export function heatLegend(values, shadeOf) {
  /** @type {Map<number, string[]>} */
  const ends = new Map();
  for (const { number, text } of values.toSorted((a, b) => a.number - b.number)) {
    const shade = shadeOf(number);
    ends.set(shade, [ends.get(shade)?.[0] ?? text, text]);
  }
  return [...ends].map(([shade, texts]) => [[...new Set(texts)].join(" … "), shade]);
}
