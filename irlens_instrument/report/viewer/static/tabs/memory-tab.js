import { curveAt, isLive, readSpace } from "../data/memory.js";
import { state, update } from "../data/state.js";
import { bufferDetails } from "../widgets/buffer-details.js";
import { bufferList, drawBuffers, sourceSums } from "../widgets/buffer-table.js";
import { bindMenu } from "../widgets/controls.js";
import { byId, element, fieldById, fill } from "../widgets/dom.js";
import { pictureOf } from "../widgets/memory-pictures.js";
import { Plot } from "../widgets/plot.js";
import { byteSize, counted, numeral, percentage } from "../widgets/wording.js";

/** @import { Buffer, MemoryOverview, Space } from "../data/memory.js" */
/** @import { Scene } from "../data/passes.js" */

const MOST_FAULTS = 20;

export const plot = new Plot(/** @type {HTMLCanvasElement} */ (byId("memory-plot")));

/** @type {Space | undefined} */
let shownSpace;
/** @type {Buffer[]} */
let listed = [];
/** @type {Buffer | undefined} */
let chosen;

bindMenu("space");
byId("zoom-in").addEventListener("click", () => zoomAtPoint(0.5));
byId("zoom-out").addEventListener("click", () => zoomAtPoint(2));
byId("zoom-fit").addEventListener("click", () => plot.fit());
byId("to-peak").addEventListener("click", goToPeak);

/** @param {Scene} scene */
export async function drawMemory({ compile }) {
  const { memory } = compile;
  const number = memory.spaces[Number(state.space)] ? Number(state.space) : 0;
  const space = memory.spaces[number] && (await readSpace(memory.spaces[number]));
  const [earlierSpace, earlierChoice] = [shownSpace, chosen];
  [shownSpace, listed, chosen] = [space, [], space?.buffers.find(({ name }) => name === state.buffer)];
  drawMessages(memory);
  for (const id of ["memory-tools", "memory-caption", "memory-lists"]) byId(id).hidden = !space;
  byId("memory-plot").hidden = !space || !hasSteps(space);
  if (!space) return;
  if (space !== earlierSpace) {
    fill(
      byId("space"),
      memory.spaces.map(({ title }, n) => element("option", { value: n }, title)),
    );
  }
  fieldById("space").value = String(number);
  byId("memory-figures").textContent = figures(space);
  byId("memory-plot").ariaLabel = `${space.title}. ${figures(space)}`;
  const point = pointIn(space);
  // A kernel has few buffers, and all are listed.
  listed = space.schedule && hasSteps(space) ? space.buffers.filter((each) => isLive(each, point)) : space.buffers;
  byId("memory-point").textContent = pointSentence(space, point);
  byId("memory-legend").hidden = space.schedule !== null;
  if (hasSteps(space)) plot.show(pictureOf(space, { point, buffer: chosen, choose }), space);
  const step = hasSteps(space) ? point : null;
  drawBuffers(space, listed, { step, chosen }, `${state.compile}:${number}:${listed === space.buffers || point}`);
  if (chosen && chosen !== earlierChoice) {
    if (listed.includes(chosen)) bufferList.moveTo(listed.indexOf(chosen));
    if (!space.schedule && chosen.live) plot.reveal(isLive(chosen, point) ? point : chosen.live[0], middleOf(chosen));
  }
  fill(byId("buffer"), chosen ? await bufferDetails(compile, space, chosen) : sourceSums(space, step));
}

/**
 * @param {1 | -1} direction
 * @param {boolean} isLeap
 */
export function movePoint(direction, isLeap) {
  const distance = isLeap ? Math.ceil((plot.view.right - plot.view.left) / 10) : 1;
  if (shownSpace) goTo(pointIn(shownSpace) + direction * distance);
}

export function goToPeak() {
  if (shownSpace && shownSpace.peakAt !== null) goTo(shownSpace.peakAt);
}

/** On a map, the chosen buffer stays in sight too. @param {number} factor */
export function zoomAtPoint(factor) {
  if (!shownSpace || !hasSteps(shownSpace)) return;
  const point = pointIn(shownSpace);
  const step = chosen?.live && !shownSpace.schedule && !isLive(chosen, point) ? chosen.live[0] : point;
  const address = chosen ? middleOf(chosen) : plot.view.bottom;
  plot.reveal(step + 0.5, address);
  plot.zoom(factor, step + 0.5, address);
}

/** @param {1 | -1} direction */
export function stepThroughBuffers(direction) {
  const next = listed[listed.findIndex(({ name }) => name === state.buffer) + direction];
  if (next) update({ buffer: next.name });
}

/** @param {number} step */
function goTo(step) {
  choose(step);
  if (shownSpace) plot.reveal(pointIn(shownSpace) + 0.5);
}

/**
 * @param {number} step
 * @param {Buffer} [buffer]
 */
function choose(step, buffer) {
  if (!shownSpace || !hasSteps(shownSpace)) return;
  update({ point: String(clamped(shownSpace, step)), ...(buffer && { buffer: buffer.name }) });
}

/** @param {Space} space */
const hasSteps = ({ first, last }) => first <= last;

/** @type {(space: Space, step: number) => number} */
const clamped = ({ first, last }, step) => Math.max(first, Math.min(step, last));

/** @param {Space} space */
const pointIn = (space) => clamped(space, /^\d+$/.test(state.point) ? Number(state.point) : (space.peakAt ?? 0));

/** @param {Buffer} buffer */
const middleOf = ({ address, bytes }) => (address ?? 0) + (bytes ?? 0) / 2;

/** @param {MemoryOverview} memory */
function drawMessages({ faults, warnings, remarks }) {
  const sentences = faults
    .slice(0, MOST_FAULTS)
    .map(({ message, cause }) => (cause ? `${message}, ${cause}` : message));
  const more = faults.length > MOST_FAULTS ? [`The Findings tab has all ${numeral(faults.length)}.`] : [];
  fill(byId("memory-messages"), [
    ...[...sentences, ...more].map((text) => element("p.message.error", {}, text)),
    ...warnings.map((text) => element("p.message.warning", {}, text)),
    ...remarks.map((text) => element("p.message", {}, text)),
  ]);
}

/** @param {Space} space */
function figures({ total, limit, peak, unmerged, schedule, isEstimate }) {
  if (isEstimate) return `Estimated peak: ${byteSize(peak)}.`;
  /** @param {number | null} bytes */
  const amount = (bytes) => (schedule || bytes === null ? byteSize(bytes) : `${numeral(bytes)} B`);
  const share = total === null ? "" : ` (${percentage(total, limit)})`;
  return [
    `Reserved: ${amount(total)}${limit ? ` of ${amount(limit)}${share}` : ""}.`,
    `Peak: ${amount(peak)}.`,
    unmerged ? `Without reuse: ${amount(unmerged)}.` : "",
  ].join(" ");
}

/**
 * @param {Space} space
 * @param {number} point
 */
function pointSentence(space, point) {
  if (!hasSteps(space)) return `${counted(listed.length, "buffer")}, whose lifetimes are unknown`;
  const place = space.schedule
    ? `Step ${point}, ${space.schedule[point] ? `%${space.schedule[point]}` : "the end"}`
    : `Line ${point} of ${space.linesOf}`;
  const live = counted(listed.filter((each) => isLive(each, point)).length, "buffer");
  const bytes = space.curve.length ? `${byteSize(space.curve[curveAt(space, point)][1])} in ` : "";
  return `${place}${point === space.peakAt ? " (the peak)" : ""}: ${bytes}${live}`;
}
