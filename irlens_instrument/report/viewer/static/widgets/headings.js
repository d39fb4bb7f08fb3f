// What the page says above its tabs: which compile and which pass this is, and what went wrong.

import { passesById } from "../data/passes.js";
import { report } from "../data/report.js";
import { refused, state, update } from "../data/state.js";
import { byId, element, fieldById, fill } from "./dom.js";
import { countMarks, passMarks } from "./pass-list.js";
import { counted, passLabel } from "./wording.js";

/** @import { Scene } from "../data/passes.js" */
/** @import { Compile, Pass } from "../data/report.js" */
/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} Extent What a tab shows, where that is not all of one pass.
 * @property {Pass} [from]
 * @property {string} [only] The one function.
 * @property {{added: number, removed: number}} [counts]
 * @property {boolean} [isRecounted] Whether `counts` are of another kind of diff than the pass's own.
 */

const MOST_FAILURES = 3;

/**
 * @param {Scene} scene
 * @param {string} tab
 */
export function drawHeader(scene, tab) {
  const { compile } = scene;
  document.title = `${compile.name} · IR Pass Trace`;
  fieldById("compile").value = String(report.compiles.indexOf(compile) + 1);
  byId("compile-name").textContent = report.compiles.length > 1 ? "" : compile.name;
  const remarks = [compile.compiler, compile.tally, ...compile.remarks].filter(Boolean);
  const toAbout = { click: () => update({ tab: "about" }) };
  fill(byId("compile-status"), [
    compile.status !== "complete" &&
      element(`span.badge.${compile.comparison ? "warning" : "failed"}`, {}, compile.status),
    compile.warnings.length > 0 && element("button.link", toAbout, `⚠ ${counted(compile.warnings.length, "warning")}`),
    element("span", {}, remarks.join(" · ")),
  ]);
  fill(byId("notices"), [
    ...brokenLinks(scene, tab).map((text) => element("p.message.warning", {}, text)),
    compile.error && element("pre.message.error", {}, compile.error),
    otherFailures(compile),
  ]);
}

/**
 * @param {Scene} scene
 * @param {Extent | null} extent Null for a tab that is about the whole compile.
 */
export function drawTitle({ compile, pass }, extent) {
  if (!extent) return fill(byId("pass-title"), [element("span.label", {}, compile.name)]);
  const { from, only, counts, isRecounted } = extent;
  const label = from ? `${passLabel(from)} → ${passLabel(pass)}` : passLabel(pass);
  const details = from ? [] : [pass.pipeline, pass.seconds !== null && `${(1000 * pass.seconds).toFixed(1)} ms`];
  const remark = only ? `in ${only}` : details.filter(Boolean).join(" · ");
  const isOwn = !from && !isRecounted && (!only || !pass.diffs);
  fill(byId("pass-title"), [
    element("span.label", { title: label }, label),
    ...(isOwn ? passMarks(compile, pass) : [counts && countMarks(counts)]),
    element(only ? "span.label.only" : "span.dim", { title: remark }, remark),
  ]);
}

/**
 * What the address names and this report lacks, so that something else is shown.
 * @param {Scene} scene
 * @param {string} tab
 */
function brokenLinks({ compile, pass }, tab) {
  const passes = passesById(compile);
  const isFile = compile.artifacts.some(({ name, text }) => name === state.artifact && text !== null);
  /** @type {[wanted: string, isThere: boolean, sentence: string][]} */
  const wishes = [
    [
      state.compile,
      Number(state.compile) - 1 in report.compiles,
      `There is no compile ${state.compile}. This is ${compile.name}.`,
    ],
    [state.pass, passes.has(state.pass), `There is no pass ${state.pass}. This is ${passLabel(pass)}.`],
    [state.from, passes.has(state.from), `There is no pass ${state.from} to compare with.`],
    [state.tab, state.tab === tab, `There is no tab ${state.tab} here.`],
    [state.artifact, isFile, `There is no text artifact ${state.artifact}.`],
  ];
  return [
    ...wishes.filter(([wanted, isThere]) => wanted && !isThere).map(([, , sentence]) => sentence),
    ...refused.map((choice) => `The link's ${choice} means nothing here, and was left out.`),
  ];
}

/**
 * @param {Compile} shown
 * @returns {Child}
 */
function otherFailures(shown) {
  const others = report.compiles.filter((compile) => compile !== shown && !compile.isDiscarded);
  const failed = others.filter(({ status }) => ["failed", "incomplete"].includes(status));
  const lines = failed.slice(0, MOST_FAILURES).map((compile) => {
    const number = report.compiles.indexOf(compile) + 1;
    const link = element(
      "button.link",
      { click: () => update({ compile: String(number) }) },
      `${number} ${compile.name}`,
    );
    const step = compile.passes.find(({ status }) => status === "failed");
    const ending = compile.status === "failed" ? "The compile failed" : "The dump stops early";
    const what = step ? `${ending}, at ${passLabel(step)}. ${step.summary}` : `${ending}.`;
    return element("div", {}, link, ": ", compile.error?.split("\n")[0] ?? what);
  });
  const more = failed.length > MOST_FAILURES && `The menu marks ${failed.length - MOST_FAILURES} more.`;
  return failed.length > 0 && element("div.message.error", {}, ...lines, more);
}
