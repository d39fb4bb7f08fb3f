// The table of `irlens cost`, by op, by source line or by kind.

import { BOUND, FIGURES, FLOOR, TIME } from "../data/cost.js";
import { state, update } from "../data/state.js";
import { element } from "../widgets/dom.js";
import { baseName } from "../widgets/host.js";
import { sortableTable, sorted } from "../widgets/sortable.js";
import { opLink, sourceLink } from "../widgets/source-links.js";
import { counted } from "../widgets/wording.js";

/** @import { CostRow } from "../data/cost.js" */
/** @import { Compile } from "../data/report.js" */
/** @import { Column } from "../widgets/sortable.js" */

const MOST_ROWS = 200;

/** @type {Column<CostRow>} */
const SOURCE = {
  heading: "source",
  key: ({ source }) => source && baseName(source),
  cell: ({ source }) => (source ? sourceLink(source) : element("span.dim", {}, "no source line")),
};

/**
 * @param {Compile} compile
 * @param {string} by
 * @returns {Column<CostRow>[]}
 */
export function costColumns(compile, by) {
  /** @type {Column<CostRow>[]} */
  const columns = FIGURES.map((heading, n) => ({
    heading,
    isFigure: n !== BOUND,
    key: (row) => (n === BOUND ? row.figures[n] : row.numbers[n]),
    cell: (row) => row.figures[n],
  }));
  const heading = by === "op" ? "runs" : "ops";
  columns.push({ heading, isFigure: true, key: (row) => Number.parseFloat(row.count), cell: (row) => row.count });
  if (by === "kind") return [...columns, { heading: "kind", key: (row) => row.kind }];
  if (by === "source") return [...columns, { heading: "mainly", key: (row) => row.kind }, SOURCE];
  /** @type {Column<CostRow>} */
  const op = { heading: "op", key: (row) => row.names, cell: (row) => opLink(compile, row) };
  return [...columns, { heading: "what", key: (row) => row.what }, op, SOURCE];
}

/**
 * @param {Compile} compile
 * @param {CostRow[]} rows
 * @param {(row: CostRow, node: HTMLElement) => void} adorn
 */
export function costTable(compile, rows, adorn) {
  const columns = costColumns(compile, state.by);
  const shown = sorted(columns, rows, state.sort).slice(0, state.rows === "all" ? Infinity : MOST_ROWS);
  const more = counted(rows.length - shown.length, "more row");
  const isByGain = !state.sort && rows.some(({ numbers }) => numbers[TIME] && numbers[FLOOR]);
  return [
    isByGain && element("p.dim", {}, "Those that take the most time above their floor come first."),
    sortableTable(columns, shown, state.sort, (sort) => update({ sort }), adorn),
    shown.length < rows.length && element("button.link", { click: () => update({ rows: "all" }) }, `Show ${more}`),
  ];
}

/** @param {[label: string, text: string][]} facts */
export const factList = (facts) =>
  element("dl.facts", {}, ...facts.flatMap(([label, text]) => [element("dt", {}, label), element("dd", {}, text)]));
