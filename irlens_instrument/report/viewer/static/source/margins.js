// What stands beside each line of the user's files: its figures, and what irlens has to say of it.

import { BYTES, FIGURES, FLOOR, FLOPS, TIME, mainFigure, readCost } from "../data/cost.js";
import { findLine } from "../data/files.js";
import { lruCache, readJson } from "../data/report.js";
import { numeral } from "../widgets/wording.js";

/** @import { Compile } from "../data/report.js" */

/**
 * @typedef {object} Margins Each map is by `file:line`.
 * @property {{heading: string, meaning: string, cells: Map<string, string>}[]} columns
 * @property {Map<string, number>} heat From 0 to 1, for the costliest line.
 * @property {Map<string, Note[]>} notes
 *
 * @typedef {{label: string, text: string, fix?: string | null, isWarning: boolean}} Note
 */

const MEANINGS = new Map([
  [TIME, "The time that the profile measured"],
  [FLOOR, "The least time that the device's peak rates allow"],
  [FLOPS, "The flops"],
  [BYTES, "The bytes read and written in the device's memory"],
]);
const UNCERTAIN = "A ? marks a line in a loop or a branch whose count is unknown, and of which one trip is counted.";

/** @type {(compile: Compile) => Promise<Margins>} */
export const readMargins = lruCache(2, async (compile) => {
  const { rows, kernels, setting } = await readCost(compile);
  /** @type {<Value>(pairs: [string | null, Value][]) => [string, Value][]} */
  const placed = (pairs) =>
    pairs.flatMap(([source, value]) => {
      const found = source && findLine(compile, source);
      return found ? [[found.source, value]] : [];
    });
  const priced = placed(rows.source.map((row) => [row.source, row]));
  const columns = [...MEANINGS].map(([figure, meaning]) => ({
    heading: FIGURES[figure],
    meaning: `${meaning}${setting}. ${priced.some(([, row]) => !row.isCertain) ? UNCERTAIN : ""}`,
    cells: new Map(
      priced.map(([source, row]) => [source, row.figures[figure] + (row.isCertain || !row.numbers[figure] ? "" : "?")]),
    ),
  }));
  const [space] = compile.memory.spaces;
  if (space) {
    const { bySource, schedule } = await readJson(space.data);
    /** @type {[string, string][]} */
    const held = placed(bySource);
    const cells = new Map(held.map(([source, bytes]) => [source, (space.isEstimate ? "~" : "") + bytes]));
    const meaning = `${space.title}: the line's buffers${schedule && space.peak ? " at the peak" : ""}`;
    columns.push({ heading: "memory", meaning: meaning + (space.isEstimate ? ", by an estimate" : ""), cells });
  }
  const counts = new Map();
  for (const [source, count] of placed(kernels.flatMap((kernel) => kernel.instructions))) {
    counts.set(source, (counts.get(source) ?? 0) + count);
  }
  const cells = new Map([...counts].map(([source, count]) => [source, numeral(count)]));
  columns.push({ heading: "instructions", meaning: "How many stand in the text of the PTX or AMDGCN", cells });

  const figure = mainFigure(rows.source);
  const most = priced.reduce((highest, [, row]) => Math.max(highest, row.numbers[figure] ?? 0), 0);
  /** @type {Map<string, Note[]>} */
  const notes = new Map();
  for (const [source, note] of placed(notesOn(compile, kernels)))
    notes.set(source, [...(notes.get(source) ?? []), note]);
  return {
    columns: columns.filter((column) => [...column.cells.values()].some(Boolean)),
    heat: new Map(priced.map(([source, row]) => [source, (row.numbers[figure] ?? 0) / (most || 1)])),
    notes,
  };
});

/**
 * @param {Compile} compile
 * @param {import("../data/cost.js").KernelTable[]} kernels
 * @returns {[source: string | null, note: Note][]}
 */
function notesOn(compile, kernels) {
  const advice = [...compile.findings, ...compile.hints].map(({ source, rule, message, advice: fix, size }) => {
    const text = `${message.replace(/\.$/, "")}.${size ? ` Size: ${size}.` : ""}`;
    return { source, label: rule, text, fix, isWarning: true };
  });
  const rows = kernels.flatMap((kernel) => kernel.lines.filter((row) => row.source));
  const marked = new Set(rows.filter((row) => row.hasMissed).map((row) => row.source));
  const missed = kernels
    .flatMap((kernel) => kernel.missed)
    // A hint has the same cause and fix.
    .filter((miss) => !advice.some(({ source, fix }) => source === miss.source && miss.fix && fix.includes(miss.fix)))
    .map((miss) => ({ ...miss, label: "missed", isWarning: marked.has(miss.source) }));
  const activities = kernels.flatMap(({ lines }) => {
    let place = "";
    return lines.flatMap(({ label, source, text }) => {
      if (!label) place = text;
      return label ? [{ source, label: place || "one thread", text, isWarning: false }] : [];
    });
  });
  return [...advice, ...missed, ...activities].map(({ source, ...note }) => [source, note]);
}
