// The buffers of a memory space, as memory.py stores them. Lines count from 1.

import { lastAtMost, lruCache, readJson } from "./report.js";

/**
 * @typedef {object} MemoryOverview
 * @property {string[]} remarks
 * @property {string[]} warnings
 * @property {Fault[]} faults
 * @property {SpaceOverview[]} spaces
 *
 * @typedef {object} Fault
 * @property {string} message
 * @property {string} finding The message of the same fault among the findings, whose lines are those of the final IR.
 * @property {string} cause
 * @property {number | null} space
 * @property {string} [buffer]
 * @property {number | null} [line]
 *
 * @typedef {object} SpaceOverview
 * @property {string} title
 * @property {number | null} total
 * @property {number | null} limit
 * @property {number | null} peak
 * @property {number | null} peakAt
 * @property {boolean} isKernel Whether its steps are lines.
 * @property {boolean} isEstimate
 * @property {number | null} unmerged
 * @property {string | null} pass The one whose output has the lines of its buffers.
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
 * @property {string} group Its source, or else words in parentheses.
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
    group: texts[stored.groups[n]],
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

/** @type {(space: Space) => Buffer[]} Of those at one address, the newest comes first. */
const byAddress = lruCache(4, ({ buffers }) =>
  [...buffers].sort((a, b) => (a.address ?? -1) - (b.address ?? -1) || (b.live?.[0] ?? 0) - (a.live?.[0] ?? 0)),
);

/**
 * The live bytes of each source line, the most first. As in `irlens memory`, bytes that two buffers share count once,
 * and a result that is written in place takes those of its operand.
 * @param {Space} space
 * @param {number | null} step Null where no lifetime is known, for all buffers.
 */
export function sumsBySource(space, step) {
  /** @type {Map<string, {group: string, bytes: number, count: number}>} */
  const sums = new Map();
  let covered = 0;
  for (const buffer of byAddress(space)) {
    if (step !== null && !isLive(buffer, step)) continue;
    const { address, group } = buffer;
    let bytes = buffer.bytes ?? 0;
    if (address !== null && step !== null) {
      const end = address + bytes;
      bytes = end - Math.max(address, covered);
      covered = Math.max(covered, end);
    }
    if (bytes <= 0) continue;
    const sum = sums.get(group) ?? { group, bytes: 0, count: 0 };
    sum.bytes += bytes;
    sum.count++;
    sums.set(group, sum);
  }
  return [...sums.values()].sort((a, b) => b.bytes - a.bytes);
}
