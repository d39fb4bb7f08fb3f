// The first screen: what `irlens summary` says of the recording, and of the compile that is chosen.

import { costColumns } from "../cost/cost-table.js";
import { readCost, slowestFirst } from "../data/cost.js";
import { report } from "../data/report.js";
import { update } from "../data/state.js";
import { adviceCard, hintCards, leadsOf } from "../widgets/advice.js";
import { openPicker } from "../widgets/compile-picker.js";
import { byId, element, fill } from "../widgets/dom.js";
import { showPass } from "../widgets/follow.js";
import { figureTable } from "../widgets/sortable.js";
import { numberOf, toCompile } from "../widgets/source-links.js";
import { counted } from "../widgets/wording.js";
import { showFinding } from "./findings-tab.js";

/** @import { Scene } from "../data/passes.js" */
/** @import { Compile } from "../data/report.js" */
/** @import { Advice } from "../widgets/advice.js" */
/** @import { Child } from "../widgets/dom.js" */
/** @import { Column } from "../widgets/sortable.js" */

/**
 * @typedef {object} Summary As `Overview.of_recording` in summary.py. Compiles count from 1.
 * @property {string} headline
 * @property {string} verdict
 * @property {Trouble[]} troubles
 * @property {string[]} headings One that starts with `>` is of a figure.
 * @property {string[][]} functions
 * @property {string[]} repeats
 * @property {Entry[]} findings
 * @property {Entry[]} hints
 * @property {string[]} gaps
 *
 * @typedef {{text: string, isWarning: boolean, compile: number, pass: string | null}} Trouble
 * @typedef {Advice & {compile: number}} Entry
 */

const [MOST_TROUBLES, MOST_REPEATS, MOST_OPS, MOST_ENTRIES] = [3, 3, 3, 12];

/** @param {Scene} scene */
export async function drawSummary({ compile }) {
  const [panel, { summary }] = [byId("summary-tab"), report];
  // Drawing it again would close what the reader opened.
  if (panel.dataset.shows === numberOf(compile)) return;
  panel.dataset.shows = numberOf(compile);
  const gaps = (summary?.gaps ?? []).map((text) => element("p.dim", {}, text));
  const opening = summary ? aboutRecording(summary) : hintCards(compile);
  fill(panel, [...opening, ...(await aboutCompile(compile)), ...gaps]);
}

/** @param {Summary} summary */
function aboutRecording(summary) {
  const cards = [...summary.findings.map(findingCard), ...summary.hints.map(hintCard)];
  const repeats = summary.repeats.map((text) => element("p", {}, `${text.replace(/\.$/, "")}.`));
  return [
    element("p.verdict", {}, `${summary.headline}. `, element("strong", {}, summary.verdict)),
    ...firstFew(summary.troubles.map(troubleLine), MOST_TROUBLES, "more message"),
    summary.functions.length > 0 && functionTable(summary),
    ...firstFew(repeats, MOST_REPEATS, "more function"),
    ...firstFew(cards, MOST_ENTRIES, "more entry", "more entries"),
  ];
}

/**
 * The others are folded.
 * @param {HTMLElement[]} nodes
 * @param {number} most
 * @param {string} noun
 * @param {string} [plural]
 */
function firstFew(nodes, most, noun, plural) {
  const rest = nodes.slice(most);
  const label = element("summary", {}, counted(rest.length, noun, plural));
  return [...nodes.slice(0, most), rest.length > 0 && element("details", {}, label, ...rest)];
}

/** @param {Trouble} trouble */
function troubleLine({ text, isWarning, compile, pass }) {
  const owner = report.compiles[compile - 1];
  const click = () => update({ ...toCompile(owner), pass: pass ?? "", tab: isWarning && !pass ? "about" : "diff" });
  const link = element("button.link", { click }, "Show");
  return element(
    `p.message.trouble.${isWarning ? "warning" : "error"}`,
    {},
    element("span.label", { title: text }, text),
    link,
  );
}

/** @param {Summary} summary */
function functionTable({ headings, functions }) {
  /** The last row may stand for several functions. @param {string[]} row */
  const link = ([compile, name]) => {
    const click = () => (compile ? update({ compile, tab: "summary" }) : openPicker());
    return element("button.link", { click }, name);
  };
  /** @type {Column<string[]>[]} */
  const columns = headings.map((heading, n) => ({
    heading: heading.replace(">", ""),
    isFigure: heading.startsWith(">"),
    key: (row) => row[n],
    cell: n === 1 ? link : undefined,
  }));
  return element("div.functions", {}, figureTable(columns, functions));
}

/** @param {Entry} entry */
function hintCard(entry) {
  const compile = report.compiles[entry.compile - 1];
  return adviceCard(compile, entry, "hint", leadsOf(compile, entry));
}

/** It leads where the same finding does in the Findings tab. @param {Entry} entry */
function findingCard(entry) {
  const compile = report.compiles[entry.compile - 1];
  const finding = compile.findings.find(
    ({ message, instruction }) => message === entry.message && instruction === entry.instruction,
  );
  if (!finding) return adviceCard(compile, entry, "finding", leadsOf(compile, entry));
  const go = () => {
    update(toCompile(compile));
    showFinding(compile, finding);
  };
  const label = entry.command === "memory" ? "Memory" : entry.instruction ? `%${entry.instruction}` : "In the IR";
  return adviceCard(compile, entry, "finding", [[label, go]]);
}

/** @param {Compile} compile */
async function aboutCompile(compile) {
  const passes = (compile.notablePasses ?? []).map(([id, name, effect]) => [
    element("button.link", { click: () => showPass(id) }, `${id} ${name}`),
    `: ${effect}`,
  ]);
  /** @type {[string, Child[][]][]} */
  const facts = (compile.facts ?? []).map(([label, lines]) => [label, lines.map((text) => [text])]);
  if (passes.length) facts.push(["passes", passes]);
  const terms = facts.flatMap(([label, lines]) => [
    element("dt", {}, label),
    element("dd", {}, ...lines.map((parts) => element("div", {}, ...parts))),
  ]);
  const ops = slowestFirst((await readCost(compile)).rows.op).slice(0, MOST_OPS);
  const all = element("button.link", { click: () => update({ tab: "cost" }) }, "All costs");
  const name = report.compiles.length > 1 ? `${numberOf(compile)} (${compile.name})` : compile.name;
  const opsHeading = ops[0]?.numbers[0] ? "The slowest ops " : "The costliest ops ";
  return [
    element("h3", {}, name, element("span.dim", {}, compile.setting)),
    element("dl.facts", {}, ...terms),
    ...(ops.length ? [element("h3", {}, opsHeading, all), figureTable(costColumns(compile, "op"), ops)] : []),
  ];
}
