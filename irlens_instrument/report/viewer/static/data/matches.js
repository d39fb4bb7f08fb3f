// The text that the user searches for. Each distinct line is searched once, however many snapshots hold it.

import { lruCache, readChunk, readLineIds, report } from "./report.js";
import { state } from "./state.js";

/** @import { Span } from "../widgets/syntax.js" */

/** The query as a regex, which may be malformed. */
export const querySource = () =>
  state.regex === "on" ? state.query : state.query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** @type {(source: string) => Promise<(text: number) => Promise<number[]>>} The matching lines of any text. */
export const matcher = lruCache(1, async (source) => {
  const pattern = new RegExp(source, "i");
  const ids = new Set();
  for (const [chunk, [first]] of report.chunks.entries()) {
    (await readChunk(chunk)).forEach((line, n) => pattern.test(line) && ids.add(first + n));
  }
  return lruCache(Infinity, async (text) => {
    /** @type {number[]} */
    const lines = [];
    if (ids.size) (await readLineIds(text)).forEach((id, line) => ids.has(id) && lines.push(line));
    return lines;
  });
});

/**
 * None if the query is empty or malformed.
 * @param {string} line
 * @returns {Span[]}
 */
export function matchesOn(line) {
  const pattern = patternOf(querySource());
  const found = pattern ? [...line.matchAll(pattern)] : [];
  return found.filter(([text]) => text).map((match) => [match.index, match.index + match[0].length]);
}

/** @param {string} line */
export const isMatch = (line) => line.search(patternOf(querySource()) ?? /(?!)/) >= 0;

/** @type {(source: string) => RegExp | null} */
const patternOf = lruCache(1, (source) => {
  try {
    return source ? new RegExp(source, "gi") : null;
  } catch {
    return null;
  }
});
