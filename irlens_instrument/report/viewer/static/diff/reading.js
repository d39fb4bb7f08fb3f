// What the reader keeps when the mode changes. Each mode has its own folds, so they are carried over by their lines.

import { members, state } from "../data/state.js";
import { diffList } from "./diff-lines.js";
import { landmarkIn } from "./landmarks.js";

/** @import { Place } from "../widgets/rows.js" */
/** @import { DiffRow } from "./folding.js" */
/** @import { LinePair } from "./line-pairs.js" */

/**
 * @typedef {object} Carried
 * @property {boolean} isExpanded
 * @property {(pairs: LinePair[]) => boolean} wasShown Whether a fold has lines that were unfolded or being read.
 * @property {Place | undefined} place
 */

/** The last drawing in a mode that shows lines of the IR. */
let last = { view: "", isExpanded: false, unfolded: /** @type {LinePair[][]} */ ([]) };
/** @type {Place | undefined} It outlasts a look at the structure. */
let lastPlace;
let lastMode = "";

/**
 * Call it before each drawing. Null unless this one shows the same lines as the last, in another mode.
 * @param {string} view
 * @returns {Carried | null}
 */
export function carriedInto(view) {
  const isNewMode = state.mode !== lastMode;
  lastMode = state.mode;
  if (!isNewMode) return null;
  if (diffList.view === last.view) lastPlace = diffList.place;
  if (view !== last.view) return null;
  const lines = { before: new Set(), after: new Set(last.unfolded.flat().map(({ after }) => after)) };
  const read = lastPlace && !lastPlace.isStart ? [lastPlace.landmark, lastPlace.cursor].map(landmarkIn) : [];
  for (const { side, line, isFold } of read) if (!isFold) lines[side].add(line);
  const wasShown = (/** @type {LinePair[]} */ pairs) =>
    pairs.some(
      ({ before, after }) => (after >= 0 && lines.after.has(after)) || (before >= 0 && lines.before.has(before)),
    );
  return { isExpanded: last.isExpanded, wasShown, place: lastPlace };
}

/**
 * @param {string} view
 * @param {DiffRow[]} rows
 * @param {string} open
 */
export function rememberFolds(view, rows, open) {
  const folds = rows.flatMap((row) => ("fold" in row ? [row] : []));
  // The whole IR has no folds, and leaves those of the diffs as they were.
  if (!folds.length && view === last.view) return;
  const isExpanded = members(open).has("all");
  last = {
    view,
    isExpanded,
    unfolded: isExpanded ? [] : folds.filter(({ isOpen }) => isOpen).map(({ pairs }) => pairs),
  };
}
