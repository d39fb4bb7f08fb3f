// From an alignment to the rows on the screen: headings, folds, and lines in one column or two.

import { counted } from "../widgets/wording.js";
import { hasChanges } from "./alignment.js";
import { EDITED, SAME } from "./line-pairs.js";

/** @import { Section } from "./alignment.js" */
/** @import { LinePair } from "./line-pairs.js" */

const CONTEXT = 3;
const SHORTEST_FOLD = 3;

/**
 * @typedef {"before" | "after"} Side
 * @typedef {{side: Side, line: number, sign: "" | "-" | "+", mate: number, hasMoved?: boolean}} Cell
 *   `mate` is the line on the other side that this one was, or became; or -1. A line that has moved and has no sign
 *   is one whose order is free.
 * @typedef {{cells: (Cell | null)[]}} LineRow
 * @typedef {{section: Section}} HeadingRow
 * @typedef {{fold: string, label: string, isOpen: boolean, pairs: LinePair[]}} FoldRow
 * @typedef {LineRow | HeadingRow | FoldRow} DiffRow
 *
 * @typedef {object} Folding
 * @property {boolean} split
 * @property {((key: string, pairs: LinePair[]) => boolean) | null} isOpen Null to fold nothing.
 */

/**
 * @param {Section[]} sections
 * @param {Folding} folding
 */
export function diffRows(sections, { split, isOpen }) {
  /** @type {DiffRow[]} */
  const rows = [];
  let folds = 0;
  /**
   * Adds a fold's own row, and tells whether it hides its lines.
   * @type {(pairs: LinePair[], place?: string) => boolean}
   */
  const folded = (pairs, place) => {
    if (!isOpen) return false;
    const fold = String(++folds);
    const lines = pairs.reduce((count, { after }) => count + Number(after >= 0), 0) || pairs.length;
    const label = counted(lines, "unchanged line") + (place ? ` in ${place}` : "");
    const row = { fold, label, isOpen: isOpen(fold, pairs), pairs };
    rows.push(row);
    return !row.isOpen;
  };
  /** @param {LinePair[]} pairs */
  const addSame = (pairs) => {
    for (const pair of pairs) {
      if (split || pair.after >= 0) rows.push({ cells: split ? cellsOf(pair) : cellsOf(pair).slice(1) });
    }
  };
  const shown = sections.filter((section) => section.pairs.length);
  for (const [changed, group] of grouped(shown, hasChanges)) {
    const lines = changed ? [] : group.flatMap((section) => section.pairs);
    const place = group.length > 1 ? counted(group.length, "function") : group[0].name;
    if (!changed && folded(lines, place)) continue;
    for (const section of group) {
      if (section.name) rows.push({ section });
      const runs = grouped(section.pairs, (pair) => pair.kind === SAME);
      runs.forEach(([same, pairs], n) => {
        if (!same) return (split ? splitRows(pairs) : stackedRows(pairs)).forEach((row) => rows.push(row));
        const [head, tail] = [n > 0 ? CONTEXT : 0, n < runs.length - 1 ? CONTEXT : 0];
        const middle = pairs.slice(head, Math.max(head, pairs.length - tail));
        if (!changed || middle.length < SHORTEST_FOLD) return addSame(pairs);
        addSame(pairs.slice(0, head));
        if (!folded(middle)) addSame(middle);
        addSame(pairs.slice(pairs.length - tail));
      });
    }
  }
  return rows;
}

/**
 * One text, with no diff.
 * @param {number} start
 * @param {number} stop
 * @param {Side} side
 * @returns {DiffRow[]}
 */
export function wholeRows(start, stop, side) {
  return Array.from({ length: stop - start }, (_, n) => ({ cells: [{ side, line: start + n, sign: "", mate: -1 }] }));
}

/** @param {DiffRow} row */
export const cellsIn = (row) => ("cells" in row ? row.cells : []);

/** @param {DiffRow | undefined} row */
export const isChange = (row) => row !== undefined && "cells" in row && row.cells.some((cell) => cell?.sign);

/**
 * @param {LinePair} pair
 * @returns {(Cell | null)[]}
 */
function cellsOf({ kind, before, after, elsewhere }) {
  const hasMoved = elsewhere !== undefined;
  return [
    before < 0
      ? null
      : { side: "before", line: before, sign: kind === SAME ? "" : "-", mate: elsewhere ?? after, hasMoved },
    after < 0
      ? null
      : { side: "after", line: after, sign: kind === SAME ? "" : "+", mate: elsewhere ?? before, hasMoved },
  ];
}

/** Lines with no counterpart share rows too, to save space. @param {LinePair[]} pairs */
function splitRows(pairs) {
  return grouped(pairs, (pair) => pair.kind === EDITED).flatMap(([edited, run]) => {
    if (edited) return run.map((pair) => ({ cells: cellsOf(pair) }));
    const [left, right] = sidesOf(run);
    const length = Math.max(left.length, right.length);
    return Array.from({ length }, (_, n) => ({ cells: [left[n] ?? null, right[n] ?? null] }));
  });
}

/** @param {LinePair[]} pairs */
const stackedRows = (pairs) => sidesOf(pairs).flatMap((cells) => cells.map((cell) => ({ cells: [cell] })));

/** @param {LinePair[]} pairs */
const sidesOf = (pairs) => [0, 1].map((side) => pairs.flatMap((pair) => cellsOf(pair)[side] ?? []));

/**
 * Runs of neighbours that give the same answer.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => boolean} question
 */
function grouped(items, question) {
  /** @type {[boolean, Item[]][]} */
  const groups = [];
  for (const item of items) {
    const answer = question(item);
    if (groups.at(-1)?.[0] !== answer) groups.push([answer, []]);
    groups[groups.length - 1][1].push(item);
  }
  return groups;
}
