/** @import { Compile, Pass } from "../data/report.js" */

/** @param {number} count */
export const numeral = (count) => String(count).replace(/\B(?=(\d{3})+$)/g, ",");

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun, plural = `${noun}s`) => `${numeral(count)} ${count === 1 ? noun : plural}`;

/** @param {number | null} bytes */
export function byteSize(bytes) {
  if (bytes === null) return "unknown";
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 5);
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${" KMGTP"[power]}iB` : `${bytes} B`;
}

/** A comparison's end has none, and a pass that only its second compile ran has a `b` in front. @param {Pass} pass */
export const passNumber = ({ id }) => (/\d/.test(id) ? id : "");

/** @param {Pass} pass */
export const passLabel = (pass) => `${passNumber(pass)} ${pass.name}`.trimStart();

/** A comparison's points are stored as passes, from one compile's IR to the other's. */
const COMPARED = {
  input: "input",
  "no-op": "same",
  renamed: "renamed",
  changed: "differs",
  failed: "failed",
  unknown: "unknown",
};

/**
 * @param {Compile} compile
 * @param {Pass} pass
 */
export const statusWord = (compile, pass) => (compile.comparison ? COMPARED[pass.status] : pass.status);

/**
 * Empty if either is unknown.
 * @param {number | null} part
 * @param {number | null} whole
 */
export function percentage(part, whole) {
  if (part === null || !whole) return "";
  return part > 0 && part < whole / 200 ? "<1%" : `${Math.round((100 * part) / whole)}%`;
}

/**
 * For the round numbers of an axis: `100 G`.
 * @param {number} amount
 * @param {string} unit
 */
export function metric(amount, unit = "") {
  const power = Math.max(0, Math.min(Math.floor(Math.log10(amount) / 3 + 1e-9), 6));
  return `${Number((amount / 1000 ** power).toPrecision(3))} ${" kMGTPE"[power].trim()}${unit}`.trim();
}
