// The two pictures of a memory space: the live bytes over a schedule, and a kernel's map of address against lifetime.

import { curveAt, isLive } from "../data/memory.js";
import { byteSize, numeral } from "./wording.js";

/** @import { Buffer, Space } from "../data/memory.js" */
/** @import { Frame, Picture } from "./plot.js" */

/**
 * @typedef {object} Selection
 * @property {number} point
 * @property {Buffer | undefined} buffer
 * @property {(point: number, buffer?: Buffer) => void} choose
 */

/** The picture reaches up to the limit, but to no more than this many times the total, lest the buffers vanish. */
const FURTHEST_LIMIT = 6;
const HEADROOM = 1.08;
/** In pixels. */
const SMALLEST_OUTLINED = 4;

/**
 * @param {Space} space
 * @param {Selection} selection
 * @returns {Picture}
 */
export function pictureOf(space, selection) {
  const isMap = space.schedule === null;
  let used = space.total ?? 0;
  for (const { address, bytes } of space.buffers) used = Math.max(used, (address ?? 0) + (bytes ?? 0));
  const top = Math.max(used, Math.min(space.limit ?? 0, FURTHEST_LIMIT * used));
  const margin = isMap ? 1 : 0;
  return {
    whole: { left: space.first - margin, right: space.last + 1 + margin, bottom: 0, top: Math.max(top, 1) * HEADROOM },
    zoomsVertically: isMap,
    yLabel: byteSize,
    paint: (frame) => {
      (isMap ? paintMap : paintCurve)(frame, space);
      paintLevels(frame, space);
    },
    mark: (frame) => {
      if (selection.buffer) (isMap ? outline : paintBand)(frame, selection.buffer);
      paintMarkers(frame, space, selection.point);
    },
    pick: (x, y) => selection.choose(Math.floor(x), isMap ? bufferAt(space, x, y) : undefined),
    describe: (x, y) => (isMap ? bufferAt(space, x, y)?.name : space.schedule?.[Math.floor(x)]) ?? "",
  };
}

/**
 * The smallest, which is painted last.
 * @param {Space} space
 * @param {number} x
 * @param {number} y
 */
function bufferAt({ buffers }, x, y) {
  return [...buffers].reverse().find((each) => {
    const { address, bytes } = each;
    return isLive(each, Math.floor(x)) && address !== null && address <= y && y < address + (bytes ?? 0);
  });
}

/**
 * Each column of pixels shows the most that is live in it, so that no spike is lost.
 * @param {Frame} frame
 * @param {Space} space
 */
function paintCurve({ pen, view, area, x, y, colour }, space) {
  const { curve } = space;
  const heights = new Float64Array(Math.ceil(area.right) + 1);
  for (let n = curveAt(space, view.left); n + 1 < curve.length && curve[n][0] < view.right; n++) {
    const [start, stop] = [Math.max(area.left, x(curve[n][0])), Math.min(area.right, x(curve[n + 1][0]))];
    for (let at = Math.floor(start); at < stop; at++) heights[at] = Math.max(heights[at], curve[n][1]);
  }
  pen.beginPath();
  pen.moveTo(area.left, area.bottom);
  for (let at = area.left; at < area.right; at++) {
    pen.lineTo(at, y(heights[at]));
    pen.lineTo(at + 1, y(heights[at]));
  }
  pen.lineTo(area.right, area.bottom);
  [pen.fillStyle, pen.strokeStyle] = [colour("buffer"), colour("accent")];
  pen.fill();
  pen.stroke();
}

/**
 * As high as the buffer is large, for as long as it is live.
 * @param {Frame} frame
 * @param {Buffer} chosen
 */
function paintBand({ pen, area, x, y, colour }, chosen) {
  if (!chosen.live) return;
  const [left, height] = [x(chosen.live[0]), Math.max(3, area.bottom - y(chosen.bytes ?? 0))];
  pen.fillStyle = colour("found");
  pen.fillRect(left, area.bottom - height, Math.max(3, x(chosen.live[1] + 1) - left), height);
}

/**
 * @param {Frame} frame
 * @param {Space} space
 */
