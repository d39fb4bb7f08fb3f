// A profile in the Skeleton tab: the time beside each op and loop, and the slowest above them.

import { update } from "../data/state.js";
import { element } from "./dom.js";
import { showLine } from "./follow.js";
import { sourceLink } from "./source-links.js";
import { counted } from "./wording.js";

/** @import { Compile, Pass, Timing } from "../data/report.js" */

/** @typedef {Map<number, Timing["parts"][number]["rows"][number]>} Times */

/**
 * By the line of the IR. Null unless the pass's output is what ran, or a branch of that.
 * @param {Compile} compile
 * @param {Pass} pass
 * @returns {Times | null}
 */
export function timesOf({ timing }, pass) {
  const part = timing?.parts.find(({ snapshot }) => snapshot === pass.after);
  return part ? new Map(part.rows.map((row) => [row[0], row])) : null;
}

/**
 * @param {Times} times
 * @param {number} line
 */
export function timeCell(times, line) {
  const [, time = "", share = "", calls = 0] = times.get(line) ?? [];
  const text = `${time.padStart(12)} ${share.padStart(6)} ${(calls ? `${calls}×` : "").padStart(8)} `;
  return element("span.time", { title: calls ? counted(calls, "call") : "" }, text);
}

/**
 * @param {Compile} compile
 * @param {Pass} pass
 */
export function timingSummary({ timing }, pass) {
  if (!timing) return [];
  if (pass.id !== timing.pass && !timing.parts.some(({ snapshot }) => snapshot === pass.after)) {
    const link = element("button.link", { click: () => update({ pass: timing.pass }) }, "the final IR");
    return [element("p.dim", {}, "The profile's times are shown for ", link, ".")];
  }
  /** @type {(label: string, parts: (string | HTMLElement)[][]) => HTMLElement} */
  const listing = (label, parts) =>
    element("p", {}, element("strong", {}, `${label}: `), ...parts.flatMap((part, n) => (n ? [", ", ...part] : part)));
  const ops = timing.ops.map(([name, place, share]) => [
    place ? element("button.link", { click: () => showLine(place[0], "after", place[1]) }, `%${name}`) : name,
    ` ${share}`,
  ]);
  const sources = timing.sources.map(([source, share]) => [sourceLink(source), ` ${share}`]);
  return [
    listing("Profile", [[timing.summary]]),
    listing("Slowest ops", ops),
    sources.length > 0 && listing("Slowest lines", sources),
  ];
}
