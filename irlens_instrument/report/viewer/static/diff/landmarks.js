// Finding a row again after the diff is laid out anew.

import { cellsIn } from "./folding.js";

/** @import { Landmarks } from "../widgets/rows.js" */
/** @import { DiffRow, Side } from "./folding.js" */

/**
 * @typedef {{side: Side, line: number}} Line
 * @typedef {Line & {isFold: boolean, near: number}} Landmark
 *   `near` is the next line of the output, for a view without `line`.
 */

/** As in `after.12` or `before.9.12.fold`, with lines from 1. @param {Landmark} landmark */
const spelled = ({ side, line, near, isFold }) =>
  [side, line + 1, ...(isFold || near !== line ? [near + 1] : []), ...(isFold ? ["fold"] : [])].join(".");

/**
 * @param {unknown} text
 * @returns {Landmark}
 */
export function landmarkIn(text) {
  const [side, line, near = line, fold] = String(text).split(".");
  return { side: side === "before" ? side : "after", line: Number(line) - 1, near: Number(near) - 1, isFold: !!fold };
}

/**
 * @param {DiffRow[]} rows
 * @returns {Landmarks}
 */
export function landmarksOf(rows) {
  return {
    isLine: (n) => "cells" in rows[n],
    of: (n) => {
      const own = ("section" in rows[n] && rows[n + 1]) || rows[n];
      const next = rows.find((row, at) => at >= n && firstLine(row, "after") >= 0);
      const side =
        firstLine(own, "before") >= 0 && (firstLine(own, "after") < 0 || cellsIn(own)[0]?.sign) ? "before" : "after";
      const near = next ? firstLine(next, "after") : 0;
      return spelled({ side, line: firstLine(own, side), isFold: "fold" in rows[n], near });
    },
    find: (text) => {
      const landmark = landmarkIn(text);
      const near = { side: /** @type {Side} */ ("after"), line: landmark.near };
      const found = [
        landmark.isFold ? foldWith(rows, landmark) : -1,
        ...[landmark, near].flatMap((line) => [rowWith(rows, line), foldWith(rows, line)]),
      ];
      return found.find((row) => row >= 0) ?? 0;
    },
  };
}

/**
 * The row that shows a line, or -1. One column shows an unchanged line for both sides.
 * @param {DiffRow[]} rows
 * @param {Line} wanted
 */
export const rowWith = (rows, { side, line }) =>
  rows.findIndex((row) =>
    cellsIn(row).some(
      (cell, _, cells) =>
        cell && (cell.side === side ? cell.line : cell.sign || cells.length > 1 ? -1 : cell.mate) === line,
    ),
  );

/** @type {(rows: DiffRow[], wanted: Line) => number} */
const foldWith = (rows, { side, line }) =>
  rows.findIndex((row) => "fold" in row && row.pairs.some((pair) => pair[side] === line));

/** -1 if the row has no line of that side. @type {(row: DiffRow, side: Side) => number} */
function firstLine(row, side) {
  if ("fold" in row) return row.pairs.find((pair) => pair[side] >= 0)?.[side] ?? -1;
  return cellsIn(row).find((cell) => cell?.side === side)?.line ?? -1;
}
