// One op's way through the passes, by the links that `irlens why` goes by. See lineage.py.

import { passesById, withNested } from "./passes.js";
import {
  isSameText,
  lastAtMost,
  linesWithIds,
  lruCache,
  readJson,
  readLineIds,
  report,
  runningSums,
} from "./report.js";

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
 * @typedef {{pass: string, what: string, snapshot: number, line: number}} Step `what` is empty if it left the op alone.
 * @typedef {{pass: Pass, side: Side, line: number}} PassLine
 * @typedef {{pass: Pass, what: string, text: string, place: PassLine | undefined}} Touch
 */

/** @type {(blob: number) => Promise<Runs>} */
const readRuns = lruCache(4, async (blob) => {
  const stored = await readJson(blob);
  return { ...stored, after: runningSums(stored.after), before: runningSums(stored.before) };
});

/**
 * The passes that touched a line. There are none if it is no op, or its snapshot is on no known way.
 * @param {Compile} compile
 * @param {PassLine} start
 * @returns {Promise<Touch[]>}
 */
export async function trailOf(compile, start) {
  const steps = await stepsOf(compile, start);
  /** @param {Step} step */
  const touchOf = async (step) => {
    const pass = passesById(compile).get(step.pass) ?? compile.passes[0];
    const [text] = await linesWithIds([(await readLineIds(report.snapshots[step.snapshot].text))[step.line]]);
    return { pass, what: step.what, text, place: placeOf(steps, step, pass) };
  };
  return Promise.all(steps.filter(({ what }) => what).map(touchOf));
}

/**
 * An op's line in the output of any pass, if its trail leads through that.
 * @param {Compile} compile
 * @param {PassLine} start
 * @param {Pass} pass
 */
export async function lineAfter(compile, start, pass) {
  if (isSameText(start.pass[start.side], pass.after)) return start.line;
  return (await stepsOf(compile, start)).find(({ snapshot }) => isSameText(snapshot, pass.after))?.line;
}

/**
 * Where an op is in an earlier pass's output. For the frontend, that is the first IR of the op's own language.
 * @param {Compile} compile
 * @param {PassLine} start
 * @param {Pass} pass
 */
export async function placeAfter(compile, start, pass) {
  const steps = await stepsOf(compile, start);
  const { language } = report.snapshots[start.pass[start.side]];
  const isFrontend = pass === compile.passes[0];
  const step = steps.find((step) =>
    isFrontend ? report.snapshots[step.snapshot].language === language : isSameText(step.snapshot, pass.after),
  );
  return step && placeOf(steps, step, (isFrontend && passesById(compile).get(step.pass)) || pass);
}

/**
 * Where to show a step. What a pass does around its nested ones leads to a text that is not its own output, so the op
 * is taken as that output has it, or else as the input does, or else as a nested pass does.
 * @param {Step[]} steps
 * @param {Step} step
 * @param {Pass} pass
 * @returns {PassLine | undefined}
 */
function placeOf(steps, step, pass) {
  const at = steps.indexOf(step);
  /** @type {(among: Step[], holder: Pass, side: Side) => PassLine[]} */
  const places = (among, holder, side) =>
    among
      .filter(({ snapshot }) => isSameText(snapshot, holder[side]))
      .map(({ line }) => ({ pass: holder, side, line }));
  return [
    ...places(steps.slice(at), pass, "after"),
    ...places(steps.slice(0, at + 1).reverse(), pass, "before"),
    ...withNested(pass.nested).flatMap((inner) => [
      ...places([step], inner, "after"),
      ...places([step], inner, "before"),
    ]),
  ][0];
}

/**
 * An op's line after each hop of its life.
 * @param {Compile} compile
 * @param {PassLine} start
 * @returns {Promise<Step[]>}
 */
async function stepsOf(compile, { pass, side, line }) {
  const way = compile.lineage ?? [];
  const [frontend] = compile.passes;
  const ends = [frontend.after, ...way.map((hop) => hop.after)];
  const top = Number.parseInt(pass.id, 10);
  // A pass may bring back an earlier text, so the nearest place with it is taken.
  const distance = (/** @type {number} */ n) => Math.abs(Number.parseInt(way[n - 1]?.pass ?? "0", 10) - top);
  const hasIt = (/** @type {number} */ n) => isSameText(ends[n], pass[side]);
  const [place] = [...ends.keys()].filter(hasIt).sort((m, n) => distance(m) - distance(n));
  const past = place === undefined ? null : await pastOf(way, place - 1, line, frontend);
  return past ? [...past, ...(await futureOf(way, place - 1, line))] : [];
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
    steps.unshift({ pass: hop.pass, what, snapshot: hop.after, line });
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
      end = [{ ...link, pass: hop.pass, snapshot: hop.after }, ...(await futureOf(way, number, link.line))];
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
