// A snapshot's skeleton, as `_skeleton` in snapshots.py writes it: one list for each column.

import { lruCache, readJson, readLines, runningSums } from "./report.js";

/** @import { IrFunction } from "./report.js" */

/**
 * @typedef {[row: number, name: string][]} FunctionStarts
 *
 * @typedef {object} Skeleton
 * @property {string[]} labels Each row up to its source position, with no indentation.
 * @property {string[]} sources Empty for a row that shows none.
 * @property {number[]} depths
 * @property {string} kinds A letter for each row: `c` for communication, `p` for computation, and `r` for a
 *   call whose children came earlier.
 * @property {number[]} lines In the IR, or -1.
 * @property {FunctionStarts} functions Empty where the tree enters calls, and so is one whole.
 * @property {string[]} totals Which of the next two the language counts.
 * @property {[op: string, executions: number, bytes: number | null][]} communication
 * @property {[op: string, executions: number][]} computation
 */

/** @type {(blob: number) => Promise<Skeleton>} */
export const readSkeleton = lruCache(4, async (blob) => {
  const stored = await readJson(blob);
  const [labels, sources] = await Promise.all([readLines(stored.labels), readLines(stored.sources)]);
  return { ...stored, labels, sources, depths: runningSums(stored.depths), lines: runningSums(stored.lines) };
});

/** The rows as lines of text. @param {Skeleton} skeleton */
export const skeletonText = ({ labels, sources, depths }) =>
  labels.map((label, row) => "  ".repeat(depths[row]) + label + sources[row]);

/**
 * The rows that each function of a tree takes up.
 * @param {FunctionStarts} starts
 * @param {number} length
 * @returns {IrFunction[]}
 */
export const treeFunctions = (starts, length) =>
  starts.map(([start, name], n) => ({ name, start, stop: starts[n + 1]?.[0] ?? length }));
