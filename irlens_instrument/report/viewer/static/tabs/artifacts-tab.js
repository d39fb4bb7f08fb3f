import { hasText, occurrences } from "../data/matches.js";
import { readLines } from "../data/report.js";
import { state, update } from "../data/state.js";
import { bindField } from "../widgets/controls.js";
import { byId, element, fill, keepInView } from "../widgets/dom.js";
import { Rows, longestLength, numberedRow } from "../widgets/rows.js";
import { copyAndSave } from "../widgets/saving.js";
import { coloured } from "../widgets/syntax.js";
import { counted, numeral } from "../widgets/wording.js";

/** @import { Scene } from "../data/passes.js" */
/** @import { Artifact } from "../data/report.js" */
/** @import { Child } from "../widgets/dom.js" */

export const artifactList = new Rows(byId("artifact"));
/** @type {number[]} */
let matchingLines = [];
let drawnQuery = "";

bindField("find", "artifact-query");
byId("previous-match").addEventListener("click", () => moveToMatch(-1));
byId("next-match").addEventListener("click", () => moveToMatch(1));

/**
 * @param {Scene} scene
 * @param {boolean} atLine
 */
export async function drawArtifacts({ compile: { artifacts } }, atLine) {
  const readable = artifacts.filter(({ text }) => text !== null);
  const chosen = readable.find(({ name }) => name === state.artifact) ?? readable[0];
  const lines = chosen ? await readLines(chosen.text ?? 0) : [];
  /** @type {(heading: string, files: Artifact[]) => Child[]} */
  const group = (heading, files) => [
    files.length > 0 && element("div.stage", {}, heading),
    ...files.map(({ name, text }) => {
      const label = element("span.label", {}, name);
      if (text === null) return element("div.entry.dim", { title: name }, label);
      const click = () => update({ artifact: name });
      return element("button.entry", { title: name, "aria-current": name === chosen.name, click }, label);
    }),
  ];
  fill(byId("artifacts"), [
    ...group(
      "Generated code",
      readable.filter(({ isCode }) => isCode),
    ),
    ...group(
      "Other files",
      readable.filter(({ isCode }) => !isCode),
    ),
    ...group(
      "Binary, and only in the dump",
      artifacts.filter(({ text }) => text === null),
    ),
    artifacts.length === 0 && element("p.empty", {}, "This dump has no artifacts."),
  ]);
  byId("artifact-tools").hidden = !chosen;
  fill(byId("artifact-saving"), [chosen && copyAndSave(chosen, chosen.name)]);
  matchingLines = state.find ? [...lines.keys()].filter((line) => hasText(lines[line], state.find)) : [];
  const view = `${state.compile}:${chosen?.name}`;
  const isNew = view !== artifactList.view;
  /** @param {number} line */
  const draw = (line) =>
    numberedRow(line, coloured(lines[line], chosen.language, occurrences(lines[line], state.find)));
  const overflow = longestLength(lines) + 16 - artifactList.columns;
  artifactList.show({ count: lines.length, overflow, draw }, view);
  if (isNew) keepInView(byId("artifacts"), byId("artifacts").querySelector("[aria-current=true]"));
  const isTyping = state.find !== drawnQuery && document.activeElement === byId("artifact-query");
  drawnQuery = state.find;
  if (atLine) artifactList.reveal(Number(state.line.split(":")[1]) - 1 || 0);
  else if (isTyping && matchingLines.length) artifactList.reveal(matchFrom(artifactList.position, 1));
  drawMatchCount();
}

/** @param {1 | -1} direction */
export function moveToMatch(direction) {
  if (matchingLines.length) artifactList.reveal(matchFrom(artifactList.position + direction, direction));
  drawMatchCount();
}

/**
 * The nearest matching line from `start` on, going round at the end.
 * @type {(start: number, direction: 1 | -1) => number}
 */
function matchFrom(start, direction) {
  const ordered = direction > 0 ? matchingLines : [...matchingLines].reverse();
  return ordered.find((line) => direction * (line - start) >= 0) ?? ordered[0];
}

function drawMatchCount() {
  const at = matchingLines.indexOf(artifactList.cursor) + 1;
  const count = counted(matchingLines.length, "matching line");
  byId("match-count").textContent = state.find && (at ? `${numeral(at)} of ${count}` : count);
}
