// A list of any length, of which only the visible rows exist. It has a cursor, for the keyboard.

import { notePlace } from "../data/address.js";
import { lastAtMost } from "../data/report.js";
import { element } from "./dom.js";

/** @import { Child } from "./dom.js" */

/** In pixels, as `--row` in the style sheet. */
const ROW = 19;
/** Browsers limit an element's height, so a longer list scrolls faster. */
const TALLEST = 8_000_000;
const SPARE_ROWS = 3;

/**
 * @typedef {object} RowSource
 * @property {number} count
 * @property {(row: number) => HTMLElement} draw
 * @property {(row: number) => number} [height] In lines.
 * @property {number} [overflow] How many characters the longest row sticks out by.
 * @property {(row: number) => void} [activate]
 * @property {Landmarks} [landmarks] By default, a row is known by its number.
 *
 * @typedef {object} Landmarks How a row is found again among other rows of the same view.
 * @property {(row: number) => number | string} of It goes into the address, and has no `_`.
 * @property {(landmark: any) => number} find
 * @property {(row: number) => boolean} [isLine] Headings and folds come and go, and so make poor landmarks.
 *
 * @typedef {object} Place Where the reader is: a row, and how far below the top edge it is.
 * @property {string} [view] A link's place is for whatever the link shows.
 * @property {number | string} landmark
 * @property {number} y
 * @property {number | string | undefined} cursor The landmark of the cursor's row, if there is one.
 * @property {boolean} [isStart] Whether the reader has neither scrolled nor moved the cursor.
 */

/** @type {Landmarks} */
const BY_NUMBER = { of: (row) => row, find: (row) => Number(row) || 0 };

export class Rows {
  cursor = -1;
  view = "";
  /** @type {RowSource} */
  #source = { count: 0, draw: () => element("div") };
  #characterWidth = 0;
  /** @type {{place: Place, scrollTop: number, cursor: number} | undefined} It holds until the reader moves. */
  #kept;
  #tops = new Float64Array(1);
  /** @type {Map<number, HTMLElement>} */
  #drawn = new Map();
  #window = element("div.window");
  #extent = element("div.extent", {}, this.#window);
  #ruler = element("span.ruler", { "aria-hidden": true }, "0".repeat(100));

