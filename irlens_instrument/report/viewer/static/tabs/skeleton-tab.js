import { lineage } from "../data/passes.js";
import { lastAtMost, report } from "../data/report.js";
import { readSkeleton, skeletonText } from "../data/skeleton.js";
import { members, state, toggled, update } from "../data/state.js";
import { bindButtons } from "../widgets/controls.js";
import { byId, element, fill } from "../widgets/dom.js";
import { showLine } from "../widgets/follow.js";
import { sourceLink } from "../widgets/source-links.js";
import { Rows, longestLength, numberedRow } from "../widgets/rows.js";
import { TREE, coloured } from "../widgets/syntax.js";
import { timeCell, timesOf, timingSummary } from "../widgets/timing.js";
import { byteSize, counted, numeral, passLabel } from "../widgets/wording.js";

/** @import { Scene } from "../data/passes.js" */
/** @import { Compile, Pass, Snapshot } from "../data/report.js" */
/** @import { Skeleton } from "../data/skeleton.js" */
/** @import { Landmarks } from "../widgets/rows.js" */

export const skeletonList = new Rows(byId("skeleton"));

bindButtons("op");
byId("fold-skeleton").addEventListener("click", () =>
  update({ folded: members(state.folded).has("all") ? "" : "all" }),
);

/** @param {Scene} scene */
export async function drawSkeleton({ compile, pass }) {
  const times = timesOf(compile, pass);
  const snapshot = report.snapshots[pass.after];
  const skeleton = snapshot.skeleton === null ? null : await readSkeleton(snapshot.skeleton);
  const { labels = [], sources = [], depths = [], lines = [] } = skeleton ?? {};
  const folded = members(state.folded);
  const kept = skeleton ? filteredRows(skeleton, state.op) : [];
  const parents = new Set(kept.filter((row, n) => depths[kept[n + 1]] > depths[row]));
  const hasChildren = (/** @type {number} */ row) => parents.has(row);
  const isFolded = (/** @type {number} */ row) => (folded.has("all") && depths[row] > 0) !== folded.has(String(row));
  /** @type {number[]} */
  const shown = [];
  let hiddenBelow = Infinity;
  for (const row of kept) {
    if (depths[row] > hiddenBelow) continue;
    hiddenBelow = isFolded(row) ? depths[row] : Infinity;
    shown.push(row);
  }
  /** @param {number} row */
  const activate = (row) => {
    if (hasChildren(row)) update({ folded: toggled(state.folded, row) });
    else if (lines[row] >= 0) showLine(pass.id, "after", lines[row]);
  };
  /** @param {number} n */
  const draw = (n) => {
    const row = shown[n];
    const code = coloured(labels[row], TREE);
    const twist = hasChildren(row) ? (isFolded(row) ? "▸ " : "▾ ") : skeleton?.kinds[row] === "c" ? "⇄ " : "  ";
    // The label gives way, so that the source position is always in sight.
    const indentation = "  ".repeat(depths[row]);
    code.append(
      ...(times ? [timeCell(times, skeleton?.kinds[row] === "-" ? -1 : lines[row])] : []),
      element("span.step", { title: labels[row] }, indentation, element("span.twist", {}, twist), ...code.childNodes),
    );
    if (sources[row]) code.append(sourceLink(sources[row]));
    const node = numberedRow(lines[row], code);
    node.classList.add("clickable", skeleton?.kinds[row] === "c" ? "communication" : "plain");
    if (hasChildren(row)) node.ariaExpanded = String(!isFolded(row));
    node.addEventListener("click", () => getSelection()?.isCollapsed && skeletonList.activate(n));
    return node;
  };
  byId("fold-skeleton").textContent = folded.has("all") ? "Unfold all" : "Fold all";
  const later = state.op === "computation" ? null : laterCommunication(compile, pass);
  const absence = !skeleton
    ? "This IR has no skeleton."
    : !kept.length && state.op !== "all" && !later && `The skeleton has no ${state.op}.`;
  // The figures and the warnings scroll apart, so that neither can push the other out of sight.
  const figures = [...timingSummary(compile, pass), later, ...(skeleton ? totalsOf(skeleton, snapshot) : [])];
  const warnings = [...snapshot.warnings, ...((times && compile.timing?.warnings) || [])];
  fill(byId("totals"), [
    element("div.figures", {}, ...figures, absence && element("p.message", {}, absence)),
    warnings.length > 0 && element("div.doubts", {}, ...warnings.map((text) => element("p.message.warning", {}, text))),
  ]);
  const overflow = longestLength(skeleton ? skeletonText(skeleton) : []) + 12 - skeletonList.columns;
  /** @type {Landmarks} */
  const landmarks = { of: (n) => shown[n], find: (row) => lastAtMost(shown.length, (n) => shown[n], row) };
  skeletonList.show(
    { count: shown.length, overflow, draw, activate: (n) => activate(shown[n]), landmarks },
    String(pass.after),
  );
}

/**
 * Points to the passes that add communication, if the program ends with more than it has here.
 * @param {Compile} compile
 * @param {Pass} pass
 */
function laterCommunication(compile, pass) {
  const count = (/** @type {Pass} */ step) => report.snapshots[step.after].collectives;
  const last = compile.passes[compile.passes.length - 1];
  const steps = lineage(compile, last);
  const here = steps.findIndex(({ id }) => id === pass.id.split(".")[0]);
  const first = here >= 0 && steps.slice(here).find((step) => count(step) > count(pass));
  if (!first || count(last) <= count(pass)) return null;
  /** @type {(step: Pass, label: string) => HTMLElement} */
  const link = (step, label) => element("button.link", { click: () => update({ pass: step.id }) }, label);
  return element(
    "p.later",
    {},
    count(pass) ? "More communication comes later. " : "There is no communication yet. ",
    link(first, passLabel(first)),
    count(pass) ? " adds some, and " : " adds the first, and ",
    link(last, "the final IR"),
    ` runs ${counted(count(last), "collective")}.`,
  );
}

/**
 * The ops of one kind, with the loops, calls and conditions that lead to them.
 * @param {Skeleton} skeleton
 * @param {string} op
 */
function filteredRows({ kinds, depths, labels }, op) {
  const wanted = { communication: "cr", computation: "pr" }[op];
  if (!wanted) return [...depths.keys()];
  const kept = [];
  for (let row = depths.length - 1, below = 0; row >= 0; row--) {
    if (!wanted.includes(kinds[row]) && depths[row] >= below) continue;
    kept.push(row);
    // An `else` needs the branch before it, at its own depth.
    below = depths[row] + Number(/^(?:else|elif)\b/.test(labels[row]));
  }
  return kept.reverse();
}

/**
 * @param {Skeleton} skeleton
 * @param {Snapshot} snapshot
 */
function totalsOf({ totals, communication, computation }, snapshot) {
  if (totals.length === 0) return [];
  /** @type {(label: string, parts: string[]) => HTMLElement} */
  const total = (label, parts) => element("p", {}, element("strong", {}, `${label}: `), parts.join(", ") || "none");
  return [
    state.op !== "computation" &&
      totals.includes("communication") &&
      total(
        "Communication",
        communication.map(([op, count, bytes]) => `${numeral(count)} ${op} (${byteSize(bytes)})`),
      ),
    state.op !== "communication" &&
      totals.includes("computation") &&
      total(
        "Computation",
        computation.map(([op, count]) => `${numeral(count)} ${op}`),
      ),
    snapshot.lowerBound &&
      element("p.dim", {}, "A loop with an unknown trip count counts once, so these are lower bounds."),
  ];
}
