// What `irlens compare` found.

import { report } from "../data/report.js";
import { byId, element, fill, table } from "../widgets/dom.js";
import { showPass } from "../widgets/follow.js";
import { sourceLink } from "../widgets/source-links.js";
import { byteSize, counted, numeral } from "../widgets/wording.js";

/** @import { Scene } from "../data/passes.js" */
/** @import { Child } from "../widgets/dom.js" */

/**
 * @typedef {(number | null)[] | null} Indices A pass's number in each input that ran it.
 * @typedef {{index: number, pass: string, nested: string | null, indices?: Indices}} Divergence
 * @typedef {{counts: (number | null)[], bytes: (number | null)[]}} Traffic
 * @typedef {Traffic & {groups: string | null, element: string, loop: string, sources: string[]}} TrafficPart
 *
 * @typedef {object} Comparison What `irlens compare --json` prints, and the two inputs that the diffs are about.
 * @property {string[]} inputs
 * @property {[number, number]} pair
 * @property {boolean | null} same
 * @property {string[][]} groups
 * @property {boolean | null} ir_differs
 * @property {boolean | null} code_differs
 * @property {Divergence | null} first_divergence
 * @property {Indices} indices Of the first divergence.
 * @property {(Traffic & {op: string, apart_since: Divergence | null, breakdown: TrafficPart[]})[]} collectives
 * @property {{op: string, counts: (number | null)[], apart_since: Divergence | null}[]} computation
 * @property {boolean} lower_bound
 * @property {(number | null)[]} reserved_memory
 * @property {(number | null)[]} peak_memory
 * @property {(number | null)[]} host_memory
 * @property {{verdict: string, ops: Rechoice[]} | null} autotuning
 * @property {string[]} structure
 * @property {{changes: string[], lines: string[]} | null} frontend
 * @property {{key: string, values: (string | null)[]}[]} config
 * @property {string[]} unseen
 * @property {string[][]} costTotals This and the next two are from explanations.py.
 * @property {Explanation[]} tables
 * @property {string[]} kernelChanges
 *
 * @typedef {{title: string, headings: string[], rows: ExplainingLine[]}} Explanation
 * @typedef {{cells: string[], source: string | null, side: number, label: string, detail: string}} ExplainingLine
 */

/** @typedef {{op: string, source: string | null, configs: string[], instructions: string[][]}} Rechoice */

/** More settings than this are folded. */
const MOST_SETTINGS = 12;

const MOST_LINES = 12;

