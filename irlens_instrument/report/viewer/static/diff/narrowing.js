// The part of a diff that the function filter leaves, and what can be said of that part.

import { TREE } from "../widgets/syntax.js";
import { hasChanges, sectionsWithin } from "./alignment.js";

/** @import { ChosenFunction } from "../data/function-names.js" */
/** @import { Section } from "./alignment.js" */
/** @import { DiffContent } from "./diff-content.js" */

/**
 * @typedef {object} Narrowed
 * @property {Section[] | null} sections Null for one text with no diff.
 * @property {{start: number, stop: number}} lines Of that one text.
 * @property {string} only The function's name, or nothing if this is the whole program.
 * @property {string[]} changes
 * @property {string} remark
 */

/**
 * @param {DiffContent} content
 * @param {ChosenFunction | null} chosen
 * @param {string[]} inOtherBranches
 * @returns {Narrowed}
 */
export function narrowed({ sections, functions, after, languages, changes = [], changesIn }, chosen, inOtherBranches) {
  const left = inOtherBranches.filter((name) => !chosen || name === chosen.before);
  const continued = left.length ? `Continued in another branch: ${left.join(", ")}.` : "";
  if (!chosen || functions.before.length + functions.after.length === 0) {
    const remark = chosen ? "The function filter does not apply here: this is the whole program." : continued;
    return { sections, lines: { start: 0, stop: after.length }, only: "", changes, remark };
  }
  const old = functions.before.find(({ name }) => name === chosen.before);
  const next = functions.after.find(({ name }) => name === chosen.after);
  const shown = sections && sectionsWithin(sections, old, next);
  const { name } = chosen;
  let remark = continued;
  if (!remark && !(shown ? shown.length : next)) {
    remark =
      chosen.before !== null && chosen.after === null
        ? `${name} is not in the output.`
        : `There is no ${name} at this pass.`;
  } else if (shown?.length && !shown.some(hasChanges)) {
    if (languages.after === TREE) remark = `The structure of ${name} is the same.`;
    else if (shown.every(({ status }) => status === "no-op")) remark = `${name} did not change.`;
    else remark = `In ${name}, only names, numbering, source locations or a free order differ.`;
  }
  const isThere = Boolean(old ?? next);
  return {
    sections: shown,
    lines: next ?? { start: 0, stop: 0 },
    only: name,
    changes: (isThere && changesIn?.get(name)) || [],
    remark,
  };
}
