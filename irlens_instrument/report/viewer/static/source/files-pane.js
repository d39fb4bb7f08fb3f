// The user's files, one after another, with the margins beside their lines.

import { readLines } from "../data/report.js";
import { onChange, state, update } from "../data/state.js";
import { prose } from "../widgets/advice.js";
import { byId, element, fieldById, fill } from "../widgets/dom.js";
import { baseName } from "../widgets/host.js";
import { Rows, longestLength } from "../widgets/rows.js";
import { PROGRAM, coloured } from "../widgets/syntax.js";

/** @import { SourceFile, SourceLine } from "../data/files.js" */
/** @import { Compile } from "../data/report.js" */
/** @import { Margins } from "./margins.js" */

/** @typedef {{file: SourceFile, line: number, source: string, text: string, isNamed: boolean}} Row Line 0 is a heading. */

/** @type {Record<SourceFile["state"], string>} */
const STATES = {
  "left out": "The lines are listed by number. irlens view --sources adds their text.",
  checked: "",
  unchecked: "The text is unchecked: the recording has no digest of this file, which may have changed since.",
  changed: "It has changed since the recording, so its lines are listed by number.",
  missing: "It was not at hand, so its lines are listed by number.",
  installed: "It is part of an installed package, so its lines are listed by number.",
};

export const fileRows = new Rows(byId("source-lines"));
/** @type {Row[]} */
let rows = [];
let drawnSource = "";

// A link from another tab must show its line, also if that was the chosen one already.
onChange(() => state.tab === "source" || (drawnSource = ""));
byId("source-file").addEventListener("input", () => update({ source: fieldById("source-file").value }));

/**
 * @param {Compile} compile
 * @param {Margins} margins
 * @param {SourceLine | undefined} chosen
 */
export async function drawFiles(compile, margins, chosen) {
  rows = (await Promise.all(compile.files.map((file) => rowsOf(file, chosen)))).flat();
  const widths = margins.columns.map(({ heading, cells }) => longestLength([heading, ...cells.values()]) + 2);
  /** @type {(text: string, column: number) => HTMLElement} */
  const figure = (text, column) => {
    const cell = element("span.figure", { title: margins.columns[column].meaning }, text);
    cell.style.width = `${widths[column]}ch`;
    return cell;
  };
  fill(byId("source-headings"), [
    ...margins.columns.map(({ heading }, column) => figure(heading, column)),
    element("span.number-of-line", {}, "line"),
    chosen && element("strong", { title: chosen.file.path }, baseName(chosen.file.path)),
    chosen?.file.state === "unchecked" && element("span.badge", { title: STATES.unchecked }, "unchecked"),
  ]);
  /** @param {number} number */
  const draw = (number) => {
    const { file, line, source, text, isNamed } = rows[number];
    if (!line) {
      const [name, remark] = [element("strong", { title: file.path }, baseName(file.path)), STATES[file.state]];
      return element("div.row.section", {}, name, element("span.label.dim", { title: remark }, remark || file.path));
    }
    const labels = new Set(
      (margins.notes.get(source) ?? []).filter((note) => note.isWarning).map((note) => note.label),
    );
    const figures = margins.columns.map(({ cells }, column) => figure(cells.get(source) ?? "", column));
    const margin = element("span.margin", {}, ...figures);
    margin.style.setProperty("--heat", `${100 * (margins.heat.get(source) ?? 0)}%`);
    return element(
      `div.row.clickable${source === chosen?.source ? ".marked" : ""}${isNamed ? ".named" : ""}`,
      { click: () => getSelection()?.isCollapsed && fileRows.activate(number) },
      margin,
      element("span.number-of-line", {}, String(line)),
      element("div.text", {}, coloured(text, PROGRAM)),
      ...[...labels].map((label) => element("span.badge.warning", {}, label)),
    );
  };
  const overflow = longestLength(rows.map((row) => row.text)) + widths.reduce((sum, width) => sum + width, 16);
  const activate = (/** @type {number} */ number) => rows[number].line && choose(rows[number]);
  fileRows.show(
    { count: rows.length, overflow: overflow - fileRows.columns, draw, activate },
    `${state.compile}:files`,
  );
  if (chosen && drawnSource !== state.compile + chosen.source) {
    fileRows.moveTo(rows.findIndex(({ source }) => source === chosen.source));
  }
  drawnSource = state.compile + chosen?.source;
  drawFileMenu(compile.files, chosen);
}

/** Chooses the next line that the IR names, or the previous one. @param {1 | -1} direction */
export function stepThroughLines(direction) {
  const named = [...rows.keys()].filter((number) => rows[number].isNamed);
  if (direction < 0) named.reverse();
  const next = named.find((number) => direction * (number - fileRows.position) > 0) ?? named[0];
  if (next !== undefined) choose(rows[next]);
}

/** @param {Row} row */
const choose = ({ source }) => update({ source, line: "", kernel: "" });

/**
 * @param {SourceFile} file
 * @param {SourceLine | undefined} chosen It has a row, even if nothing is known of it.
 * @returns {Promise<Row[]>}
 */
async function rowsOf(file, chosen) {
  const texts = file.text === null ? [] : await readLines(file.text);
  const named = new Set(file.lines);
  const lines = new Set([0, ...named, ...texts.map((_, n) => n + 1), ...(chosen?.file === file ? [chosen.line] : [])]);
  return [...lines]
    .sort((one, other) => one - other)
    .map((line) => ({
      file,
      line,
      source: `${file.path}:${line}`,
      text: texts[line - 1] ?? "",
      isNamed: named.has(line),
    }));
}

/**
 * @param {SourceFile[]} files
 * @param {SourceLine | undefined} chosen
 */
function drawFileMenu(files, chosen) {
  const menu = fieldById("source-file");
  /** @param {SourceFile} file */
  const option = ({ path, lines }) => element("option", { value: `${path}:${lines[0]}`, title: path }, baseName(path));
  fill(menu, files.map(option));
  menu.value = chosen ? `${chosen.file.path}:${chosen.file.lines[0]}` : "";
  menu.hidden = files.length < 2;
}

/**
 * @param {Margins} margins
 * @param {SourceLine | undefined} chosen
 */
export const notesOf = ({ notes }, chosen) =>
  (notes.get(chosen?.source ?? "") ?? []).map(({ label, text, fix, isWarning }) =>
    element(
      isWarning ? "p.message.warning" : "p.message",
      {},
      element("strong", {}, `${label}: `),
      ...prose(text),
      ...(fix ? [element("strong", {}, " Fix: "), ...prose(fix)] : []),
    ),
  );
