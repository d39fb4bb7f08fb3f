// Which lines of two texts correspond, function by function, as Python stored it for each pass.

import { readFunctions, readJson, readLines, report, runningSums } from "../data/report.js";
import { treeFunctions } from "../data/skeleton.js";
import { ADDED, EDITED, REMOVED, SAME, addition, inOrderOfBoth, pairsOfRuns, removal } from "./line-pairs.js";

/** @import { IrFunction, Pass } from "../data/report.js" */
/** @import { FunctionStarts } from "../data/skeleton.js" */
/** @import { LinePair } from "./line-pairs.js" */

export const OUTSIDE = "(module)";

/**
 * @typedef {{name: string, oldName: string, status: string, pairs: LinePair[]}} Section
 *
 * @typedef {object} Alignment
 * @property {string[]} before
 * @property {string[]} after
 * @property {{before: IrFunction[], after: IrFunction[]}} functions
 * @property {Section[]} sections
 * @property {string[]} [changes] Sentences about the structure.
 * @property {Map<string, string[]>} [changesIn] Those about each function.
 */

/**
 * @param {number} first A snapshot.
 * @param {number} second
 */
export async function readSides(first, second) {
  const sides = [report.snapshots[first], report.snapshots[second]];
  const [[before, after], [olds, news]] = await Promise.all([
    Promise.all(sides.map((side) => readLines(side.text))),
    Promise.all(sides.map((side) => readFunctions(side))),
  ]);
  return { before, after, functions: { before: olds, after: news } };
}

/**
 * @param {Pass} pass
 * @param {number} blob Its clean or its text diff.
 * @returns {Promise<Alignment>}
 */
export async function storedAlignment(pass, blob) {
  const [stored, sides] = await Promise.all([readJson(blob), readSides(pass.before, pass.after)]);
  const [olds, news] = [runningSums(stored.old), runningSums(stored.new)];
  const sections = pairsOfRuns(stored.runs).map((pairs, n) => {
    const oldName = sides.functions.before[olds[n]]?.name;
    const name = sides.functions.after[news[n]]?.name ?? oldName ?? OUTSIDE;
    return { name, oldName: oldName ?? name, status: stored.statuses[n], pairs: inOrderOfBoth(pairs) };
  });
  return { ...sides, sections };
}

/**
 * @param {number} blob
 * @returns {Promise<Alignment>}
 */
export async function storedStructure(blob) {
  const stored = await readJson(blob);
  const [before, after] = await Promise.all([readLines(stored.before), readLines(stored.after)]);
  const alignment = treeAlignment(before, after, pairsOfRuns(stored.runs)[0], stored.functions);
  return { ...alignment, changes: stored.changes, changesIn: new Map(stored.changesIn) };
}

/**
 * It has one section for each function of the trees, or a single one if they name none.
 * @param {string[]} before
 * @param {string[]} after
 * @param {LinePair[]} pairs
 * @param {FunctionStarts[]} starts Of each side.
 * @returns {Alignment}
 */
export function treeAlignment(before, after, pairs, starts) {
  const [olds, news] = starts.map((each) => new Map(each));
  /** @type {Section[]} */
  const sections = [];
  for (const pair of pairs) {
    const [oldName, name] = [olds.get(pair.before), news.get(pair.after)];
    if (name || oldName || !sections.length) {
      sections.push({ name: name ?? oldName ?? "", oldName: oldName ?? name ?? "", status: "no-op", pairs: [] });
    }
    const section = sections[sections.length - 1];
    section.pairs.push(pair);
    if (pair.kind !== SAME) section.status = "changed";
  }
  const functions = { before: treeFunctions(starts[0], before.length), after: treeFunctions(starts[1], after.length) };
  return { before, after, functions, sections };
}

/**
 * The part of a diff that lies in one function, which a side may lack.
 * @param {Section[]} sections
 * @param {IrFunction | undefined} old
 * @param {IrFunction | undefined} next
 */
export function sectionsWithin(sections, old, next) {
  /** @type {(range: IrFunction | undefined, line: number) => boolean} */
  const has = (range, line) => range !== undefined && line >= range.start && line < range.stop;
  /** @param {LinePair} pair */
  const within = (pair) => {
    const [left, right] = [has(old, pair.before), has(next, pair.after)];
    if (left) return right || pair.after < 0 ? pair : removal(pair.before);
    return right ? (pair.before < 0 ? pair : addition(pair.after)) : [];
  };
  return sections
    .map((section) => ({ ...section, pairs: section.pairs.flatMap(within) }))
    .filter(({ pairs }) => pairs.length);
}

/** @param {Section[]} sections */
export function lineCounts(sections) {
  let [added, removed] = [0, 0];
  for (const { pairs } of sections) {
    for (const { kind } of pairs) {
      if (kind === ADDED || kind === EDITED) added++;
      if (kind === REMOVED || kind === EDITED) removed++;
    }
  }
  return { added, removed };
}

/** @param {Section} section */
export const hasChanges = (section) => section.pairs.some((pair) => pair.kind !== SAME);
