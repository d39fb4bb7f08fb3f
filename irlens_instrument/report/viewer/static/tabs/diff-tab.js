import { findFunction } from "../data/function-names.js";
import { currentScene, warningsOf, withNested } from "../data/passes.js";
import { report } from "../data/report.js";
import { amender, members, state, toggled, update } from "../data/state.js";
import { hasChanges, lineCounts } from "../diff/alignment.js";
import { diffContent } from "../diff/diff-content.js";
import { diffList, isSideBySide, moveToChange, showDiffRows } from "../diff/diff-lines.js";
import { diffRows, wholeRows } from "../diff/folding.js";
import { rowWith } from "../diff/landmarks.js";
import { narrowed } from "../diff/narrowing.js";
import { drawFromMenu, drawFunctionMenu } from "../diff/pickers.js";
import { carriedInto, rememberFolds } from "../diff/reading.js";
import { bindButtons, bindSwitch, showPressed } from "../widgets/controls.js";
import { byId, element, fill } from "../widgets/dom.js";
import { followingIn } from "../widgets/follow.js";
import { countMarks, neighbour } from "../widgets/pass-list.js";
import { copyAndSave } from "../widgets/saving.js";
import { metadataPattern } from "../widgets/syntax.js";
import { passLabel } from "../widgets/wording.js";

/** @import { ChosenFunction } from "../data/function-names.js" */
/** @import { Scene } from "../data/passes.js" */
/** @import { Pass } from "../data/report.js" */
/** @import { DiffContent } from "../diff/diff-content.js" */
/** @import { Folding, Side } from "../diff/folding.js" */
/** @import { Line } from "../diff/landmarks.js" */
/** @import { Narrowed } from "../diff/narrowing.js" */
/** @import { Carried } from "../diff/reading.js" */
/** @import { Extent } from "../widgets/headings.js" */

/** In milliseconds. */
const IDLE_AFTER = 120;

/** @type {{key: string, content: DiffContent} | undefined} */
let loadedDiff;
let readingAhead = 0;

const isExpanded = () => members(state.open).has("all");

bindButtons("mode");
bindButtons("layout");
bindSwitch("wrap");
bindSwitch("metadata");
byId("expand").addEventListener("click", () => update({ open: isExpanded() ? "" : "all" }));
byId("previous-change").addEventListener("click", () => moveToChange(-1));
byId("next-change").addEventListener("click", () => moveToChange(1));

/**
 * @param {Scene} wanted
 * @param {boolean} atLine
 * @returns {Promise<Extent>}
 */
export async function drawDiff(wanted, atLine) {
  const { mode, function: name, named } = state;
  const amend = amender();
  const scene = mode === "ir" ? { ...wanted, from: undefined } : wanted;
  const { compile, pass, from } = scene;
  const subject = JSON.stringify([report.compiles.indexOf(compile), pass.id, from?.id]);
  if (loadedDiff?.key !== subject + mode) loadedDiff = { key: subject + mode, content: await diffContent(scene, mode) };
  const { content } = loadedDiff;
  const target = atLine && state.line ? linkedLine(pass, content) : null;
  const filter = name ? await findFunction(scene, name, named) : null;
  const chosen = filter && (!target || hasLine(filter, content, target)) ? filter : null;
  const following = mode === "structure" ? null : await followingIn(scene);
  const shown = narrowed(content, chosen, from ? [] : (pass.inOtherBranches ?? []));
  // The clean diff, the text diff and the IR number their lines alike, so the reader's place holds among them.
  const view = JSON.stringify([
    report.compiles.indexOf(compile),
    pass.id,
    wanted.from?.id,
    shown.only,
    mode === "structure",
  ]);
  const carried = carriedInto(view);
  const { rows, open } = foldedRows(shown, target, carried);
  if (mode !== "structure") rememberFolds(view, rows, open);
  const targetRow = target ? rowWith(rows, target) : -1;
  const counts = shown.sections ? lineCounts(shown.sections) : undefined;
  amend({ open, function: chosen?.name ?? "", named: chosen?.named ?? "" });

  drawFunctionMenu(content, chosen);
  drawFromMenu(scene);
  byId("expand").textContent = isExpanded() ? "Fold all" : "Expand all";
  showPressed("layout", isSideBySide() ? "split" : "stacked");
  byId("metadata").hidden = !Object.values(content.languages).some(metadataPattern) || mode === "text";
  const absent = target && targetRow < 0 && `This view has no line ${state.line.split(":").at(-1)}.`;
  fill(byId("messages"), [
    ...passMessages(scene),
    ...[content.remark, shown.remark, absent].map((text) => text && element("p.message", {}, text)),
    shown.changes.length > 0 && element("ul.changes", {}, ...shown.changes.map((text) => element("li", {}, text))),
  ]);
  fill(byId("sides"), sideLabels(scene, counts));

  showDiffRows(rows, content, following, view);
  if (carried?.place) diffList.returnTo(carried.place);
  if (targetRow >= 0) diffList.reveal(targetRow);
  clearTimeout(readingAhead);
  readingAhead = setTimeout(readAhead, IDLE_AFTER);
  // The pass's own counts are those of the clean diff.
  return { from, only: shown.only, counts, isRecounted: mode !== "clean" && pass.status === "changed" && !!counts };
}

