// The words beside an arrowhead, as label_of in views/arrows.py makes them.

/**
 * One edge between two nodes. What is empty or false is left out.
 * @typedef {object} Arrow
 * @property {boolean} [dashed]
 * @property {string} [argument] The operand's name, or else its position.
 * @property {string} [part] The item that it takes of the source's tuple.
 * @property {string} [lastPart] The item that the last copy takes, if that is another.
 * @property {number} [collects] How many copies of the source the user reads, if several.
 * @property {string} [order] Such as "reversed", if it does not read them in their order.
 * @property {boolean} [atFirst] Whether only the first turn of a loop reads it.
 */

const MAX_WORDS = 4;
const MAX_LABEL = 32;

/** @param {Arrow[]} arrows @param {boolean} fromClosed @param {boolean} toClosed */
export function labelOf(arrows, fromClosed, toClosed) {
  const collected = arrows.filter((arrow) => arrow.collects);
  const text = collected.length
    ? wordsForCopies(collected, fromClosed)
    : wordsForOperands(arrows, fromClosed, toClosed);
  return text.length > MAX_LABEL ? `${text.slice(0, MAX_LABEL - 1)}…` : text;
}

/** Write, say, "all 30 of [0]". @param {Arrow[]} collected @param {boolean} fromClosed */
function wordsForCopies(collected, fromClosed) {
  const parts = new Set(collected.map(({ part }) => part).filter((part) => part && !fromClosed));
  const taken = [...parts].join(", ");
  const [{ collects, order }] = collected;
  return ["all", collects, taken && `of ${taken}`, order].filter(Boolean).join(" ");
}

/** @param {Arrow[]} arrows @param {boolean} fromClosed @param {boolean} toClosed */
function wordsForOperands(arrows, fromClosed, toClosed) {
  const operands = arrows.map(({ argument = "" }) => (toClosed ? "" : argument));
  const stems = new Set(operands.map((argument) => argument.split("[")[0]));
  const isOneArgument = new Set(operands).size > 1 && stems.size === 1; // hx[0] and hx[1] are hx
  const texts = isOneArgument
    ? [...stems]
    : arrows.map((arrow, at) => partAsArgument(fromClosed ? "" : partOf(arrow), operands[at]));
  const label = listed(texts, ", ");
  return arrows.every((arrow) => arrow.atFirst) ? `${label} at first`.trim() : label;
}

/**
 * Label an edge where every FX node shows. There an argument is always a position.
 * @param {Arrow[]} arrows @param {boolean} toClosed
 */
export function operandNumbers(arrows, toClosed) {
  const positions = arrows.map(({ argument = "" }) => argument);
  return toClosed ? "" : listed(positions, ",");
}

/** @param {Arrow} arrow */
function partOf({ part = "", lastPart }) {
  return lastPart ? `${part} … ${lastPart}` : part;
}

/** @param {string} part @param {string} argument */
function partAsArgument(part, argument) {
  return part && argument ? `${part} as ${argument}` : part || argument;
}

/** @param {string[]} texts @param {string} separator */
function listed(texts, separator) {
  const unique = [...new Set(texts)].filter(Boolean);
  return unique.slice(0, MAX_WORDS).join(separator) + (unique.length > MAX_WORDS ? "…" : "");
}
