// One column for each top-level pass, and one track for each measure of its output.

import { report } from "../data/report.js";
import { byId, element, fill } from "./dom.js";
import { selectPass } from "./pass-list.js";
import { byteSize, numeral, passLabel } from "./wording.js";

/** @import { Scene } from "../data/passes.js" */
/** @import { Compile, Pass, Snapshot } from "../data/report.js" */
/** @import { Extent } from "./headings.js" */

/** @type {{label: string, of: (snapshot: Snapshot) => number | null, write: (value: any) => string}[]} */
const MEASURES = [
  { label: "Lines of IR", of: (snapshot) => snapshot.lines, write: numeral },
  { label: "Collectives run", of: (snapshot) => snapshot.collectives, write: numeral },
  { label: "Bytes per device", of: (snapshot) => snapshot.bytes, write: byteSize },
];

const timeline = byId("timeline");
/** @type {Compile | undefined} */
let charted;

/**
 * @param {Scene} scene
 * @param {Extent} extent
 */
export function drawTimeline({ compile, pass }, { from, only }) {
  timeline.hidden = compile.passes.length < 2 || compile.comparison !== null;
  const outputs = compile.passes.map((each) => report.snapshots[each.after]);
  const measures = MEASURES.filter((measure) => outputs.some(measure.of));
  if (compile !== charted) {
    charted = compile;
    const highest = measures.map((measure) => outputs.reduce((most, each) => Math.max(most, measure.of(each) ?? 0), 0));
    fill(timeline, [
      element("div.labels", {}, ...measures.map((measure) => element("span", {}, measure.label))),
      element("div.columns", {}, ...compile.passes.map((each) => timelineColumn(each, measures, highest))),
      element("div.values"),
    ]);
  }
  const [, columns, values] = timeline.children;
  for (const [mark, marked] of Object.entries({ selected: pass, from })) {
    columns.querySelector(`.${mark}`)?.classList.remove(mark);
    columns.children[compile.passes.findIndex(({ id }) => id === marked?.id.split(".")[0])]?.classList.add(mark);
  }
  const ends = [from?.after ?? pass.before, pass.after];
  const whose = () => only && element("span.dim", {}, " in all functions");
  fill(
    /** @type {HTMLElement} */ (values),
    measures.map((measure) => element("span", {}, reading(measure, ends), whose())),
  );
}

/**
 * @param {Pass} pass
 * @param {typeof MEASURES} measures
 * @param {number[]} highest
 */
function timelineColumn(pass, measures, highest) {
  const ends = [pass.before, pass.after];
  const title = [passLabel(pass), ...measures.map((measure) => `${measure.label}: ${reading(measure, ends)}`)];
  const tracks = measures.map((measure, n) => {
    const bar = element("span.bar");
    const value = measure.of(report.snapshots[pass.after]) ?? 0;
    bar.style.height = value ? `max(1px, ${(100 * value) / highest[n]}%)` : "0";
    return element("span.track", {}, bar);
  });
  return element(`div.column.${pass.status}`, { title: title.join("\n"), click: () => selectPass(pass) }, ...tracks);
}

/**
 * @param {typeof MEASURES[number]} measure
 * @param {number[]} ends Two snapshots.
 */
function reading(measure, ends) {
  const [before, after] = ends.map((number) => {
    const snapshot = report.snapshots[number];
    const value = measure.of(snapshot);
    return (snapshot.lowerBound && measure !== MEASURES[0] && value ? "≥ " : "") + measure.write(value);
  });
  return before === after ? after : `${before} → ${after}`;
}
