// The names that a snapshot defines, and its source positions, as `_symbols` in snapshots.py writes them.

import { isSamePlace } from "./files.js";
import { lruCache, readJson, readLines, runningSums } from "./report.js";

/** @import { Snapshot } from "./report.js" */

/** @typedef {{name: string, line: number, uses: number[]}} Definition */

/** @type {(snapshot: Snapshot) => Promise<Definition[]>} */
export const readDefinitions = lruCache(4, async (snapshot) => {
  const [stored, lines] = await Promise.all([readJson(snapshot.symbols), readLines(snapshot.text)]);
  return runningSums(stored.lines).map((line, n) => {
    const [start, stop] = [stored.columns[n], stored.columns[n] + stored.lengths[n]];
    // Python counts code points, of which each takes at most two units here.
    const name = [...lines[line].slice(0, 2 * stop)].slice(start, stop).join("");
    return { name, line, uses: stored.uses[n].map((/** @type {number} */ distance) => line + distance) };
  });
});

/** @type {(snapshot: Snapshot, line: number) => Promise<string | undefined>} */
export async function sourceOf(snapshot, line) {
  const stored = await readJson(snapshot.symbols);
  const place = stored.places[stored.placeOfLine[runningSums(stored.placedLines).indexOf(line)]];
  return place && stored.frames[place[0]];
}

/**
 * The lines of the ops that a `file:line` made, itself or by a call. The file may be the tail of its path.
 * @param {Snapshot} snapshot
 * @param {string} position
 */
export async function linesFrom(snapshot, position) {
  const stored = await readJson(snapshot.symbols);
  const wanted = position.replace(/^\.\//, "");
  /** @type {boolean[]} */
  const named = stored.frames.map((/** @type {string} */ source) => isSamePlace(source, wanted));
  if (!named.includes(true)) return [];
  const stacks = stored.places.map((/** @type {number[]} */ stack) => stack.some((frame) => named[frame]));
  return runningSums(stored.placedLines).filter((_, n) => stacks[stored.placeOfLine[n]]);
}