  /** @param {HTMLElement} scroller */
  constructor(scroller) {
    this.scroller = scroller;
    scroller.append(this.#extent, this.#ruler);
    scroller.addEventListener("scroll", () => this.#paint(), { passive: true });
    new ResizeObserver(() => this.#paint()).observe(scroller);
  }

  /** How many characters fit across. */
  get columns() {
    this.#characterWidth ||= this.#ruler.getBoundingClientRect().width / 100;
    return this.scroller.clientWidth / (this.#characterWidth || 1);
  }

  /**
   * @param {RowSource} source
   * @param {string} view What the rows are of. Another view starts at the top, and the same one keeps its place.
   */
  show(source, view) {
    const { count, height = () => 1, overflow = 0 } = source;
    const place = view === this.view ? this.place : undefined;
    [this.#source, this.view] = [source, view];
    this.#tops = new Float64Array(count + 1);
    for (let row = 0; row < count; row++) this.#tops[row + 1] = this.#tops[row] + height(row) * ROW;
    this.#extent.style.height = `${Math.min(this.#tops[count] + ROW, TALLEST)}px`;
    this.#extent.style.width = `calc(100% + ${Math.max(0, Math.ceil(overflow))}ch)`;
    if (this.#window.contains(document.activeElement)) this.scroller.focus();
    this.#drawn.clear();
    this.#window.replaceChildren();
    [this.cursor, this.#kept] = [-1, undefined];
    if (place && count) return this.returnTo(place);
    this.scroller.scrollTo(0, 0);
    this.#paint();
  }

  /**
   * The cursor's row if it is on the screen, or else the first line that is.
   * @returns {Place | undefined}
   */
  get place() {
    const { count, landmarks = BY_NUMBER } = this.#source;
    if (!count) return undefined;
    if (this.#kept?.scrollTop === this.scroller.scrollTop && this.#kept.cursor === this.cursor) return this.#kept.place;
    const offset = this.#offset;
    const [first, last] = [this.#rowAt(offset), this.#rowAt(offset + this.scroller.clientHeight - ROW)];
    const visible = Array.from({ length: last - first + 1 }, (_, n) => first + n);
    const whole = visible.find((row) => this.#tops[row] >= offset && (landmarks.isLine?.(row) ?? true));
    const row = visible.includes(this.cursor) && this.#tops[this.cursor] >= offset ? this.cursor : (whole ?? first);
    const cursor = this.cursor < 0 ? undefined : landmarks.of(this.cursor);
    const isStart = offset === 0 && cursor === undefined;
    return { view: this.view, landmark: landmarks.of(row), y: this.#tops[row] - offset, cursor, isStart };
  }

  /** @param {Place} place */
  returnTo(place) {
    const { view = this.view, landmark, cursor } = place;
    // A link may come from a taller window.
    const y = Math.min(place.y, this.scroller.clientHeight - ROW);
    const { count, landmarks = BY_NUMBER } = this.#source;
    if (view !== this.view || !count) return;
    const rowOf = (/** @type {unknown} */ wanted) => Math.max(0, Math.min(landmarks.find(wanted), count - 1));
    const row = rowOf(landmark);
    this.cursor = cursor === undefined ? -1 : rowOf(cursor);
    // The row may have become too short to reach into the screen from where it began.
    const height = this.#tops[row + 1] - this.#tops[row];
    this.scroller.scrollTop = (this.#tops[row] - Math.max(y, ROW - height)) / this.#speed;
    this.#kept = { place: { ...place, view }, scrollTop: this.scroller.scrollTop, cursor: this.cursor };
    this.#paint();
  }

  /** The cursor's row if it is on the screen, or else the one above the first that is. */
  get position() {
    const top = this.#tops[this.cursor] - this.#offset;
    return top >= 0 && top < this.scroller.clientHeight ? this.cursor : this.#rowAt(this.#offset + ROW) - 2;
  }

  /** Puts the cursor on a row, and scrolls if that is near an edge. @param {number} wanted */
  moveTo(wanted) {
    if (!this.#source.count) return;
    this.cursor = Math.max(0, Math.min(wanted, this.#source.count - 1));
    const [top, height] = [this.#tops[this.cursor], this.scroller.clientHeight];
    if (top < this.#offset || this.#tops[this.cursor + 1] > this.#offset + height - 3 * ROW) {
      this.scroller.scrollTop = (top - height / 3) / this.#speed;
    }
    this.#paint();
  }

  dropCursor() {
    this.cursor = -1;
    this.#paint();
  }

  /** Moves to a row, and sideways to the first thing that is marked on it. @param {number} row */
  reveal(row) {
    this.moveTo(row);
    const mark = this.#drawn.get(this.cursor)?.querySelector("mark");
    const [inner, outer] = [mark, mark?.closest(".text")].map((node) => node?.getBoundingClientRect());
    if (!inner || !outer || (inner.left >= outer.left && inner.right <= outer.right)) return;
    this.scroller.scrollLeft += inner.left - outer.left - outer.width / 3;
    this.#paint();
  }

  /** @param {number} row It gets the cursor, and so stays where it is on the screen. */
  activate(row = this.cursor) {
    [this.cursor, this.#kept] = [row, undefined];
    if (row >= 0) this.#source.activate?.(row);
  }

  get #speed() {
    const [total, visible] = [this.#tops[this.#source.count] + ROW, this.scroller.clientHeight];
    return total > TALLEST ? (total - visible) / (TALLEST - visible) : 1;
  }

  get #offset() {
    return this.scroller.scrollTop * this.#speed;
  }

  /** @param {number} y */
  #rowAt(y) {
    return lastAtMost(this.#source.count, (row) => this.#tops[row], y);
  }

  #paint() {
    const { scrollTop, scrollLeft, clientWidth, clientHeight } = this.scroller;
    const offset = this.#offset;
    const first = Math.max(0, this.#rowAt(offset) - SPARE_ROWS);
    const stop = Math.min(this.#source.count, this.#rowAt(offset + clientHeight) + 1 + SPARE_ROWS);
    for (const [row, node] of this.#drawn) {
      if (row >= first && row < stop) continue;
      node.remove();
      this.#drawn.delete(row);
    }
    let following = null;
    for (let row = stop - 1; row >= first; row--) {
      const node = this.#drawn.get(row) ?? this.#source.draw(row);
      if (!this.#drawn.has(row)) this.#window.insertBefore(node, following);
      this.#drawn.set(row, node);
      node.style.height = `${this.#tops[row + 1] - this.#tops[row]}px`;
      node.classList.toggle("cursor", row === this.cursor);
      following = node;
    }
    this.#window.style.transform = `translateY(${scrollTop - offset + this.#tops[first]}px)`;
    this.#window.style.width = `${clientWidth}px`;
    this.#window.style.setProperty("--shift", `${-scrollLeft}px`);
    notePlace();
  }
}

/**
 * A row with one line of code and its number.
 * @param {number} line
 * @param {Child[]} content
 */
export function numberedRow(line, ...content) {
  const number = element("span.number-of-line", {}, line < 0 ? "" : String(line + 1));
  return element("div.row", {}, element("div.cell", {}, number, element("div.text", {}, ...content)));
}

/** @param {string[]} lines */
export const longestLength = (lines) => lines.reduce((most, line) => Math.max(most, line.length), 0);
