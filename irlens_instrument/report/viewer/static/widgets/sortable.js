// A table whose headings sort it.

import { element } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * @template Row
 * @typedef {object} Column An empty one is left out.
 * @property {string} heading
 * @property {(row: Row) => string | number | null | undefined} key Rows without one come last, in either direction.
 * @property {(row: Row) => Child} [cell] By default, the key.
 * @property {boolean} [isFigure] It is aligned to the right, and first sorted from the largest down.
 */

/** @param {string | number | null | undefined} key */
const isKnown = (key) => key !== null && key !== undefined && key !== "";
const byName = new Intl.Collator("en", { numeric: true }).compare;

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {string} order A heading, with `-` in front for a falling order. Any other text keeps the rows as they are.
 */
export function sorted(columns, rows, order) {
  const column = columns.find(({ heading }) => heading === order.replace(/^-/, ""));
  if (!column) return rows;
  const direction = order.startsWith("-") ? -1 : 1;
  const known = rows.filter((row) => isKnown(column.key(row)));
  known.sort((one, other) => {
    const [first, second] = [column.key(one), column.key(other)];
    return direction * (typeof first === "string" ? byName(first, String(second)) : Number(first) - Number(second));
  });
  return [...known, ...rows.filter((row) => !isKnown(column.key(row)))];
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows Those to show, already in their order.
 * @param {string} order
 * @param {(order: string) => void} reorder A third click on a heading asks for the first order again.
 * @param {(row: Row, node: HTMLElement) => void} [adorn]
 */
export function sortableTable(columns, rows, order, reorder, adorn) {
  /** @param {Column<Row>} column */
  const headingOf = ({ heading, isFigure }) => {
    const turns = isFigure ? [`-${heading}`, heading, ""] : [heading, `-${heading}`, ""];
    const click = () => reorder(turns[turns.indexOf(order) + 1] ?? turns[0]);
    const direction = order === heading ? "ascending" : order === `-${heading}` ? "descending" : undefined;
    const button = element("button.sort", { click, title: `Sort by ${heading}` }, heading);
    return element(styled("th", isFigure), { scope: "col", "aria-sort": direction }, button);
  };
  return figureTable(columns, rows, adorn, headingOf);
}

/** @type {(tag: string, isFigure: boolean | undefined) => string} */
const styled = (tag, isFigure) => (isFigure ? `${tag}.figure` : tag);

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row, node: HTMLElement) => void} [adorn]
 * @param {(column: Column<Row>) => HTMLElement} headingOf
 */
export function figureTable(
  columns,
  rows,
  adorn,
  headingOf = ({ heading, isFigure }) => element(styled("th", isFigure), { scope: "col" }, heading),
) {
  const shown = columns.filter(({ key, cell }) => rows.some((row) => isKnown(key(row)) || cell?.(row)));
  const headings = shown.map(headingOf);
  const body = rows.map((row) => {
    const cells = shown.map((column) => {
      const content = column.cell ? column.cell(row) : String(column.key(row) ?? "");
      return element(styled("td", column.isFigure), { "data-column": column.heading }, content);
    });
    const node = element("tr", {}, ...cells);
    adorn?.(row, node);
    return node;
  });
  const table = element("table.figures", {}, element("thead", {}, element("tr", {}, ...headings)));
  const rest = table.appendChild(element("tbody"));
  for (const node of body) rest.append(node);
  return table;
}
