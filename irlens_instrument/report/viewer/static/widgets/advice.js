// A finding or a hint of `irlens summary`, with links to where the page tells more.

import { update } from "../data/state.js";
import { openPicker } from "./compile-picker.js";
import { element } from "./dom.js";
import { showOp, sourceLink, toCompile, withSourceLinks } from "./source-links.js";

/** @import { IrPlace } from "../data/cost.js" */
/** @import { Compile } from "../data/report.js" */

/**
 * @typedef {object} Advice As `_advice_entries` in summary.py.
 * @property {string} rule
 * @property {string} message
 * @property {string | null} caveat
 * @property {string} advice
 * @property {string} size
 * @property {string | null} source
 * @property {string | null} instruction
 * @property {IrPlace | null} place
 * @property {string} command The one that tells more.
 * @property {string} [where] For one with no source line.
 *
 * @typedef {[label: string, go: () => void]} Lead
 */

const QUOTED = /`([^`\n]{1,200})`/;
/** @type {Record<string, string>} The commands that have a tab of their name. */
const TABS = { memory: "Memory", cost: "Cost", skeleton: "Skeleton" };

/**
 * @param {Compile} compile
 * @param {Advice} advice
 * @returns {Lead[]}
 */
export function leadsOf(compile, { command, instruction, place, source }) {
  /** @type {Lead[]} */
  const leads = [];
  const pass = command === "skeleton" ? { pass: compile.resultPass } : {};
  if (command === "list") leads.push(["Its compiles", () => openPicker(compile.name)]);
  if (command in TABS) leads.push([TABS[command], () => update({ ...toCompile(compile), ...pass, tab: command })]);
  if (place)
    leads.push([instruction ? `%${instruction}` : `line ${place[1] + 1}`, () => showOp(compile, place, source)]);
  return leads.length || source ? leads : [["Findings", () => update({ ...toCompile(compile), tab: "findings" })]];
}

/**
 * @param {Compile} compile
 * @param {Advice} advice
 * @param {"finding" | "hint"} kind
 * @param {Lead[]} leads
 */
export function adviceCard(compile, { rule, message, caveat, advice, size, source, where }, kind, leads) {
  const sentences = [`${message.replace(/\.$/, "")}.`, caveat].filter(Boolean).join(" ");
  return element(
    `article.advice.is-${kind}`,
    {},
    element(
      "h3",
      {},
      element(kind === "finding" ? "span.badge.failed" : "span.badge.warning", {}, `${kind}: ${rule}`),
      source ? sourceLink(source, undefined, compile) : where,
      element("span.size", {}, size),
      ...leads.map(([label, click]) => element("button.link", { click }, label)),
    ),
    element("p", {}, ...prose(sentences, compile)),
    advice && element("p", {}, element("strong", {}, "Fix: "), ...prose(advice, compile)),
  );
}

/** @param {Compile} compile */
export const hintCards = (compile) =>
  compile.hints.map((hint) => adviceCard(compile, hint, "hint", leadsOf(compile, hint)));

/**
 * What stands in backticks is code.
 * @param {string} text
 * @param {Compile} [compile]
 */
export const prose = (text, compile) =>
  text
    .split(QUOTED)
    .flatMap((part, n) => (n % 2 ? [element("code.quoted", {}, part)] : withSourceLinks(part, compile)));
