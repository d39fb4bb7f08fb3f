// The output of the selected pass, with the ops of the chosen source line marked.

import { hasOutputOf } from "../data/code.js";
import { readLines, report } from "../data/report.js";
import { update } from "../data/state.js";
import { linesFrom, readDefinitions, sourceOf } from "../data/symbols.js";
import { mainOp, readDataflow } from "../graph/dataflow.js";
import { byId, element, fill } from "../widgets/dom.js";
import { showLine } from "../widgets/follow.js";
import { baseName } from "../widgets/host.js";
import { counted } from "../widgets/wording.js";
import { MarkedLines } from "./marked-lines.js";

/** @import { Started } from "../data/code.js" */
/** @import { Scene } from "../data/passes.js" */

export const irPane = new MarkedLines("source-ir");

/**
 * @param {Scene} scene
 * @param {string | undefined} source
 * @param {number | undefined} chosen The line of the op that was chosen.
 * @param {Started | undefined} started The op whose code is shown.
 */
export async function drawIr({ compile, pass }, source, chosen, started) {
  const snapshot = report.snapshots[pass.after];
  const lines = await readLines(snapshot.text);
  const marked = source ? await linesFrom(snapshot, source) : [];
  const best = started?.place && hasOutputOf(compile, pass, started.place[0]) ? started.place[1] : undefined;
  const isMarked = new Set(marked);
  const ops = best === undefined && marked.length > 1 ? (await readDataflow(snapshot)).ops : [];
  const main = mainOp(ops.filter(({ line }) => isMarked.has(line)))?.line;
  /** @param {number} line */
  const choose = async (line) =>
    update(
      { source: (await sourceOf(snapshot, line)) ?? "", line: `after:${line + 1}`, kernel: "" },
      { inPlace: true },
    );
  const { language } = snapshot;
  irPane.show({ name: `${pass.after}`, lines, language, marked, subject: source ?? "", chosen, best, main, choose });

  const count = marked.length ? counted(marked.length, "op") : "No op";
  const status = source ? `${count} from ${baseName(source)}` : chosen === undefined ? "" : "This has no source line";
  fill(byId("source-ir-status"), [element("span.label", { title: status }, status)]);
  /** The op that the cursor is on. */
  const subject = async () => {
    const line = irPane.cursorLine;
    const name = (await readDefinitions(snapshot)).find((definition) => definition.line === line)?.name ?? "";
    return { line, follow: `${pass.id}:after:${line + 1}:${name}` };
  };
  byId("op-history").onclick = () => subject().then(({ line, follow }) => showLine(pass.id, "after", line, { follow }));
  byId("op-graph").onclick = () => subject().then(({ follow }) => update({ tab: "graph", pass: pass.id, follow }));
}
