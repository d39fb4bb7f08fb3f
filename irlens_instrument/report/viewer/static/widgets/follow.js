// "Follow this": one instruction or variable, with its definition, uses, source line and history.

import { currentScene, passesById } from "../data/passes.js";
import { isSameText, lruCache, readLines, report } from "../data/report.js";
import { state, update } from "../data/state.js";
import { readDefinitions, sourceOf } from "../data/symbols.js";
import { trailOf } from "../data/lineage.js";
import { byId, element, fill } from "./dom.js";
import { sourceLink } from "./source-links.js";
import { coloured, withoutMetadata } from "./syntax.js";
import { counted, passLabel } from "./wording.js";

/** @import { Scene } from "../data/passes.js" */
/** @import { Compile, Pass } from "../data/report.js" */
/** @import { State } from "../data/state.js" */
/** @import { Following } from "../diff/diff-lines.js" */
/** @import { Side } from "../diff/folding.js" */

const MOST_USES = 200;
const LONGEST_QUOTE = 400;

/**
 * @typedef {object} Subject
 * @property {Pass} pass
 * @property {Side} side
 * @property {string} name Empty if a line is followed, and no name.
 * @property {number} line Of the definition.
 * @property {number[]} uses
 * @property {string | undefined} source
 */

let drawnSubject = "";

/**
 * Shows a line in a pass's own diff. The function filter stays if the line is in that function.
 * @param {string} pass
 * @param {Side} side
 * @param {number} line
 * @param {Partial<State>} more
 */
export function showLine(pass, side, line, more = {}) {
  const mode = state.mode === "text" ? "text" : "clean";
  update({ tab: "diff", pass, from: "", mode, line: `${side}:${line + 1}`, found: "off", ...more });
}

/**
 * Shows a line in the comparison that the reader has set up, if that can have it.
 * @param {Pass} pass
 * @param {Side} side
 * @param {number} line
 */
function showInThisView(pass, side, line) {
  const { pass: selected, from } = currentScene();
  const kept = { from: state.from, ...(state.mode === "ir" && { mode: "ir" }) };
  if (isSameText(pass[side], selected.after)) showLine(selected.id, "after", line, kept);
  else if (from && isSameText(pass[side], from.after)) showLine(selected.id, "before", line, { from: from.id });
  else showLine(pass.id, side, line, side === "after" ? kept : {});
}

/**
 * Shows a pass's own diff, whole, whatever the diff tab was narrowed to.
 * @param {string} pass
 * @param {Partial<State>} more
 */
export const showPass = (pass, more = {}) => update({ tab: "diff", pass, from: "", function: "", ...more });

/**
 * @param {Scene} scene
 * @returns {Promise<Following>}
 */
export async function followingIn({ compile, pass, from }) {
  const subject = await subjectIn(compile);
  const lines = new Set(subject && [subject.line, ...subject.uses]);
  const snapshots = { before: from?.after ?? pass.before, after: pass.after };
  return {
    nameOn: ({ side, line }) =>
      subject?.pass[subject.side] === snapshots[side] && lines.has(line) ? subject.name : null,
    start: ({ side, line }, name) => {
      const place = from && side === "before" ? `${from.id}:after` : `${pass.id}:${side}`;
      update({ follow: `${place}:${line + 1}:${name}`, line: `${side}:${line + 1}` }, { inPlace: true });
    },
  };
}

/**
 * @param {Scene} scene
 * @param {boolean} isWanted
 */
export async function drawFollow({ compile }, isWanted) {
  const panel = byId("follow");
  const subject = await subjectIn(compile);
  panel.hidden = !subject || !isWanted;
  if (!subject || drawnSubject === state.compile + state.follow) return;
  drawnSubject = state.compile + state.follow;
  const { pass, side, name, line, uses, source } = subject;
  const snapshot = report.snapshots[pass[side]];
  const lines = await readLines(snapshot.text);
  const trail = compile.comparison ? [] : await trailOf(compile, { pass, side, line });
  /** @type {(text: string) => HTMLElement} */
  const quote = (text) =>
    coloured(withoutMetadata(text, snapshot.language).trim().slice(0, LONGEST_QUOTE), snapshot.language);
  /** @type {(number: number) => HTMLElement} */
  const lineButton = (number) =>
    element(
      "button.entry",
      { click: () => showInThisView(pass, side, number) },
      element("span.dim", {}, `${number + 1}`),
      quote(lines[number]),
    );
  const history = trail.map(({ pass: step, what, text, place }) =>
    element(
      "button.entry",
      {
        click: () => (place ? showLine(place.pass.id, place.side, place.line) : showPass(step.id)),
        title: text.slice(0, LONGEST_QUOTE),
      },
      element("strong", {}, passLabel(step)),
      element("span.badge", {}, what),
      quote(text),
    ),
  );
  fill(panel, [
    element(
      "div.toolbar",
      {},
      element("strong", {}, name || `Line ${line + 1}`),
      element("span.dim", {}, `${side} ${passLabel(pass)}`),
      source ? sourceLink(source) : element("span.dim", {}, "no source line recorded"),
      !compile.comparison && element("button.link", { click: () => update({ tab: "graph", pass: pass.id }) }, "Graph"),
      element("button.close", { click: () => update({ follow: "" }), title: "Esc" }, "Close"),
    ),
    element(
      "div.beside",
      {},
      element(
        "div.uses",
        {},
        element("h3", {}, name ? "Definition" : "Line"),
        lineButton(line),
        name &&
          element("h3", {}, counted(uses.length, "use") + (uses.length > MOST_USES ? `, the first ${MOST_USES}` : "")),
        ...uses.slice(0, MOST_USES).map(lineButton),
      ),
      history.length > 0 && element("div.history", {}, element("h3", {}, "Passes that touched it"), ...history),
    ),
  ]);
}

/** @param {Compile} compile */
export const subjectIn = (compile) => findSubject(`${report.compiles.indexOf(compile)}:${state.follow}`);

const findSubject = lruCache(1, readSubject);

/**
 * @param {string} key
 * @returns {Promise<Subject | null>}
 */
async function readSubject(key) {
  const [compile, id, side, number, name = ""] = key.split(":");
  const pass = passesById(report.compiles[Number(compile)]).get(id);
  if (!pass || (side !== "before" && side !== "after")) return null;
  const snapshot = report.snapshots[pass[side]];
  const clicked = Number(number) - 1;
  if (!Number.isInteger(clicked) || clicked < 0 || clicked >= snapshot.lines) return null;
  const found = (await readDefinitions(snapshot)).find(
    (each) => each.name === name && (each.line === clicked || each.uses.includes(clicked)),
  );
  const definition = found ?? { name: "", line: clicked, uses: [] };
  return { pass, side, ...definition, source: await sourceOf(snapshot, definition.line) };
}
