// One op's way through the passes, by the links that `irlens why` goes by. See lineage.py.

import { passesById } from "./passes.js";
import { lastAtMost, linesWithIds, lruCache, readJson, readLineIds, report, runningSums } from "./report.js";

/** @import { Side } from "../diff/folding.js" */
/** @import { Compile, LineageHop, Pass } from "./report.js" */

/**
 * @typedef {object} Runs
 * @property {number[]} after The first line of each run, in order.
 * @property {number[]} before Its earlier line, or -1.
 * @property {number[]} counts
 * @property {number[]} events
 * @property {string[]} names Of the events.
 * @property {[after: number, before: number][]} combined The further parts of an instruction.
 * @property {[start: number, stop: number][]} parted The earlier lines that go on in another branch.
 * @property {number[]} doubtful The earlier lines that may live on, though no link shows it.
 *
 * @typedef {{pass: string, what: string, snapshot: number, line: number}} Step
 * @typedef {{pass: Pass, what: string, side: Side, line: number, text: string}} Touch
 */

/** @type {(blob: number) => Promise<Runs>} */
const readRuns = lruCache(4, async (blob) => {
  const stored = await readJson(blob);
  return { ...stored, after: runningSums(stored.after), before: runningSums(stored.before) };
});

/**
 * The passes that touched a line. There are none if it is no op, or its snapshot is on no known way.
 * @param {Compile} compile
 * @param {Pass} pass
 * @param {Side} side
 * @param {number} line
 * @returns {Promise<Touch[]>}
 */
export async function trailOf(compile, pass, side, line) {
  const way = compile.lineage ?? [];
  const [frontend] = compile.passes;
  const ends = [frontend.after, ...way.map((hop) => hop.after)];
  const top = Number.parseInt(pass.id, 10);
  // A pass may bring back an earlier text, so the nearest place with it is taken.
  const distance = (/** @type {number} */ n) => Math.abs(Number.parseInt(way[n - 1]?.pass ?? "0", 10) - top);
  // A pass may have a copy of its input, with the same text.
  const hasIt = (/** @type {number} */ n) => report.snapshots[ends[n]].text === report.snapshots[pass[side]].text;
  const [place] = [...ends.keys()].filter(hasIt).sort((m, n) => distance(m) - distance(n));
  const past = place === undefined ? null : await pastOf(way, place - 1, line, frontend);
  if (!past) return [];
  const passes = passesById(compile);
  const steps = [...past, ...(await futureOf(way, place - 1, line))];
  return Promise.all(steps.map((step) => touchOf(passes.get(step.pass) ?? frontend, step)));
}

/**
 * @param {LineageHop[]} way
 * @param {number} last The hop that gave the line, or -1.
 * @param {number} line
 * @param {Pass} frontend
 * @returns {Promise<Step[] | null>}
 */
async function pastOf(way, last, line, frontend) {
  const steps = [];
  for (let hop = way[last]; hop && line >= 0; hop = way[hop.follows]) {
    const link = await backward(hop, line);
    if (!link) return null;
    const what = link.what === "translated" && link.line < 0 ? "translated from the input" : link.what;
    if (what) steps.unshift({ pass: hop.pass, what, snapshot: hop.after, line });
    line = link.line;
  }
  return line < 0 ? steps : [{ pass: frontend.id, what: "in the input", snapshot: frontend.after, line }, ...steps];
}

/**
 * Of the branches of a fork, and of several ops that a line becomes, the first that is not removed is followed.
 * @param {LineageHop[]} way
 * @param {number} last
 * @param {number} line
 * @returns {Promise<Step[]>}
 */
async function futureOf(way, last, line) {
  /** @type {Step[]} */
  let end = [];
  for (const [number, hop] of way.entries()) {
    if (hop.follows !== last) continue;
    const links = await forward(hop, line);
    const what = links.length ? "" : await fateOf(hop, line);
    if (what && !end.length) end = [{ pass: hop.pass, what, snapshot: hop.before, line }];
    for (const link of links) {
      const step = link.what ? [{ ...link, pass: hop.pass, snapshot: hop.after }] : [];
      end = [...step, ...(await futureOf(way, number, link.line))];
      if (end.at(-1)?.what !== "removed") return end;
    }
  }
  return end;
}

/**
 * For a line that no link leads to. Empty if its function is not this hop's to keep.
 * @param {LineageHop} hop
 * @param {number} line
 */
async function fateOf(hop, line) {
  if (hop.links === null) return "lost";
  const { parted, doubtful } = await readRuns(hop.links);
  if (parted.some(([start, stop]) => start <= line && line < stop)) return "";
  return doubtful.includes(line) ? "lost" : "removed";
}

/**
 * A change between two nested passes is in no pass's input or output, and links to the top of its pass.
 * @param {Pass} pass
 * @param {Step} step
 * @returns {Promise<Touch>}
 */
async function touchOf(pass, { what, snapshot, line }) {
  const side = snapshot === pass.before && snapshot !== pass.after ? "before" : "after";
  const [text] = await linesWithIds([(await readLineIds(report.snapshots[snapshot].text))[line]]);
  return { pass, what, side, line: pass[side] === snapshot ? line : 0, text };
}

/**
 * @param {LineageHop} hop
 * @param {number} line
 */
async function backward(hop, line) {
  if (hop.links === null) return { what: "lost", line: -1 };
  const { after, before, counts, events, names } = await readRuns(hop.links);
  const n = lastAtMost(after.length, (each) => after[each], line);
  if (!(after[n] <= line && line < after[n] + counts[n])) return null;
  return { what: names[events[n]], line: before[n] < 0 ? -1 : before[n] + line - after[n] };
}

/**
 * A pass that moves an instruction may leave the original for a later one to remove, so the moved one comes first.
 * @param {LineageHop} hop
 * @param {number} line
 */
async function forward(hop, line) {
  if (hop.links === null) return [];
  const { after, before, counts, events, names, combined } = await readRuns(hop.links);
  const runs = [...after.keys()].filter((n) => before[n] >= 0 && before[n] <= line && line < before[n] + counts[n]);
  const links = [
    ...runs.map((n) => ({ what: names[events[n]], line: after[n] + line - before[n] })),
    ...combined.filter(([, part]) => part === line).map(([whole]) => ({ what: "combined", line: whole })),
  ];
  // Of what an op is lowered to, the loops and the preparations come first, and the work last.
  if (links.every(({ what }) => what === "lowered")) return links.reverse();
  const rank = (/** @type {string} */ what) => ["", "cloned"].indexOf(what);
  return links.sort((one, other) => rank(one.what) - rank(other.what));
}