/** @param {Scene} scene */
export function drawComparison({ compile }) {
  const { comparison } = compile;
  // Drawing it again would close what the reader opened.
  if (!comparison || byId("summary-tab").dataset.shows === "comparison") return;
  byId("summary-tab").dataset.shows = "comparison";
  const { inputs, pair, first_divergence: divergence, code_differs: codeDiffers } = comparison;
  /** @param {Divergence} point */
  const pointLink = ({ index, pass, nested, indices }) => {
    const [first, second] = pair.map((input) => indices?.[input] ?? null);
    if (first === null && second === null) {
      return element("button.link", { click: () => showPass("result") }, "a pass that was not recorded");
    }
    const label = [index ? `${index} ${pass}` : pass, nested].filter(Boolean).join(" > ");
    const link = element(
      "button.link",
      { click: () => showPass(first === null ? `b${second}` : String(first)) },
      label,
    );
    const alone = first === null ? pair[1] : second === null ? pair[0] : null;
    return element("span", {}, link, alone !== null && `, which ran only in ${inputs[alone]}`);
  };
  const [one, other] = pair.map((input) => inputs[input]);
  const sides = inputs.length > 2 ? `, from ${one} to ${other}` : "";
  /** @param {Traffic} traffic */
  const trafficCells = ({ counts, bytes }) =>
    counts.map((count, n) => (count ? `${numeral(count)} (${byteSize(bytes[n])})` : count === null ? UNKNOWN : "–"));
  /** @param {Divergence | null} point */
  const since = (point) => point && element("span", {}, "differs since ", pointLink(point));
  const collectives = comparison.collectives.flatMap((row) => [
    [opLabel(row.op, differs(trafficCells(row))), ...trafficCells(row), since(row.apart_since)],
    ...row.breakdown
      .filter((part) => differs(trafficCells(part)))
      .map((part) => [
        element("span.part", {}, [part.element, part.groups, `in ${part.loop}`].filter(Boolean).join(", ")),
        ...trafficCells(part),
        element("span.sources", {}, ...part.sources.map((source) => sourceLink(source))),
      ]),
  ]);
  const computation = comparison.computation.map(({ op, counts, apart_since: point }) => {
    const cells = counts.map((count) => (count === null ? UNKNOWN : numeral(count)));
    return [opLabel(op, differs(cells)), ...cells, since(point)];
  });
  const frontend = [...(comparison.frontend?.changes ?? []), ...(comparison.frontend?.lines ?? [])];
  const settings = comparison.config.map(({ key, values }) => [key, ...values.map((value) => value ?? "(unset)")]);
  const { reserved_memory: reserved, peak_memory: peak, host_memory: host, autotuning } = comparison;
  const memory = Object.entries({ reserved, peak, "reserved on the host": host })
    .filter(([, figures]) => figures.some(Boolean))
    .map(([name, figures]) => [name, ...figures.map(byteSize)]);
  const rechoices = (autotuning?.ops ?? []).map(({ op, source, configs, instructions }) => [
    element("span", {}, `${instructions.length} ${op}, `, source ? sourceLink(source) : "with no source line"),
    ...configs,
  ]);
  /** @type {(heading: string, headings: string[], rows: Child[][]) => HTMLElement[]} */
  const titled = (heading, headings, rows) => (rows.length ? [element("h3", {}, heading), table(headings, rows)] : []);
  /** @param {boolean | null} different */
  const verdict = (different) => (different ? "differs" : different === null ? "was not seen whole" : "is the same");
  fill(byId("summary-tab"), [
    ...compile.remarks.map((text) => element("p.message", {}, text)),
    element(
      "p.verdict",
      {},
      `The IR ${verdict(comparison.ir_differs)}. `,
      codeDiffers !== null && `The generated code ${verdict(codeDiffers)}. `,
      divergence &&
        element(
          "span",
          {},
          `${sides ? `${one} and ${other}` : "They"} first differ at `,
          pointLink({ ...divergence, indices: comparison.indices }),
          ".",
        ),
    ),
    ...(inputs.length > 2 ? groupSentences(comparison) : []).map((text) => element("p.group", {}, text)),
    ...titled(autotuning?.verdict ?? "", ["", one, other], rechoices),
    ...titled(
      `Kernel${sides}`,
      [],
      comparison.kernelChanges.map((line) => [line]),
    ),
    ...titled(
      `Collectives: executions (bytes per device)${comparison.lower_bound ? ", at least" : ""}`,
      ["", ...inputs, ""],
      collectives,
    ),
    ...titled("Cost: one run on one device", ["", ...inputs], comparison.costTotals),
    ...titled("Memory", ["", ...inputs], memory),
    ...comparison.tables.flatMap((explanation) => explained(explanation, sides)),
    ...titled(
      `Structure${sides}`,
      [],
      comparison.structure.map((change) => [change]),
    ),
    ...titled("Computation: executions", ["", ...inputs, ""], computation),
    ...titled(
      `Frontend${sides}`,
      [],
      frontend.map((change) => [change]),
    ),
    ...(settings.length > MOST_SETTINGS
      ? [
          element(
            "details",
            {},
            element("summary", {}, `Configuration that differs: ${counted(settings.length, "setting")}`),
            table(["", ...inputs], settings),
          ),
        ]
      : titled("Configuration that differs", ["", ...inputs], settings)),
    ...titled(
      "Not compared",
      [],
      comparison.unseen.map((part) => [part]),
    ),
  ]);
}

/**
 * @param {Explanation} explanation
 * @param {string} sides
 */
function explained({ title, headings, rows }, sides) {
  /** The two compiles follow their comparison. @param {ExplainingLine} line */
  const cellsOf = ({ cells, source, side, label, detail }) => [
    source ? sourceLink(source, undefined, report.compiles[1 + side]) : label,
    ...cells,
    element("span.dim", {}, detail),
  ];
  const tableOf = (/** @type {ExplainingLine[]} */ part) => table(["line", ...headings, ""], part.map(cellsOf));
  const rest = rows.slice(MOST_LINES);
  const more = element("summary", {}, counted(rest.length, "more line"));
  return [
    element("h3", {}, title + sides),
    rows.length > 0 && element("div.explanation", {}, tableOf(rows.slice(0, MOST_LINES))),
    rest.length > 0 && element("details", {}, more, tableOf(rest)),
  ];
}

/** @param {Comparison} comparison */
function groupSentences({ groups, unseen }) {
  if (groups.every((group) => group.length === 1)) return ["No two inputs agree."];
  return groups.map((group) => {
    if (group.length === 1) return `${group[0]} differs from the others.`;
    return unseen.length ? `No difference was found between ${group.join(", ")}.` : `These agree: ${group.join(", ")}.`;
  });
}

const UNKNOWN = "unknown";

/**
 * Null if the cells that are known are alike, and some are not known.
 * @param {string[]} cells
 */
const differs = (cells) =>
  new Set(cells.filter((cell) => cell !== UNKNOWN)).size > 1 || (cells.includes(UNKNOWN) ? null : false);

/** @type {(op: string, isDifferent: boolean | null) => HTMLElement} */
const opLabel = (op, isDifferent) =>
  isDifferent ? element("strong", {}, `≠ ${op}`) : element("span.dim", {}, `${isDifferent === null ? "?" : "="} ${op}`);
