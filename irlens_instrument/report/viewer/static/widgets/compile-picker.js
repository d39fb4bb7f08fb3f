// Choosing among the compiles: a menu, and a table that can be filtered and sorted.

import { currentScene, withNested } from "../data/passes.js";
import { lruCache, report } from "../data/report.js";
import { state, update } from "../data/state.js";
import { bindMenu } from "./controls.js";
import { byId, element, fieldById, fill, keepInView } from "./dom.js";
import { sortableTable, sorted } from "./sortable.js";
import { numberOf } from "./source-links.js";
import { counted, numeral } from "./wording.js";

/** @import { Compile } from "../data/report.js" */
/** @import { Column } from "./sortable.js" */

const dialog = /** @type {HTMLDialogElement} */ (byId("picker"));
const hasRanks = report.compiles.some(({ process }) => process > 0);
const LONGEST_IN_MENU = 90;
let order = "";

/** @param {Compile} compile */
const familyOf = (compile) => compile.parent?.compile ?? Number(numberOf(compile)) - 1;
/** @param {Compile} compile */
const indentOf = (compile) => (compile.parent?.compile == null ? "" : "↳ ");
/** A backward pass compiles its kernels after the graphs that follow its own. */
const underParents = [...report.compiles].sort(
  (a, b) => familyOf(a) - familyOf(b) || indentOf(a).length - indentOf(b).length,
);

const warningCount = lruCache(Infinity, (/** @type {Compile} */ { warnings, passes }) => {
  return new Set([...warnings, ...withNested(passes).flatMap((pass) => pass.warnings)]).size;
});

/** @param {Compile} compile */
const trouble = ({ status }) => (status === "complete" ? "" : status);

/** The tab stays, so that two compiles can be held against each other. @param {string} compile */
const choose = (compile) => update({ compile, tab: report.compiles[0].comparison ? "" : state.tab });

/** @param {Compile} compile */
function nameButton(compile) {
  const click = () => {
    dialog.close();
    choose(numberOf(compile));
  };
  return element("button.link", { click }, indentOf(compile) + compile.name);
}

/** @type {Column<Compile>[]} */
const COLUMNS = [
  { heading: "#", key: (compile) => Number(numberOf(compile)) },
  { heading: "name", key: ({ name }) => name, cell: nameButton },
  {
    heading: "code of",
    key: ({ parent }) =>
      parent &&
      [parent.op ? `%${parent.op}` : "an op", parent.compile !== null && parent.compile + 1]
        .filter(Boolean)
        .join(" in "),
  },
  { heading: "rank", key: ({ process }) => (hasRanks ? process : null) },
  { heading: "status", key: trouble },
  { heading: "arguments", key: (compile) => compile.arguments },
  { heading: "config", key: ({ config }) => config },
  { heading: "measured", isFigure: true, key: ({ measured }) => measured, cell: ({ tuning }) => tuning?.[1] },
  { heading: "autotuner", key: ({ tuning }) => tuning?.[0] },
  {
    heading: "compiled in",
    isFigure: true,
    key: ({ seconds }) => seconds,
    cell: ({ seconds }) => seconds != null && `${seconds.toFixed(2)} s`,
  },
  { heading: "warnings", isFigure: true, key: (compile) => warningCount(compile) || null },
  { heading: "findings", isFigure: true, key: ({ findings }) => findings.length || null },
];

/** @param {Compile} compile */
function menuLabel(compile) {
  const warnings = warningCount(compile) > 0 && `⚠ ${warningCount(compile)}`;
  const marks = new Set([hasRanks && `rank ${compile.process}`, trouble(compile), ...(compile.tuning ?? []), warnings]);
  const details = [...marks].filter(Boolean).join(", ");
  const apart = [compile.config, compile.argumentsDiffer && compile.arguments].filter(Boolean).join(", ");
  const end = apart.length > LONGEST_IN_MENU ? `${apart.slice(0, LONGEST_IN_MENU)}…` : apart;
  return `${numberOf(compile)}  ${indentOf(compile)}${compile.name}${details && ` (${details})`}${end && ` · ${end}`}`;
}

/** Those that have each word of the filter. */
function matching() {
  const words = fieldById("picker-filter").value.toLowerCase().split(/\s+/);
  const textOf = (/** @type {Compile} */ compile) =>
    [menuLabel(compile), compile.arguments, compile.config, warningCount(compile) ? "warnings" : ""]
      .join(" ")
      .toLowerCase();
  return sorted(COLUMNS, underParents, order).filter((compile) => {
    const text = textOf(compile);
    return words.every((word) => text.includes(word));
  });
}

function drawTable() {
  const [compiles, shown] = [matching(), currentScene().compile];
  /** @param {string} wanted */
  const reorder = (wanted) => {
    order = wanted;
    drawTable();
  };
  const table = sortableTable(COLUMNS, compiles, order, reorder, (compile, node) => {
    node.ariaCurrent = String(compile === shown);
    node.classList.toggle("winner", compile.tuning?.[0] === "chosen");
  });
  fill(byId("picker-table"), [table]);
  byId("picker-count").textContent = `${numeral(compiles.length)} of ${counted(report.compiles.length, "compile")}`;
}

export function openPicker(filter = "") {
  if (report.compiles.length < 2) return;
  fieldById("picker-filter").value = filter;
  drawTable();
  dialog.showModal();
  keepInView(byId("picker-table"), dialog.querySelector("tr[aria-current=true]"));
}

export function listCompiles() {
  fill(
    byId("compile"),
    underParents.map((compile) => element("option", { value: numberOf(compile) }, menuLabel(compile))),
  );
  byId("compile").hidden = byId("show-picker").hidden = report.compiles.length < 2;
  byId("show-picker").textContent = `All ${numeral(report.compiles.length)}`;
  bindMenu("compile", choose);
  byId("show-picker").addEventListener("click", () => openPicker());
  byId("close-picker").addEventListener("click", () => dialog.close());
  byId("picker-filter").addEventListener("input", drawTable);
  dialog.addEventListener("keydown", (event) => {
    const names = [...dialog.querySelectorAll("tbody button")].map((button) => /** @type {HTMLElement} */ (button));
    const at = names.findIndex((button) => button === event.target);
    if (event.key === "Enter" && event.target === byId("picker-filter")) names[0]?.click();
    else if (event.key === "ArrowDown") names[at + 1]?.focus();
    else if (event.key === "ArrowUp") (names[at - 1] ?? byId("picker-filter")).focus();
    else return;
    event.preventDefault();
  });
}
