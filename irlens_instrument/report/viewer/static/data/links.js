// Where each line of one snapshot went in another. Links of successive passes can be joined end to end.

import { SAME, pairsOfRuns } from "../diff/line-pairs.js";
import { commonItems } from "../diff/sequences.js";
import { lineage, route } from "./passes.js";
import { isSameText, readJson, readLineIds, report, runningSums } from "./report.js";

/** @import { Compile, LineageHop, Pass } from "./report.js" */

/** The line was added, or removed. */
export const UNMATCHED = -1;
/** The diff says nothing of the line: it is a table of source positions, or went down another branch. */
export const UNSEEN = -2;

/**
 * @typedef {object} Links
 * @property {Int32Array} forward
 * @property {Int32Array} backward
 * @property {Uint8Array} edited By the line of the second snapshot.
 *
 * @typedef {{pass: Pass | null, before: number, after: number, gap?: number}} Hop
 *   With no pass, it leads to an input that is not the previous output. `gap` is the blob that has its diff, if any.
 * @typedef {Hop & {isBackward: boolean}} Leg
 */

/**
 * @param {number} before
 * @param {number} after
 * @param {number} filler
 * @returns {Links}
 */
export function emptyLinks(before, after, filler) {
  const [forward, backward] = [before, after].map((length) => new Int32Array(length).fill(filler));
  return { forward, backward, edited: new Uint8Array(after) };
}

/**
 * @param {Links} links
 * @param {number} i
 * @param {number} j
 * @param {boolean} edited
 */
export function connect(links, i, j, edited) {
  if (i >= 0) links.forward[i] = j;
  if (j >= 0) [links.backward[j], links.edited[j]] = [i, Number(edited)];
}

/**
 * Each change of snapshot on the way from `start` through `steps` to `end`.
 * @param {Compile} compile
 * @param {number} start
 * @param {Pass[]} steps
 * @param {number} end
 */
function hopsThrough({ lineage: way = [] }, start, steps, end) {
  /** @type {Hop[]} */
  const hops = [];
  let at = start;
  for (const pass of steps) {
    if (pass.before !== at) hops.push(...gapsBetween(way, at, pass.before));
    if (pass.diffs) hops.push({ pass, before: pass.before, after: pass.after });
    at = pass.after;
  }
  if (end !== at) hops.push(...gapsBetween(way, at, end));
  return hops;
}

/**
 * What happened between two snapshots that no pass's diff joins, such as a pass's input and that of its first nested one.
 * @param {LineageHop[]} way
 * @param {number} before
 * @param {number} after
 * @returns {Hop[]}
 */
function gapsBetween(way, before, after) {
  for (const last of isSameText(before, after) ? [] : way.filter((hop) => isSameText(hop.after, after))) {
    const hops = [];
    for (let hop = last; hop?.isGap && hop.links !== null; hop = way[hop.follows]) {
      hops.unshift({ pass: null, before: hop.before, after: hop.after, gap: hop.links });
      if (isSameText(hop.before, before)) return hops;
    }
  }
  return [{ pass: null, before, after }];
}

/**
 * Each function's old and new name, where they differ.
 * @param {Hop} hop
 * @returns {Promise<[string | null, string | null][]>}
 */
export async function renamingsOf({ pass, gap }) {
  if (gap !== undefined) return (await readJson(gap)).gap.renamings;
  const blob = pass?.diffs?.renamings ?? null;
  return blob === null ? [] : readJson(blob);
}

/**
 * The way from one pass's output to another's: back to the last output that both come from, and on from there.
 * @param {Compile} compile
 * @param {Pass} from
 * @param {Pass} to
 * @returns {Leg[]}
 */
export function legsBetween(compile, from, to) {
  for (const fork of [to, ...lineage(compile, from).reverse()]) {
    const [back, onwards] = [route(compile, fork, from), route(compile, fork, to)];
    if (!back || !onwards) continue;
    return [
      ...hopsThrough(compile, fork.after, back, from.after)
        .map((hop) => ({ ...hop, isBackward: true }))
        .reverse(),
      ...hopsThrough(compile, fork.after, onwards, to.after).map((hop) => ({ ...hop, isBackward: false })),
    ];
  }
  return [{ pass: null, before: from.after, after: to.after, isBackward: false }];
}

/** In the leg's direction. What went down another branch counts as removed. @param {Leg} leg */
export async function linksAlong(leg) {
  const links = await linksOf(leg);
  if (!leg.isBackward) return links;
  const { forward, backward, edited } = links;
  return { forward: backward, backward: forward, edited: Uint8Array.from(forward, (line) => edited[line] ?? 0) };
}

/** @param {Hop} hop */
async function linksOf({ pass, before, after, gap }) {
  const [first, second] = [report.snapshots[before], report.snapshots[after]];
  const blob = pass?.diffs ? (pass.diffs.unforked ?? pass.diffs.clean) : gap;
  if (blob === undefined) return plainLinks(await readLineIds(first.text), await readLineIds(second.text));
  const stored = pass ? await readJson(blob) : (await readJson(blob)).gap.clean;
  const links = emptyLinks(first.lines, second.lines, UNSEEN);
  for (const pair of pairsOfRuns(stored.runs).flat()) connect(links, pair.before, pair.after, pair.kind !== SAME);
  const [removed, added] = stored.moved.map(runningSums);
  for (let n = 0; n < removed.length; n++) connect(links, removed[n], added[n], true);
  return links;
}

/**
 * Equal lines are linked, and so are those of two gaps that are equally long.
 * @template Line
 * @param {Line[]} before
 * @param {Line[]} after
 */
export function plainLinks(before, after) {
  const links = emptyLinks(before.length, after.length, UNMATCHED);
  let [i, j] = [0, 0];
  for (const [nextI, nextJ] of [...commonItems(before, after), [before.length, after.length]]) {
    if (nextI - i === nextJ - j) while (i < nextI) connect(links, i++, j++, true);
    if (nextI < before.length) connect(links, nextI, nextJ, false);
    [i, j] = [nextI + 1, nextJ + 1];
  }
  return links;
}

/**
 * @param {Links} first
 * @param {Links} second
 * @returns {Links}
 */
export function joined(first, second) {
  return {
    forward: first.forward.map((line) => (line < 0 ? line : second.forward[line])),
    backward: second.backward.map((line) => (line < 0 ? line : first.backward[line])),
    edited: second.edited.map((edited, j) => edited | (first.edited[second.backward[j]] ?? 0)),
  };
}
