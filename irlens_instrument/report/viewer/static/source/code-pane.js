// The machine code of the chosen source line, or of the chosen op.

import { readCode, startedAt } from "../data/code.js";
import { readCost, slowestFirst } from "../data/cost.js";
import { findLine, isSamePlace } from "../data/files.js";
import { readLines } from "../data/report.js";
import { state, update } from "../data/state.js";
import { bindMenu } from "../widgets/controls.js";
import { byId, element, fieldById, fill } from "../widgets/dom.js";
import { baseName } from "../widgets/host.js";
import { showOp } from "../widgets/source-links.js";
import { counted } from "../widgets/wording.js";
import { MarkedLines } from "./marked-lines.js";

/** @import { Code, Started } from "../data/code.js" */
/** @import { Scene } from "../data/passes.js" */
/** @import { Compile } from "../data/report.js" */

/**
 * @typedef {object} Runner A kernel, or an op that has none.
 * @property {string} name The kernel's, or else the op's with its `%`.
 * @property {string} label
 * @property {Started} [started]
 */

export const codePane = new MarkedLines("source-code");

bindMenu("kernel", (kernel) => update({ kernel, line: "", source: byId("kernel").dataset.source ?? "" }));

/**
 * Returns the op whose code it shows.
 * @param {Scene} scene
 * @param {string | undefined} source
 * @param {number | undefined} opLine
 */
export async function drawCode({ compile, pass }, source, opLine) {
  const code = await readCode(compile);
  const own = opLine === undefined ? undefined : startedAt(code, compile, pass, opLine);
  const runners = await runnersOf(compile, code, source, own, opLine !== undefined);
  const wanted = runners.find(({ name }) => name === state.kernel);
  const runner = wanted ?? runners.find(({ started }) => own && started === own) ?? runners[0];
  const menu = fieldById("kernel");
  fill(
    menu,
    runners.map(({ name, label }) => element("option", { value: name }, label)),
  );
  [menu.value, menu.hidden, menu.dataset.source] = [runner?.name ?? "", !runner, source ?? ""];
  const places = (runner && code.functions.get(runner.name)) ?? {};
  const kinds = Object.keys(places);
  const kind = kinds.find((name) => name === state.code) ?? kinds[0];
  /** @param {string} name */
  const kindButton = (name) =>
    element("button", { "aria-pressed": name === kind, click: () => update({ code: name }) }, code.titles[name]);
  fill(byId("code-kinds"), kinds.map(kindButton));
  const status = kind ? await drawText(compile, code, runner, kind, source) : lackOfCode(code, runner, source);
  if (!kind) codePane.clear();
  fill(byId("source-code-status"), [element(kind ? "span.label" : "span", { title: status }, status)]);
  return runner?.started;
}

/**
 * Those of a line, the slowest first. Without a line or an op, all.
 * @param {Compile} compile
 * @param {Code} code
 * @param {string | undefined} source
 * @param {Started | undefined} own
 * @param {boolean} hasOp
 * @returns {Promise<Runner[]>}
 */
async function runnersOf(compile, code, source, own, hasOp) {
  if (!code.started.length) {
    const kernels = source && code.kernels.length > 1 ? (code.kernelsOfLines.get(source) ?? []) : code.kernels;
    return kernels.map((name) => ({ name, label: name }));
  }
  const ranks = new Map(slowestFirst((await readCost(compile)).rows.op).map((row, n) => [String(row.place), n]));
  const rank = (/** @type {Started} */ started) => ranks.get(String(started.place)) ?? ranks.size;
  const ops = code.started.filter((op) => op === own || (source ? op.sources.includes(source) : !hasOp));
  /** @type {Map<string, Runner>} */
  const runners = new Map();
  for (const started of ops.sort((one, other) => rank(one) - rank(other))) {
    for (const name of started.kernels.length ? started.kernels : [`%${started.name}`]) {
      const label = started.kernels.length ? name : `${name}, by ${started.library ?? "an unknown kernel"}`;
      // Equal ops share a kernel.
      if (!runners.has(name) || started === own) runners.set(name, { name, label, started });
    }
  }
  return [...runners.values()];
}

/**
 * Returns what is to be said above it.
 * @param {Compile} compile
 * @param {Code} code
 * @param {Runner} runner
 * @param {string} kind
 * @param {string | undefined} source
 */
async function drawText(compile, code, { name, started }, kind, source) {
  const [file, start, stop] = code.functions.get(name)?.[kind] ?? ["", 0, 0];
  const artifact = compile.artifacts.find((candidate) => candidate.name === file);
  const lines = artifact?.text == null ? [] : await readLines(artifact.text);
  const stacks = code.stacks.get(file);
  // The kernel of an op has the lines of the language that it was written in, and not the line of its call.
  const placed = [...(stacks ?? [])].filter(([, { all }]) => source && all.some((own) => isSamePlace(own, source)));
  const isWhole = !source || !stacks || (started !== undefined && !placed.length);
  // Of several kernels in a file, each may have instructions from the line.
  const inside = placed
    .map(([line]) => line)
    .filter((line) => code.kernels.length < 2 || (start <= line && line < stop));
  const marked = isWhole ? Array.from({ length: stop - start }, (_, n) => start + n) : inside;
  /** @param {number} line */
  const choose = (line) => {
    const found = findLine(compile, stacks?.get(line)?.own ?? "");
    if (found) update({ source: found.source, line: "", kernel: name });
    else if (started?.place) showOp(compile, started.place, started.source);
  };
  const [language, subject] = [artifact?.language ?? "", `${name}:${source}`];
  codePane.show({ name: `${state.compile}:${file}`, lines, language, marked, isWhole, subject, choose });
  if (started && isWhole) return `The kernel of %${started.name}${started.emitter ? `, by ${started.emitter}` : ""}`;
  if (!source) return "";
  if (isWhole) return `Which part of the ${code.titles[kind]} is from ${baseName(source)} is unknown`;
  return `${marked.length ? counted(marked.length, "line") : "No line"} from ${baseName(source)}`;
}

/**
 * @param {Code} code
 * @param {Runner | undefined} runner
 * @param {string | undefined} source
 */
function lackOfCode(code, runner, source) {
  const { name, library, unknownBecause } = runner?.started ?? {};
  if (library) return `%${name} is run by ${library}, so this compile has no code for it.`;
  if (code.lack) return code.lack;
  if (unknownBecause) return `The kernel of %${name} is unknown, since ${unknownBecause}.`;
  if (runner) return `The dump lacks the code of ${runner.name}.`;
  return source ? `No kernel is known to run an op from ${baseName(source)}.` : "No kernel is known to run this.";
}
