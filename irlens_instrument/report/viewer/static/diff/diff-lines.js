// Drawing the rows of a diff.

import { matchesOn } from "../data/matches.js";
import { lruCache } from "../data/report.js";
import { state, toggled, update } from "../data/state.js";
import { byId, element } from "../widgets/dom.js";
import { countMarks } from "../widgets/pass-list.js";
import { Rows } from "../widgets/rows.js";
import { coloured, differences, metadataPattern, withoutMetadata } from "../widgets/syntax.js";
import { lineCounts } from "./alignment.js";
import { cellsIn, isChange } from "./folding.js";
import { landmarksOf } from "./landmarks.js";
import { cutAround } from "./long-lines.js";

/** @import { Section } from "./alignment.js" */
/** @import { DiffContent } from "./diff-content.js" */
/** @import { Cell, DiffRow, Side } from "./folding.js" */

/** A wrapped line is cut after this many rows until the user asks for the rest. */
const MOST_WRAPS = 6;
const NARROWEST_SPLIT = 70;
const FREE_MOVE = "The same on both sides. It stands in another place, where the order is free.";

/**
 * @typedef {object} Following
 * @property {(cell: Cell) => string | null} nameOn The followed name, if this line has it.
 * @property {(cell: Cell, name: string) => void} start
 */

export const diffList = new Rows(byId("diff"));
/** @type {DiffRow[]} */
let rowsShown = [];
/** @type {Set<string>} */
const uncut = new Set();

/** @type {(language: string) => (lines: string[]) => string[]} Kept, since one pass's output is the next one's input. */
const stripped = lruCache(4, (language) =>
  lruCache(4, (lines) => lines.map((line) => withoutMetadata(line, language))),
);
/** @type {(lines: string[]) => string[]} A row's height is worked out from its number of characters. */
const untabbed = lruCache(4, (lines) => lines.map((line) => line.replaceAll("\t", "    ")));

export const isSideBySide = () => state.layout !== "stacked" && diffList.columns >= NARROWEST_SPLIT;

/**
 * @param {DiffRow[]} rows
 * @param {DiffContent} content
 * @param {Following | null} following
 * @param {string} view What the rows are of. The reader keeps their place for as long as it is the same.
 */
