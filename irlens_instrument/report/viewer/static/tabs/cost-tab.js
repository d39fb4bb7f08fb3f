// What `irlens cost` says: the totals, a roofline and the table, after those of a kernel and of its autotuner.

import { costTable, factList } from "../cost/cost-table.js";
import { kernelTable } from "../cost/kernel-table.js";
import { roofline } from "../cost/roofline.js";
import { contestCharts, tuningCharts } from "../cost/tuning.js";
import { readCost } from "../data/cost.js";
import { state } from "../data/state.js";
import { bindButtons } from "../widgets/controls.js";
import { byId, element, fill } from "../widgets/dom.js";
import { showOp } from "../widgets/source-links.js";

/** @import { CostRow, KernelTable } from "../data/cost.js" */
/** @import { Scene } from "../data/passes.js" */
/** @import { Compile } from "../data/report.js" */

/** More kernels than this are folded. */
const MOST_KERNELS = 2;

/** @type {Compile | undefined} */
let drawn;
/** @type {Map<CostRow, HTMLElement>} */
const tableRows = new Map();

bindButtons("by");

/** @param {Scene} scene */
export async function drawCost({ compile }) {
  const cost = await readCost(compile);
  fill(byId("tunings"), tuningCharts(compile));
  tableRows.clear();
  const rows = cost.rows[state.by];
  byId("cost-tools").hidden = rows.length === 0;
  fill(byId("cost-table"), rows.length ? costTable(compile, rows, (row, node) => tableRows.set(row, node)) : []);
  // Drawing the rest again would close what the reader opened.
  if (compile === drawn) return;
  drawn = compile;
  fill(byId("contests"), [contestCharts(compile, cost)]);
  fill(byId("kernel-tables"), cost.kernels.map(cost.kernels.length > MOST_KERNELS ? folded : kernelTable));
  /** @param {CostRow} row */
  const choose = ({ place, source }) => place && showOp(compile, place, source);
  /** @param {CostRow | null} pointed */
  const point = (pointed) => tableRows.forEach((node, row) => node.classList.toggle("pointed", row === pointed));
  fill(byId("cost-totals"), [
    element(
      "div",
      {},
      cost.setting && element("h3", {}, compile.name, element("span.dim", {}, cost.setting)),
      factList(cost.facts),
      ...cost.remarks.map((text) => element("p.remark", {}, text)),
    ),
    roofline(cost, choose, point),
  ]);
}

/** @param {KernelTable} kernel */
const folded = (kernel) => element("details", {}, element("summary", {}, kernel.name), kernelTable(kernel));