function paintMap(frame, { buffers }) {
  const { pen, area, colour } = frame;
  const [plain, reusing, faulty] = ["buffer", "buffer-reusing", "buffer-faulty"].map(colour);
  const [border, text] = ["accent", "text"].map(colour);
  /** The size of the last box that began at each pixel. Of many that fall on the same pixels, one is painted. */
  const painted = new Int32Array((area.right + 1) * (area.bottom + 1));
  let filling = "";
  /** The canvas parses a colour each time that it is set. @param {string} wanted */
  const fillWith = (wanted) => wanted === filling || (pen.fillStyle = filling = wanted);
  pen.strokeStyle = border;
  for (const buffer of buffers) {
    const box = boxOf(frame, buffer);
    if (!box) continue;
    const [left, top, width, height] = box;
    const [corner, size] = [top * (area.right + 1) + left, (width << 16) | height];
    if (painted[corner] === size) continue;
    painted[corner] = size;
    fillWith(buffer.rivals.length ? faulty : buffer.over.length ? reusing : plain);
    pen.fillRect(left, top, width, height);
    if (Math.min(width, height) < SMALLEST_OUTLINED) continue;
    pen.strokeRect(left + 0.5, top + 0.5, width - 1, height - 1);
    paintStages(frame, buffer, left, width);
    if (height < 14 || width < 14) continue;
    fillWith(text);
    pen.fillText(buffer.name.slice(0, Math.floor((width - 6) / 6.7)), left + 4, top + 12);
  }
  [pen.strokeStyle, pen.lineWidth] = [colour("removed"), 2];
  for (const box of buffers.filter(({ rivals }) => rivals.length).map((buffer) => boxOf(frame, buffer))) {
    if (box) pen.strokeRect(...box);
  }
  pen.lineWidth = 1;
}

/**
 * @param {Frame} frame
 * @param {Buffer} chosen
 */
function outline(frame, chosen) {
  const [{ pen, colour }, box] = [frame, boxOf(frame, chosen)];
  [pen.strokeStyle, pen.lineWidth] = [colour("text"), 3];
  if (box) pen.strokeRect(...box);
  pen.lineWidth = 1;
}

/**
 * What is in sight of a buffer, in whole pixels.
 * @param {Frame} frame
 * @param {Buffer} buffer
 * @returns {[left: number, top: number, width: number, height: number] | null}
 */
function boxOf({ area, x, y }, { live, address, bytes }) {
  if (!live || address === null || !bytes) return null;
  const [left, right] = [Math.max(area.left, x(live[0])), Math.min(area.right, x(live[1] + 1))];
  const [top, bottom] = [Math.max(area.top, y(address + bytes)), Math.min(area.bottom, y(address))];
  if (left >= right || top >= bottom) return null;
  const [across, down] = [Math.round(left), Math.round(top)];
  return [across, down, Math.max(1, Math.round(right) - across), Math.max(1, Math.round(bottom) - down)];
}

/**
 * @param {Frame} frame
 * @param {Buffer} buffer
 * @param {number} left
 * @param {number} width
 */
function paintStages(frame, { address, bytes, stages }, left, width) {
  for (let stage = 1; stages && stage < Math.min(stages, 16); stage++) {
    const level = frame.y((address ?? 0) + ((bytes ?? 0) * stage) / stages);
    if (level > frame.area.top) dashed(frame, left, level, left + width, level);
  }
}

/**
 * @param {Frame} frame
 * @param {Space} space
 */
function paintLevels(frame, { total, limit }) {
  const { pen, area, view, y, colour } = frame;
  if (total !== null && total <= view.top) {
    pen.strokeStyle = colour("dim");
    dashed(frame, area.left, y(total), area.right, y(total));
    label(frame, `reserved ${byteSize(total)}`, area.left + 4, y(total) - 4, "dim");
  }
  if (limit === null) return;
  const level = Math.max(y(limit), area.top - 2);
  pen.fillStyle = colour("removed");
  if (limit <= view.top) pen.fillRect(area.left, level - 1, area.right - area.left, 2);
  const words = `limit ${numeral(limit)} B${limit > view.top ? " ↑" : ""}`;
  label(frame, words, area.right - pen.measureText(words).width - 4, level - 4, "removed");
}

/**
 * @param {Frame} frame
 * @param {Space} space
 * @param {number} point
 */
function paintMarkers(frame, { peak, peakAt }, point) {
  const { pen, area, x, colour } = frame;
  if (peakAt !== null) {
    const at = x(peakAt + 0.5);
    pen.strokeStyle = colour("warning");
    dashed(frame, at, 2, at, area.bottom);
    const words = `peak ${byteSize(peak)}`;
    label(
      frame,
      words,
      at > (area.left + area.right) / 2 ? at - pen.measureText(words).width - 5 : at + 5,
      11,
      "warning",
    );
  }
  pen.fillStyle = colour("text");
  pen.fillRect(Math.round(x(point + 0.5)), area.top, 1, area.bottom - area.top);
}

/** @type {(frame: Frame, words: string, left: number, baseline: number, colour: string) => void} */
function label({ pen, colour }, words, left, baseline, name) {
  pen.fillStyle = colour("background");
  pen.fillRect(left - 2, baseline - 10, pen.measureText(words).width + 4, 13);
  pen.fillStyle = colour(name);
  pen.fillText(words, left, baseline);
}

/** @type {(frame: Frame, x1: number, y1: number, x2: number, y2: number) => void} */
function dashed({ pen }, x1, y1, x2, y2) {
  pen.setLineDash([4, 4]);
  pen.beginPath();
  pen.moveTo(Math.round(x1) + 0.5, Math.round(y1) + 0.5);
  pen.lineTo(Math.round(x2) + 0.5, Math.round(y2) + 0.5);
  pen.stroke();
  pen.setLineDash([]);
}
