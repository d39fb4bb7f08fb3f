// Which generated code runs each op and each source line, as code.py stores it.

import { passesById } from "./passes.js";
import { lruCache, readJson, runningSums } from "./report.js";

/** @import { IrPlace } from "./cost.js" */
/** @import { Compile, Pass } from "./report.js" */

/**
 * @typedef {object} Code
 * @property {string | null} lack Why there is none.
 * @property {Record<string, string>} titles Of each kind of code.
 * @property {Map<string, Record<string, [artifact: string, start: number, stop: number]>>} functions By kind.
 * @property {string[]} kernels
 * @property {Started[]} started Empty for a compiler that generates code for whole functions.
 * @property {Map<string, string[]>} kernelsOfLines For such a compiler, if it made several.
 * @property {[name: string, kernels: string[]][]} kernelsOfFunctions For such a compiler, by the functions of its IR.
 * @property {Map<string, Map<number, Stack>>} stacks For each artifact that tells, by its lines.
 *
 * @typedef {{own: string | null, all: string[]}} Stack
 *
 * @typedef {object} Started An op that starts kernels, or calls a library.
 * @property {string} name
 * @property {IrPlace | null} place
 * @property {string | null} source
 * @property {[pass: string, start: number, count: number][]} parts The lines of the final IR that it runs.
 * @property {string[]} sources The lines that it does work for.
 * @property {string[]} kernels
 * @property {string | null} emitter
 * @property {string | null} library
 * @property {string | null} unknownBecause
 */

/** @type {(compile: Compile) => Promise<Code>} */
export const readCode = lruCache(2, async (compile) => {
  const stored = await readJson(compile.code);
  const stacks = stored.stacks.map((/** @type {[string, any]} */ [name, file]) => [name, stacksByLine(file)]);
  const [functions, kernelsOfLines] = [new Map(stored.functions), new Map(stored.kernelsOfLines)];
  return { ...stored, functions, kernelsOfLines, stacks: new Map(stacks) };
});

/** @param {{stacks: string[][], own: (string | null)[], lines: number[], of: number[]}} file */
function stacksByLine({ stacks, own, lines, of }) {
  const distinct = stacks.map((all, n) => ({ all, own: own[n] }));
  return new Map(runningSums(lines).map((line, n) => [line, distinct[of[n]]]));
}

/**
 * Whether a pass has the output of the pass with that id.
 * @param {Compile} compile
 * @param {Pass} pass
 * @param {string} id
 */
export const hasOutputOf = (compile, pass, id) => passesById(compile).get(id)?.after === pass.after;

/**
 * What runs a line of a pass's output. Nothing is known of that before the final IR.
 * @param {Code} code
 * @param {Compile} compile
 * @param {Pass} pass
 * @param {number} line
 */
export const startedAt = (code, compile, pass, line) =>
  code.started.find(({ parts }) =>
    parts.some(([id, start, count]) => start <= line && line < start + count && hasOutputOf(compile, pass, id)),
  );
