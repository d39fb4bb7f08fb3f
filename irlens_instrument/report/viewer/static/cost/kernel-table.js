// What each line of a GPU kernel does, and which optimizations it missed.

import { element } from "../widgets/dom.js";
import { sourceLink } from "../widgets/source-links.js";
import { numeral } from "../widgets/wording.js";
import { factList } from "./cost-table.js";

/** @import { KernelRow, KernelTable } from "../data/cost.js" */

/** @param {KernelTable} kernel */
export function kernelTable({ name, setting, facts, remarks, lines, missed }) {
  const counts = /** @type {const} */ (["instructions", "spills"]).filter((key) => lines.some((row) => row[key]));
  const headings = [
    element("th", { scope: "col" }, "line"),
    ...counts.map((key) => element("th.figure", { scope: "col" }, key)),
    element("th", { scope: "col" }, "what one thread does"),
  ];
  /** @param {KernelRow} row */
  const cells = (row) =>
    row.label
      ? [
          element("td", {}, row.source ? sourceLink(row.source, row.label) : row.label),
          ...counts.map((key) => element("td.figure", {}, row[key] ? numeral(row[key]) : "")),
          element(row.hasMissed ? "td.missed" : "td", {}, row.text),
        ]
      : [element("th.loop", { colspan: headings.length }, row.text)];
  const misses = missed.map(({ source, text, fix }) =>
    element(
      "li",
      {},
      ...(source ? [sourceLink(source), ": "] : []),
      text,
      fix && element("div", {}, element("strong", {}, "Fix: "), fix),
    ),
  );
  return element(
    "article.kernel",
    {},
    element("h3", {}, name, element("span.dim", {}, setting)),
    factList(facts),
    element("table", {}, element("tr", {}, ...headings), ...lines.map((row) => element("tr", {}, ...cells(row)))),
    ...remarks.map((text) => element("p.dim", {}, text)),
    ...(misses.length ? [element("h3", {}, "Missed"), element("ul.misses", {}, ...misses)] : []),
  );
}