/** Opens the next pass's blobs while the user reads this one. */
async function readAhead() {
  const { compile } = currentScene();
  const pass = neighbour(1, (each) => each.diffs !== null);
  if (pass) await diffContent({ compile, pass, from: undefined }, state.mode);
}

/**
 * @param {Pass} pass
 * @param {DiffContent} content
 * @returns {Line}
 */
function linkedLine(pass, { sections }) {
  const [number, side] = state.line.split(":").reverse();
  const isInput = side === "before" && (sections !== null || pass.before !== pass.after);
  return { side: isInput ? "before" : "after", line: Number(number) - 1 };
}

/**
 * @param {ChosenFunction} chosen
 * @param {DiffContent} content
 * @param {Line} wanted
 */
const hasLine = (chosen, { functions }, { side, line }) =>
  functions[side].some(({ name, start, stop }) => name === chosen[side] && start <= line && line < stop);

/**
 * `open` is the choice of open folds, with those that would hide `target` or what the last mode showed.
 * @param {Narrowed} shown
 * @param {Line | null} target
 * @param {Carried | null} carried
 */
function foldedRows({ sections, lines }, target, carried) {
  let open = state.open || (carried?.isExpanded ? "all" : "");
  if (!sections) return { rows: wholeRows(lines.start, lines.stop, "after"), open };
  const listed = members(open);
  /** @type {Folding["isOpen"]} */
  const isOpen = (fold, pairs) => {
    if (listed.has("all") !== listed.has(fold)) return true;
    const hasTarget = target !== null && pairs.some((pair) => pair[target.side] === target.line);
    const isWanted = hasTarget || (carried?.wasShown(pairs) ?? false);
    if (isWanted) open = toggled(open, fold);
    return isWanted;
  };
  const rows = diffRows(sections, { split: isSideBySide(), isOpen: sections.some(hasChanges) ? isOpen : null });
  return { rows, open };
}

/** @param {Scene} scene */
function passMessages({ pass, from }) {
  /** @type {(kind: string, texts: (string | null)[]) => HTMLElement[]} */
  const messages = (kind, texts) =>
    [...new Set(texts)]
      .filter(Boolean)
      .map((text) => element(`pre.message.${kind}`, {}, element("strong", {}, `${kind}: `), text));
  const unread = [from?.after ?? pass.before, pass.after].flatMap((number) => report.snapshots[number].warnings);
  return [
    ...messages(
      "error",
      withNested([pass]).map((each) => each.error),
    ),
    ...messages("warning", [...warningsOf(pass), ...unread]),
  ];
}

/**
 * @param {Scene} scene
 * @param {{added: number, removed: number} | undefined} counts None for one text with no diff.
 */
function sideLabels({ compile: { comparison }, pass, from }, counts) {
  /** @param {Pass} step */
  const outputOf = (step) => `${step.status === "failed" ? "Before" : "After"} ${passLabel(step)}`;
  const [before, after] =
    comparison?.pair.map((input) => comparison.inputs[input]) ??
    (from || !counts ? [outputOf(from ?? pass), outputOf(pass)] : ["Before", "After"]);
  /** @type {(label: string, step: Pass, side: Side, marks?: HTMLElement) => HTMLElement} */
  const labelled = (label, step, side, marks) => {
    const snapshot = report.snapshots[step[side]];
    const stem = `${step.id}_${step.name}${side === "before" || step.status === "failed" ? ".before" : ""}`;
    const saving = copyAndSave(snapshot, stem + report.languages[snapshot.language].suffix);
    return element("span", {}, element("span.label", { title: label }, label), saving, marks);
  };
  if (!counts) return [labelled(after, pass, "after")];
  return [
    labelled(`− ${before}`, from ?? pass, from ? "after" : "before"),
    labelled(`+ ${after}`, pass, "after", countMarks(counts)),
  ];
}
