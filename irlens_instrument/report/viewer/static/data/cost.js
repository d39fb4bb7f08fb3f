// What `irlens cost` says of a compile, as costs.py stores it.

import { readJson } from "./report.js";

/** @import { Compile } from "./report.js" */

/**
 * @typedef {[pass: string, line: number]} IrPlace
 *
 * @typedef {object} Cost
 * @property {string} setting What follows the compile's name.
 * @property {[label: string, text: string][]} facts
 * @property {string[]} remarks
 * @property {{bandwidth: number | null, peaks: [label: string, rate: number][]}} roof
 * @property {(number | null)[] | null} total In the order of `FIGURES`. Null if it is not even a bound.
 * @property {Record<string, CostRow[]>} rows By op, source and kind, the costliest first.
 * @property {[place: IrPlace | null, weight: number][]} weights How much each op matters. They add up.
 * @property {KernelTable[]} kernels
 * @property {{row: number, sentence: string, configs: Timed[]}[]} contests Of an autotuner that is a pass, by the op.
 *
 * @typedef {{config: string, seconds: number | null, time: string, outcome: string, error: string | null}} Timed
 *
 * @typedef {object} CostRow
 * @property {string[]} figures In the order of `FIGURES`.
 * @property {(number | null)[]} numbers The same.
 * @property {boolean} isCertain Whether it is known how often its ops run.
 * @property {string} kind
 * @property {string | null} source
 * @property {string} count Of executions for an op, and otherwise of ops.
 * @property {string} [what]
 * @property {string} [names]
 * @property {IrPlace | null} [place] Of its first op.
 *
 * @typedef {object} KernelTable
 * @property {string} name
 * @property {string} setting
 * @property {[label: string, text: string][]} facts
 * @property {string[]} remarks
 * @property {KernelRow[]} lines
 * @property {[source: string, count: number][]} instructions
 * @property {{source: string | null, text: string, fix: string | null}[]} missed
 *
 * @typedef {object} KernelRow One with no label is a heading.
 * @property {string} label
 * @property {string | null} source
 * @property {string} text
 * @property {boolean} hasMissed
 * @property {number} instructions
 * @property {number} spills
 */

export const FIGURES = ["time", "floor", "of peak", "bound", "flops", "bytes"];
export const TIME = FIGURES.indexOf("time");
export const FLOOR = FIGURES.indexOf("floor");
export const BOUND = FIGURES.indexOf("bound");
export const FLOPS = FIGURES.indexOf("flops");
export const BYTES = FIGURES.indexOf("bytes");

/** @type {Cost} */
const NO_COST = {
  setting: "",
  facts: [],
  remarks: [],
  roof: { bandwidth: null, peaks: [] },
  total: null,
  rows: { op: [], source: [], kind: [] },
  weights: [],
  kernels: [],
  contests: [],
};

/** @type {(compile: Compile) => Promise<Cost>} */
export const readCost = async (compile) => ({ ...NO_COST, ...(await readJson(compile.cost)) });

/**
 * The figure that says best how much each row matters: its time, or else its floor, its flops or its bytes.
 * @param {CostRow[]} rows
 */
export const mainFigure = (rows) =>
  [TIME, FLOOR, FLOPS].find((figure) => rows.some(({ numbers }) => numbers[figure])) ?? BYTES;

/** The slowest first. `irlens cost` puts first those in which the most time can be won. @param {CostRow[]} rows */
export function slowestFirst(rows) {
  const figure = mainFigure(rows);
  if (figure !== TIME) return rows;
  return [...rows].sort((one, other) => (other.numbers[TIME] ?? 0) - (one.numbers[TIME] ?? 0));
}
