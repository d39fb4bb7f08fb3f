// The Memory tab's two tables: the buffers, and their sums by source line.

import { curveAt, isLive, sumsBySource } from "../data/memory.js";
import { lruCache } from "../data/report.js";
import { update } from "../data/state.js";
import { byId, element, fill, table } from "./dom.js";
import { baseName } from "./host.js";
import { sourceLink } from "./source-links.js";
import { Rows } from "./rows.js";
import { byteSize, counted, numeral, percentage } from "./wording.js";

/** @import { Buffer, Space } from "../data/memory.js" */
/** @import { Child } from "./dom.js" */

const MOST_SOURCES = 50;
/** In characters. A longer name, shape or source is cut. */
const WIDEST = 34;
/** The largest buffers decide the widths. The smallest are often tuples, whose shapes are long. */
const MEASURED = 100;

export const bufferList = new Rows(byId("buffers"));

const headings = element("div.row.buffer.headings");
bufferList.scroller.before(headings);

/** @type {(space: Space) => string} Each column is as wide as its longest text, if that leaves the last a third. */
const columnsOf = lruCache(4, ({ buffers }) => {
  const texts = buffers.slice(0, MEASURED).map(({ name, shape, source }) => [name, shape, baseName(source)]);
  const widths = [0, 1, 2].map((column) => Math.min(WIDEST, Math.max(6, ...texts.map((row) => row[column].length))));
  return `10ch 5ch ${widths.map((width) => `minmax(6ch, ${width + 0.2}ch)`).join(" ")} minmax(min(44ch, 35%), 1fr)`;
});

/**
 * @param {Space} space
 * @param {Buffer[]} buffers
 * @param {{step: number | null, chosen: Buffer | undefined}} selection `step` is null where no lifetime is known.
 * @param {string} view
 */
export function drawBuffers(space, buffers, { step, chosen }, view) {
  const isOfLive = !space.isKernel && step !== null && space.curve.length > 0;
  const whole = isOfLive ? space.curve[curveAt(space, step)][1] : space.total;
  byId("memory-lists").style.setProperty("--buffer-columns", columnsOf(space));
  fill(headings, [
    element("span.bytes", {}, "Bytes"),
    element("span.bytes", { title: isOfLive ? "Of the bytes that are live here" : "Of the reserved bytes" }, "Share"),
    ...["Buffer", "Shape", "Source", space.isKernel ? "Notes" : "Made by"].map((text) =>
      element("span.label", {}, text),
    ),
  ]);
  /** @param {number} n */
  const draw = (n) => {
    const buffer = buffers[n];
    const { name, bytes, shape, source, maker, rivals, over } = buffer;
    const reuse = space.isKernel && over.length > 0 && `over ${over[0].name}${over.length > 1 ? ", …" : ""}`;
    const remark = rivals.length ? `conflicts with ${rivals[0].name}` : [maker, reuse].filter(Boolean).join(", ");
    const node = element(
      "div.row.clickable.buffer",
      { click: () => bufferList.activate(n), "aria-current": buffer === chosen },
      element("span.bytes", {}, byteSize(bytes)),
      element("span.bytes", {}, percentage(bytes, whole)),
      element("span.label.buffer-name", { title: name }, name),
      element("span.label", { title: shape }, shape),
      element("span.label.ending", { title: source }, element("bdi", {}, source && sourceLink(source))),
      element(rivals.length ? "span.label.conflict" : "span.label", { title: remark }, remark),
    );
    node.classList.toggle("dim", step !== null && !isLive(buffer, step));
    return node;
  };
  bufferList.show({ count: buffers.length, draw, activate: (n) => update({ buffer: buffers[n].name }) }, view);
}

/**
 * @param {Space} space
 * @param {number | null} step
 * @returns {Child[]}
 */
export function sourceSums(space, step) {
  const sums = sumsBySource(space, step);
  /** @param {typeof sums} some */
  const total = (some) => some.reduce((sum, { bytes }) => sum + bytes, 0);
  const [whole, rest] = [total(sums), sums.slice(MOST_SOURCES)];
  const rows = sums
    .slice(0, MOST_SOURCES)
    .map(({ group, bytes, count }) => [
      byteSize(bytes),
      percentage(bytes, whole),
      numeral(count),
      group.startsWith("(") ? group : sourceLink(group),
    ]);
  return [
    element("h3", {}, step === null ? "By source line" : "Live here, by source line"),
    element("div.sums", {}, table(["Bytes", "Share", "Buffers", "Source"], rows)),
    rest.length > 0 && element("p.dim", {}, `And ${byteSize(total(rest))} in ${counted(rest.length, "more line")}.`),
  ];
}
