// From a line of the user's program to its ops and its machine code, and back.

import { readCost, slowestFirst } from "../data/cost.js";
import { findLine } from "../data/files.js";
import { readLines, report } from "../data/report.js";
import { state } from "../data/state.js";
import { sourceOf } from "../data/symbols.js";
import { codePane, drawCode } from "../source/code-pane.js";
import { drawFiles, fileRows, notesOf, stepThroughLines } from "../source/files-pane.js";
import { drawIr, irPane } from "../source/ir-pane.js";
import { readMargins } from "../source/margins.js";
import { bindSwitch } from "../widgets/controls.js";
import { byId, element, fill } from "../widgets/dom.js";

/** @import { Scene } from "../data/passes.js" */
/** @import { Compile } from "../data/report.js" */

const panes = [{ rows: fileRows, step: stepThroughLines }, irPane, codePane];
/** The one that the keys are for. */
let active = panes[0];

for (const pane of panes) pane.rows.scroller.addEventListener("focus", () => (active = pane));
for (const [id, pane] of Object.entries({ op: irPane, instruction: codePane })) {
  byId(`previous-${id}`).addEventListener("click", () => pane.step(-1));
  byId(`next-${id}`).addEventListener("click", () => pane.step(1));
}
bindSwitch("only");

export const activeSourceList = () => active.rows;

/** @param {1 | -1} direction */
export const stepInSource = (direction) => active.step(direction);

export function focusNextPane() {
  const visible = panes.filter(({ rows }) => rows.scroller.offsetParent);
  visible[(visible.indexOf(active) + 1) % visible.length].rows.scroller.focus();
}

/** @param {Scene} scene */
export async function drawSource(scene) {
  const { compile, pass } = scene;
  const snapshot = report.snapshots[pass.after];
  const number = Number(/^after:(\d+)$/.exec(state.line)?.[1]) - 1;
  const opLine = number >= 0 && number < snapshot.lines ? number : undefined;
  const wanted = state.source || (opLine === undefined ? await firstLine(compile) : await sourceOf(snapshot, opLine));
  const found = findLine(compile, wanted ?? "");
  const length = found?.file.text == null ? Infinity : (await readLines(found.file.text)).length;
  const chosen = found && found.line <= length ? found : undefined;
  const source = chosen?.source ?? wanted;
  const margins = await readMargins(compile);
  const problem = compile.files.length
    ? wanted && !chosen && `${wanted} is in none of the files that are listed here.`
    : "The IR of this compile names no source lines.";
  byId("source-files").classList.toggle("lacking", compile.files.length === 0);
  fill(byId("source-notes"), [problem && element("p.message", {}, problem), ...notesOf(margins, chosen)]);
  await drawFiles(compile, margins, chosen);
  await drawIr(scene, source, opLine, await drawCode(scene, source, opLine));
}

/** The costliest. @param {Compile} compile */
async function firstLine(compile) {
  const [file] = compile.files;
  const costliest = slowestFirst((await readCost(compile)).rows.source).find(({ source }) => source);
  return costliest?.source ?? (file && `${file.path}:${file.lines[0]}`);
}
