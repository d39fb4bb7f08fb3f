// What the diff tab has to show for a pass, in the chosen mode.

import { readFunctions, readLines, report } from "../data/report.js";
import { readSkeleton, skeletonText, treeFunctions } from "../data/skeleton.js";
import { TREE } from "../widgets/syntax.js";
import { hasChanges, storedAlignment, storedStructure } from "./alignment.js";
import { alignTwoPasses } from "./two-passes.js";

/** @import { Scene } from "../data/passes.js" */
/** @import { Snapshot } from "../data/report.js" */
/** @import { Alignment, Section } from "./alignment.js" */

/**
 * @typedef {Omit<Alignment, "sections"> & Presentation} DiffContent
 *
 * @typedef {object} Presentation
 * @property {Section[] | null} sections Null for one text with no diff, which is then on both sides.
 * @property {{before: string, after: string}} languages
 * @property {string} remark
 */

const REMARKS = {
  input: "",
  changed: "Functions went to another branch, and no line changed.",
  "no-op": "This pass changed nothing. This is its input and its output.",
  failed: "This pass failed, and so has no output. This is its input.",
  unknown: "The dump lacks this pass's input or its output, so what it did is unknown. This is the side that it has.",
  renamed: "Only names, numbering, source locations or a free order differ. The text diff shows them.",
};

/**
 * @param {Scene} scene
 * @param {string} mode
 * @returns {Promise<DiffContent>}
 */
export async function diffContent(scene, mode) {
  const { pass, from } = scene;
  const { alignment, method } = await alignmentFor(scene, mode);
  if (alignment?.sections.some(hasChanges)) {
    const [before, after] = [from?.after ?? pass.before, pass.after].map((number) =>
      mode === "structure" ? TREE : report.snapshots[number].language,
    );
    return { ...alignment, languages: { before, after }, remark: method };
  }
  const { lines, language, functions } = await oneText(report.snapshots[pass.after], mode);
  return {
    ...alignment,
    before: lines,
    after: lines,
    languages: { before: language, after: language },
    sections: null,
    functions: { before: functions, after: functions },
    remark: whyNoDiff(scene, mode, alignment !== null),
  };
}

/**
 * @param {Scene} scene
 * @param {string} mode
 */
async function alignmentFor({ compile, pass, from }, mode) {
  if (from) return alignTwoPasses(compile, from, pass, mode);
  const blob = (mode === "clean" || mode === "text" || mode === "structure" ? pass.diffs?.[mode] : null) ?? null;
  if (blob === null) return { alignment: null, method: "" };
  return { alignment: await (mode === "structure" ? storedStructure(blob) : storedAlignment(pass, blob)), method: "" };
}

/**
 * @param {Snapshot} snapshot
 * @param {string} mode
 */
async function oneText(snapshot, mode) {
  if (mode !== "structure" || snapshot.skeleton === null) {
    const [lines, functions] = await Promise.all([readLines(snapshot.text), readFunctions(snapshot)]);
    return { lines, language: snapshot.language, functions };
  }
  const skeleton = await readSkeleton(snapshot.skeleton);
  const lines = skeletonText(skeleton);
  return { lines, language: TREE, functions: treeFunctions(skeleton.functions, lines.length) };
}

/**
 * @param {Scene} scene
 * @param {string} mode
 * @param {boolean} wasCompared
 */
function whyNoDiff({ compile, pass, from }, mode, wasCompared) {
  if (mode === "ir") return ["failed", "unknown"].includes(pass.status) ? REMARKS[pass.status] : "";
  if (from && pass.status === "unknown" && Number(from.id) + 1 === Number(pass.id)) return REMARKS.unknown;
  if (from && report.snapshots[from.after].text === report.snapshots[pass.after].text) {
    return "The two outputs do not differ.";
  }
  if (mode === "structure" && !wasCompared && (from || pass.diffs)) return "This IR has no structure to compare.";
  if (mode === "structure" && (from || pass.status === "changed")) return "The structure is the same.";
  if (mode === "text" && (from || pass.status === "renamed")) {
    return "No line differs within a function. The functions come in another order, or the text ends differently.";
  }
  if (compile.comparison && pass.status === "no-op") return "Both compiles have this IR here.";
  return REMARKS[from ? "renamed" : pass.status];
}
