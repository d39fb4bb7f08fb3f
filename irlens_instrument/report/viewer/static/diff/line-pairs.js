// The lines of a diff, each with its counterpart on the other side.

import { lastAtMost } from "../data/report.js";
import { longestIncreasing } from "./sequences.js";

export const SAME = 0;
export const REMOVED = 1;
export const ADDED = 2;
export const EDITED = 3;

/**
 * @typedef {object} LinePair A side that has no line is -1.
 * @property {number} kind
 * @property {number} before
 * @property {number} after
 * @property {number} [elsewhere] The other side's line, for one that is the same but stands in another place there.
 */

/** @type {(before: number) => LinePair} */
export const removal = (before) => ({ kind: REMOVED, before, after: -1 });
/** @type {(after: number) => LinePair} */
export const addition = (after) => ({ kind: ADDED, before: -1, after });

/**
 * @param {number[][]} runs As `_alignment` in diffs.py writes them.
 * @returns {LinePair[][]}
 */
export function pairsOfRuns(runs) {
  let [i, j] = [0, 0];
  return runs.map((numbers) => {
    const pairs = [];
    for (let at = 0; at < numbers.length; at += 4) {
      const kind = numbers[at];
      i += numbers[at + 1];
      j += numbers[at + 2];
      for (let left = numbers[at + 3]; left > 0; left--) {
        pairs.push({ kind, before: kind === ADDED ? -1 : i++, after: kind === REMOVED ? -1 : j++ });
      }
    }
    return pairs;
  });
}

/**
 * Rows in which each side reads as its text does. Two counterparts that cannot share a row get one each.
 * @param {LinePair[]} pairs In any order.
 */
export function inOrderOfBoth(pairs) {
  if (isOrdered(pairs, "before") && isOrdered(pairs, "after")) return pairs;
  const linked = pairs.filter(({ before, after }) => before >= 0 && after >= 0).sort((a, b) => a.after - b.after);
  /** @type {(candidates: LinePair[]) => LinePair[]} */
  const longestRun = (candidates) => longestIncreasing(candidates, (pair) => pair.before);
  // What stayed comes first, so that a statement that moved is the change, and not the lines that it passed.
  const stayed = longestRun(linked.filter(({ kind }) => kind === SAME));
  /** @type {(pair: LinePair, side: "before" | "after") => number} */
  const gapOf = (pair, side) => lastAtMost(stayed.length + 1, (n) => stayed[n - 1][side], pair[side]);
  const edited = longestRun(
    linked.filter((pair) => pair.kind === EDITED && gapOf(pair, "before") === gapOf(pair, "after")),
  );
  const shared = new Set([...stayed, ...edited]);
  const alone = pairs.filter((pair) => !shared.has(pair)).flatMap(halves);
  const left = alone.filter(({ before }) => before >= 0).sort((a, b) => b.before - a.before);
  const right = alone.filter(({ after }) => after >= 0).sort((a, b) => b.after - a.after);
  /** @type {LinePair[]} */
  const rows = [];
  /** @type {(waiting: LinePair[], side: "before" | "after", line: number) => void} */
  const takeAbove = (waiting, side, line) => {
    while (waiting.length && waiting[waiting.length - 1][side] < line) rows.push(...waiting.splice(-1));
  };
  for (const pair of [...linked.filter((each) => shared.has(each)), null]) {
    takeAbove(left, "before", pair?.before ?? Infinity);
    takeAbove(right, "after", pair?.after ?? Infinity);
    if (pair) rows.push(pair);
  }
  return rows;
}

/**
 * @param {LinePair} pair
 * @returns {LinePair[]}
 */
function halves(pair) {
  const { kind, before, after } = pair;
  if (before < 0 || after < 0) return [pair];
  if (kind === EDITED) return [removal(before), addition(after)];
  return [
    { kind, before, after: -1, elsewhere: after },
    { kind, before: -1, after, elsewhere: before },
  ];
}

/** @type {(pairs: LinePair[], side: "before" | "after") => boolean} */
function isOrdered(pairs, side) {
  let last = 0;
  return pairs.every(({ [side]: line }) => line < 0 || last <= (last = line));
}
