// The buffers of a memory space, as memory.py stores them. Lines count from 1.

import { lastAtMost, lruCache, readJson } from "./report.js";

/**
 * @typedef {object} MemoryOverview
 * @property {string[]} remarks
 * @property {string[]} warnings
 * @property {string[]} faults
 * @property {SpaceOverview[]} spaces
 *
 * @typedef {object} SpaceOverview
 * @property {string} title
 * @property {number | null} total
 * @property {number | null} limit
 * @property {number | null} peak
 * @property {number | null} peakAt
 * @property {boolean} isEstimate
 * @property {number | null} unmerged
 * @property {[pass: string, shift: number] | null} place Where the lines of its buffers can be read.
 * @property {string} linesOf Which IR its lines are those of, in words.
 * @property {number} data
 *
 * @typedef {object} Buffer
 * @property {string} name
 * @property {number | null} bytes
 * @property {number | null} offset
 * @property {number | null} address With the space's allocations laid end to end.
 * @property {[first: number, last: number] | null} live
 * @property {number | null} stages
 * @property {number[]} lines
 * @property {string} shape
 * @property {string} maker
 * @property {string} source
 * @property {string} opName
 * @property {Buffer[]} over Those that held its bytes last.
 * @property {Buffer[]} rivals Those that it is in conflict with.
 *
 * @typedef {object} SpaceData
 * @property {Buffer[]} buffers The largest first.
 * @property {[step: number, bytes: number][]} curve
 * @property {string[] | null} schedule Without one, the steps are lines.
 * @property {number} first
 * @property {number} last
 *
 * @typedef {SpaceOverview & SpaceData} Space
 */

/** @type {(overview: SpaceOverview) => Promise<Space>} */
export const readSpace = lruCache(4, async (overview) => {
  const stored = await readJson(overview.data);
  const { texts, curve, schedule } = stored;
  /** @type {Buffer[]} */
  const buffers = stored.names.map((/** @type {string} */ name, /** @type {number} */ n) => ({
    name,
    bytes: stored.bytes[n],
    offset: stored.offsets[n],
    address: stored.addresses[n],
    live: stored.live[n],
    stages: stored.stages[n],
    lines: stored.lines[n],
    shape: texts[stored.shapes[n]],
    maker: texts[stored.makers[n]],
    source: texts[stored.sources[n]],
    opName: texts[stored.opNames[n]],
    over: [],
    rivals: [],
  }));
  for (const [n, earlier] of Object.entries(stored.over)) {
    buffers[Number(n)].over = earlier.map((/** @type {number} */ each) => buffers[each]);
  }
  for (const [writer, victim] of stored.conflicts) {
    buffers[writer].rivals.push(buffers[victim]);
    buffers[victim].rivals.push(buffers[writer]);
  }
  let [first, last] = [Infinity, -Infinity];
  for (const { live } of buffers) if (live) [first, last] = [Math.min(first, live[0]), Math.max(last, live[1])];
  return { ...overview, buffers, curve, schedule, first, last };
});

/**
 * @param {Buffer} buffer
 * @param {number} step
 */
export const isLive = ({ live }, step) => live !== null && live[0] <= step && step <= live[1];

/**
 * The position in the curve of what is live at a step.
 * @param {Space} space
 * @param {number} step
 */
export const curveAt = ({ curve }, step) => lastAtMost(curve.length, (n) => curve[n][0], step);
