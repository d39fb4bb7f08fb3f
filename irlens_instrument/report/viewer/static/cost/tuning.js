// An autotuner's times, against its configs.

import { report } from "../data/report.js";
import { update } from "../data/state.js";
import { element } from "../widgets/dom.js";
import { figureTable, sortableTable, sorted } from "../widgets/sortable.js";
import { opLink } from "../widgets/source-links.js";
import { byteSize, counted } from "../widgets/wording.js";

/** @import { Cost, Timed } from "../data/cost.js" */
/** @import { Compile } from "../data/report.js" */
/** @import { Column } from "../widgets/sortable.js" */

/**
 * @typedef {{key: string | null, configs: Tried[]}} Tuning As `tuning_entries` in picker.py.
 * @typedef {Timed & {compile: number}} Tried Its compile counts from 0.
 */

/** In pixels. */
const LONGEST_BAR = 140;

let order = "";

/** One for each run that the compile was in. @param {Compile} compile */
export function tuningCharts(compile) {
  const isOwn = (/** @type {Tried} */ tried) => report.compiles[tried.compile] === compile;
  return report.tunings.filter(({ configs }) => configs.some(isOwn)).map((tuning) => chart(tuning, compile));
}

/**
 * @param {Tuning} tuning
 * @param {Compile} shown
 */
function chart({ key, configs }, shown) {
  const resources = (/** @type {Tried} */ tried) => report.compiles[tried.compile].resources;
  /** @param {Tried} tried */
  const link = ({ compile, config }) =>
    element(
      "button.link",
      { click: () => update({ compile: String(compile + 1), tab: "cost" }) },
      config || "no config",
    );
  /** @param {Tried} tried */
  const registers = (tried) => [resources(tried).registers, resources(tried).spilled].filter(Boolean).join(", ");
  /** @param {Tried} tried */
  const shared = (tried) => resources(tried).sharedBytes;
  /** @type {Column<Tried>[]} */
  const columns = [
    { heading: "config", key: (tried) => tried.config, cell: link },
    ...timeColumns(configs),
    {
      heading: "shared",
      isFigure: true,
      key: shared,
      cell: (tried) => shared(tried) !== undefined && byteSize(shared(tried) ?? null),
    },
    { heading: "registers", key: (tried) => resources(tried).registers, cell: registers },
    {
      heading: "blocks",
      isFigure: true,
      key: (tried) => resources(tried).blocks,
      cell: (tried) => "blocks" in resources(tried) && String(resources(tried).blocks ?? "unknown"),
    },
  ];
  /** @param {string} wanted */
  const reorder = (wanted) => {
    order = wanted;
    update({});
  };
  const table = sortableTable(columns, sorted(columns, configs, order), order, reorder, (tried, node) => {
    node.ariaCurrent = String(report.compiles[tried.compile] === shown);
  });
  const isTimed = configs.some(({ outcome }) => outcome);
  const remark = isTimed
    ? key && `, tuned for ${key}`
    : ". The recording has no autotuner's result, so their times are unknown.";
  const heading = element("h3", {}, counted(configs.length, "config"), element("span.dim", {}, remark));
  return element("article.tuning", {}, heading, element("div.scrolling", {}, table));
}

/**
 * One that failed has its error in place of a bar.
 * @param {Timed[]} configs
 * @returns {Column<Timed>[]}
 */
function timeColumns(configs) {
  const slowest = configs.reduce((most, { seconds }) => Math.max(most, seconds ?? 0), 0);
  /** @param {Timed} timed */
  const bar = ({ seconds, time, outcome, error }) => {
    const length = element(outcome === "chosen" ? "span.length.chosen" : "span.length");
    length.style.width = `${(LONGEST_BAR * (seconds ?? 0)) / (slowest || 1)}px`;
    return element("span.timed", {}, seconds !== null && length, time || error || "unknown");
  };
  return [
    { heading: "time", key: (timed) => timed.seconds, cell: bar },
    { heading: "autotuner", key: (timed) => timed.outcome },
  ];
}

/**
 * For an autotuner that is a pass: what it tried for each of the costliest ops.
 * @param {Compile} compile
 * @param {Cost} cost
 */
export function contestCharts(compile, { contests, rows }) {
  const charts = contests.map(({ row, sentence, configs }) => {
    const op = rows.op[row];
    const chart = element("details.tuning", {}, element("summary", {}, `${op.names}: ${op.what}`));
    const draw = () => {
      const table = figureTable(
        [{ heading: "config", key: (timed) => timed.config }, ...timeColumns(configs)],
        configs,
      );
      chart.append(element("p", {}, opLink(compile, op), `: ${sentence}`), element("div.scrolling", {}, table));
    };
    chart.addEventListener("toggle", draw, { once: true });
    return chart;
  });
  const heading = element("summary", {}, `The autotuner's times for ${counted(charts.length, "op")}`);
  return charts.length > 0 && element("details", {}, heading, ...charts);
}
