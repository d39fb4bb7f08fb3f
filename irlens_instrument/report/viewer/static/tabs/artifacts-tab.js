import { readCode } from "../data/code.js";
import { hasText, occurrences } from "../data/matches.js";
import { readLines } from "../data/report.js";
import { state, update } from "../data/state.js";
import { bindField } from "../widgets/controls.js";
import { byId, element, fill, keepInView } from "../widgets/dom.js";
import { Rows, longestLength, numberedRow } from "../widgets/rows.js";
import { copyAndSave } from "../widgets/saving.js";
import { opLink } from "../widgets/source-links.js";
import { coloured } from "../widgets/syntax.js";
import { counted, numeral } from "../widgets/wording.js";

/** @import { Scene } from "../data/passes.js" */
/** @import { Artifact, Compile } from "../data/report.js" */

export const artifactList = new Rows(byId("artifact"));
/** @type {number[]} */
let matchingLines = [];
let drawnQuery = "";

bindField("files");
bindField("find", "artifact-query");
byId("previous-match").addEventListener("click", () => moveToMatch(-1));
byId("next-match").addEventListener("click", () => moveToMatch(1));

/**
 * @param {Scene} scene
 * @param {boolean} atLine
 */
export async function drawArtifacts({ compile }, atLine) {
  const { artifacts } = compile;
  const passesFilter = await filterOf(compile);
  const readable = artifacts.filter(({ text }) => text !== null);
  const chosen = readable.find(({ name }) => name === state.artifact) ?? readable.find(passesFilter) ?? readable[0];
  const lines = chosen ? await readLines(chosen.text ?? 0) : [];
  drawIndex(artifacts, chosen, passesFilter);
  byId("artifact-tools").hidden = !chosen;
  fill(byId("artifact-saving"), chosen ? [await opOf(compile, chosen), copyAndSave(chosen, chosen.label)] : []);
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

/**
 * @param {Artifact[]} artifacts
 * @param {Artifact | undefined} chosen
 * @param {(artifact: Artifact) => boolean} passesFilter
 */
function drawIndex(artifacts, chosen, passesFilter) {
  const listed = artifacts.filter(passesFilter);
  /** @param {Artifact} artifact */
  const entry = (artifact) => {
    const { name, label, text } = artifact;
    const title = label === name ? name : `${label}, which the dump has as ${name}`;
    const texts = [element("span.label", {}, label), label !== name && element("span.dim", {}, name.split(".")[0])];
    if (text === null) return element("div.entry.dim", { title }, ...texts);
    const click = () => update({ artifact: name });
    return element("button.entry", { title, "aria-current": artifact === chosen, click }, ...texts);
  };
  const groups = Object.entries({
    "Generated code": listed.filter(({ text, isCode }) => text !== null && isCode),
    "Other files": listed.filter(({ text, isCode }) => text !== null && !isCode),
    "Binary, and only in the dump": listed.filter(({ text }) => text === null),
  });
  const lack = artifacts.length ? "No file has that in its name." : "This dump has no artifacts.";
  fill(byId("artifacts"), [
    ...groups.flatMap(([heading, files]) =>
      files.length ? [element("div.stage", {}, heading), ...files.map(entry)] : [],
    ),
    listed.length === 0 && element("p.empty", {}, lack),
  ]);
}

/**
 * A link to the op whose kernel a file holds, if it holds only one.
 * @param {Compile} compile
 * @param {Artifact} artifact
 */
async function opOf(compile, artifact) {
  const { functions, kernels, started } = await readCode(compile);
  const isHere = (/** @type {string} */ kernel) =>
    Object.values(functions.get(kernel) ?? {}).some(([file]) => file === artifact.name);
  const own = kernels.filter(isHere);
  const op = own.length === 1 && started.find((candidate) => candidate.kernels.includes(own[0]));
  return op && opLink(compile, { ...op, names: `%${op.name}` });
}

/**
 * An op's name finds its kernel, in which a dot has become an underscore, and which may be named after an equal op.
 * @param {Compile} compile
 * @returns {Promise<(artifact: Artifact) => boolean>}
 */
async function filterOf(compile) {
  const plain = (/** @type {string} */ text) => text.toLowerCase().replaceAll(".", "_").replaceAll("%", "");
  const { started, functions } = await readCode(compile);
  const tests = plain(state.files)
    .split(/\s+/)
    .map((word) => {
      const kernels = started.find(({ name }) => plain(name) === word)?.kernels ?? [];
      const files = kernels.flatMap((kernel) => Object.values(functions.get(kernel) ?? {}).map(([file]) => file));
      return (/** @type {Artifact} */ { name, label }) =>
        files.includes(name) || plain(`${label} ${name}`).includes(word);
    });
  return (artifact) => tests.every((passes) => passes(artifact));
}

/** Opens the first file that the filter leaves. */
export const openFirstArtifact = () => byId("artifacts").querySelector("button")?.click();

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