export function showDiffRows(rows, content, following, view) {
  rowsShown = rows;
  if (view !== diffList.view) uncut.clear();
  const wraps = state.wrap === "on";
  const isSplit = content.sections !== null && isSideBySide();
  const isStacked = content.sections !== null && !isSplit;
  const digits = String(Math.max(content.before.length, content.after.length)).length + 2;
  const columns = Math.max(16, Math.floor(diffList.columns / (isSplit ? 2 : 1)) - digits * (isStacked ? 2 : 1) - 3);
  diffList.scroller.classList.toggle("wrapped", wraps);
  diffList.scroller.style.setProperty("--columns", String(columns));
  diffList.scroller.style.setProperty("--digits", String(digits));
  const hidesMetadata = state.metadata !== "on" && state.mode !== "text";

  /** @param {Side} side */
  const displayed = (side) => {
    const language = content.languages[side];
    return (hidesMetadata && metadataPattern(language) ? stripped(language) : untabbed)(content[side]);
  };
  const texts = { before: displayed("before"), after: displayed("after") };
  /** @type {(side: Side, line: number) => string} */
  const textOf = (side, line) => texts[side][line];
  /** @param {Cell | null} cell */
  const lengthOf = (cell) => (cell ? textOf(cell.side, cell.line).length : 0);
  /** How far in a wrapped line goes on, so that the nesting stays visible. @param {Cell} cell */
  const hangOf = ({ side, line }) => Math.min(indentation(textOf(side, line)) + 2, columns >> 1);
  /** @param {Cell} cell */
  const roomFor = (cell) =>
    wraps && !uncut.has(cell.side + cell.line) ? columns + (MOST_WRAPS - 1) * (columns - hangOf(cell)) : Infinity;

  /**
   * What a search found on the line that it led to, or else what differs from the line's counterpart.
   * @param {Cell} cell
   */
  const highlights = ({ side, line, sign, mate }) => {
    const text = textOf(side, line);
    const found =
      state.found === "on" && state.line === `${side}:${line + 1}` ? matchesOn(content[side][line], text) : [];
    if (found.length || !sign || mate < 0) return { marks: found, places: found };
    return differences(text, textOf(side === "after" ? "before" : "after", mate), sign === "-");
  };

  /** @param {Cell | null} cell */
  const drawCell = (cell) => {
    if (!cell) return element("div.cell.absent");
    const { side, line, sign, mate, hasMoved } = cell;
    const text = textOf(side, line);
    const { marks, places } = highlights(cell);
    const showAll = () => uncut.add(side + line) && showDiffRows(rows, content, following, view);
    const code =
      text.length > roomFor(cell)
        ? cutAround(text, content.languages[side], marks, { places, room: roomFor(cell), showAll })
        : coloured(text, content.languages[side], marks);
    code.style.setProperty("--hang", `${hangOf(cell)}ch`);
    const followed = following?.nameOn(cell);
    for (const name of followed ? code.querySelectorAll(".name, .word") : []) {
      name.classList.toggle("followed", nameIn(name) === followed);
    }
    /** @param {MouseEvent} event */
    const click = ({ target }) => {
      const name = target instanceof Element && target.closest(".name, .word, .number-of-line");
      if (name && getSelection()?.isCollapsed)
        following?.start(cell, name.matches(".number-of-line") ? "" : nameIn(name));
    };
    const numbers = isStacked ? (sign === "-" ? [line, -1] : [sign ? -1 : mate, line]) : [line];
    return element(
      `div.cell.${side}.${{ "": "same", "-": "removed", "+": "added" }[sign]}`,
      { click },
      ...numbers.map((number) => element("span.number-of-line", {}, number >= 0 && String(number + 1))),
      hasMoved
        ? element("span.sign.dim", { title: FREE_MOVE }, "↕")
        : element("span.sign", {}, sign === "-" ? "−" : sign),
      element("div.text", {}, code),
    );
  };

  /** Opens or closes a fold, or follows each name on the line in turn. @param {DiffRow} row */
  const activate = (row) => {
    if ("fold" in row) return update({ open: toggled(state.open, row.fold) });
    const cell = "cells" in row && (row.cells[1] ?? row.cells[0]);
    if (!cell || !following) return;
    const code = coloured(textOf(cell.side, cell.line), content.languages[cell.side]);
    const names = [...new Set([...code.querySelectorAll(".name")].map(nameIn))];
    following.start(cell, names[(names.indexOf(following.nameOn(cell) ?? "") + 1) % names.length] ?? "");
  };

  const longest = wraps ? 0 : rows.reduce((most, row) => Math.max(most, ...cellsIn(row).map(lengthOf)), 0);
  /** @param {Cell | null} cell */
  const heightOf = (cell) => {
    if (!wraps || !cell || lengthOf(cell) <= columns) return 1;
    const wrapped = 1 + Math.ceil((lengthOf(cell) - columns) / (columns - hangOf(cell)));
    return wrapped > MOST_WRAPS && !uncut.has(cell.side + cell.line) ? MOST_WRAPS : wrapped;
  };
  diffList.show(
    {
      count: rows.length,
      overflow: longest - columns,
      height: (n) => Math.max(1, ...cellsIn(rows[n]).map(heightOf)),
      activate: (n) => activate(rows[n]),
      landmarks: landmarksOf(rows),
      draw: (n) => {
        const row = rows[n];
        if ("cells" in row) return element("div.row", {}, ...row.cells.map(drawCell));
        if ("section" in row) return sectionHeading(row.section);
        const attributes = { click: () => diffList.activate(n), "aria-expanded": row.isOpen };
        if (row.isOpen) return element("button.row.unfolded", attributes, `▾ ${row.label}`);
        return element("button.row.fold", attributes, `⋯ ${row.label}`);
      },
    },
    view,
  );
}

/** @param {1 | -1} direction */
export function moveToChange(direction) {
  for (let n = diffList.position + direction; n < rowsShown.length && (n >= 0 || direction > 0); n += direction) {
    if (isChange(rowsShown[n]) && !isChange(rowsShown[n - 1])) return diffList.reveal(n);
  }
}

/** @param {string} line */
function indentation(line) {
  let spaces = 0;
  while (line[spaces] === " ") spaces++;
  return spaces;
}

/** @param {Element} token */
const nameIn = (token) => (token.textContent ?? "").replace(/^%/, "");

/** @param {Section} section */
function sectionHeading(section) {
  const { name, oldName, status } = section;
  const counts = lineCounts([section]);
  return element(
    "div.row.section",
    {},
    element("strong", {}, name === oldName ? name : `${oldName} → ${name}`),
    status !== "changed" && element("span.badge", {}, status),
    counts.added + counts.removed > 0 && countMarks(counts),
  );
}
