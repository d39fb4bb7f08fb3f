// A text in which the lines of the chosen source line are marked: the IR, or the machine code.

import { onChange, state } from "../data/state.js";
import { byId } from "../widgets/dom.js";
import { Rows, longestLength, numberedRow } from "../widgets/rows.js";
import { coloured, withoutMetadata } from "../widgets/syntax.js";

/**
 * @typedef {object} MarkedText
 * @property {string} name What tells it from other texts.
 * @property {string[]} lines
 * @property {string} language
 * @property {number[]} marked In order.
 * @property {boolean} [isWhole] Whether the marks are all of a function, since nothing finer is known.
 * @property {string} subject What is marked. When it changes, the pane scrolls.
 * @property {number} [chosen] A line to go to.
 * @property {number} [best] The one to go to otherwise.
 * @property {number} [main] Without either, and unless the cursor is on a marked line. By default, the first of those.
 * @property {(line: number) => void} choose
 */

export class MarkedLines {
  /** @type {number[] | null} The line of each row, if only some are shown. */
  #shown = null;
  /** @type {number[]} */
  #marked = [];
  #subject = "";

  /** @param {string} id */
  constructor(id) {
    this.rows = new Rows(byId(id));
    onChange(() => state.tab === "source" || (this.#subject = ""));
  }

  /** @param {MarkedText} text */
  show({ name, lines, language, marked, isWhole, subject, chosen, best, main, choose }) {
    const earlier = this.#lineOf(this.rows.cursor);
    const isMarked = new Set(marked);
    const wanted = chosen === undefined ? marked : [...new Set([...marked, chosen])].sort((one, other) => one - other);
    const shown = state.only === "on" ? wanted : null;
    const view = `${name}:${shown ? subject : ""}`;
    const isSameText = this.rows.view.startsWith(`${name}:`);
    const hasMoved = view !== this.rows.view || `${subject}:${chosen}:${best}` !== this.#subject;
    [this.#shown, this.#marked, this.#subject] = [shown, marked, `${subject}:${chosen}:${best}`];
    /** @param {number} row */
    const draw = (row) => {
      const line = this.#lineOf(row);
      const node = numberedRow(line, coloured(withoutMetadata(lines[line], language), language));
      node.classList.add("clickable");
      if (isMarked.has(line)) node.classList.add(isWhole ? "within" : "marked");
      node.addEventListener("click", () => getSelection()?.isCollapsed && this.rows.activate(row));
      return node;
    };
    const overflow = longestLength(lines) + 16 - this.rows.columns;
    const activate = (/** @type {number} */ row) => choose(this.#lineOf(row));
    this.rows.show({ count: (shown ?? lines).length, overflow, draw, activate }, view);
    // A click on a line marks it, and must not move it.
    const staying = isSameText && isMarked.has(earlier) && best === undefined ? earlier : undefined;
    const target = chosen ?? staying ?? best ?? main ?? marked[0];
    if (hasMoved && target !== undefined) this.#moveTo(target);
    else if (hasMoved) this.rows.dropCursor();
  }

  /** The line that the cursor is on, or else the first. */
  get cursorLine() {
    return Math.max(0, this.#lineOf(this.rows.cursor));
  }

  clear() {
    this.show({ name: "", lines: [], language: "", marked: [], subject: "", choose: () => {} });
  }

  /** Goes to the start of the next stretch of marked lines, or of the previous one. @param {1 | -1} direction */
  step(direction) {
    const starts = this.#marked.filter((line, n) => line !== this.#marked[n - 1] + 1);
    const from = this.#lineOf(Math.max(this.rows.position, -1));
    if (direction < 0) starts.reverse();
    if (starts.length) this.#moveTo(starts.find((line) => direction * (line - from) > 0) ?? starts[0]);
  }

  /** @param {number} line */
  #moveTo(line) {
    this.rows.moveTo(this.#shown ? this.#shown.indexOf(line) : line);
  }

  /** @param {number} row */
  #lineOf(row) {
    return this.#shown ? (this.#shown[row] ?? -1) : row;
  }
}
