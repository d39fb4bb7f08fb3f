// The ops around one op, at the selected pass.

import { readCost, slowestFirst } from "../data/cost.js";
import { lineAfter } from "../data/lineage.js";
import { passesById } from "../data/passes.js";
import { readLines, report } from "../data/report.js";
import { state, update } from "../data/state.js";
import { sourceOf } from "../data/symbols.js";
import { functionAround, mainOp, neighbourhood, readDataflow } from "../graph/dataflow.js";
import { pictureOf } from "../graph/picture.js";
import { bindButtons } from "../widgets/controls.js";
import { byId, element, fill } from "../widgets/dom.js";
import { showLine, subjectIn } from "../widgets/follow.js";
import { showOp, sourceLink } from "../widgets/source-links.js";
import { coloured, withoutMetadata } from "../widgets/syntax.js";
import { passLabel } from "../widgets/wording.js";

/** @import { Scene } from "../data/passes.js" */
/** @import { Pass } from "../data/report.js" */
/** @import { Side } from "../diff/folding.js" */
/** @import { Op } from "../graph/dataflow.js" */

/** @typedef {{pass: Pass, side: Side, line: number, name: string, remark?: string}} Centre */

/** How many neighbours an op brings, by its distance from the centre. */
const MOST_NEIGHBOURS = [5, 2, 1];
const MOST_WHEN_WIDE = 100;
const LONGEST_QUOTE = 600;
const LEAST_ZOOM = 0.8;

/** @type {(direction: 1 | -1) => void} */
let walk = () => {};
let drawnKey = "";

bindButtons("depth");

/** Goes to the first user, or to the first producer. @param {1 | -1} direction */
export const walkGraph = (direction) => walk(direction);

/** @param {Scene} scene */
export async function drawGraph(scene) {
  const panel = byId("graph");
  const key = [state.compile, scene.pass.id, state.follow, state.depth, state.wide, panel.clientWidth].join();
  if (key === drawnKey) return;
  drawnKey = key;
  const { pass, side, line, name, remark } = await centreOf(scene);
  const snapshot = report.snapshots[pass[side]];
  const dataflow = await readDataflow(snapshot);
  const { ops } = dataflow;
  const upToLine = ops.filter((op) => op.line <= line).reverse();
  const named = line === Infinity ? mainOp(ops) : upToLine.find((op) => op.line === line && op.name === name);
  const centre = named ?? upToLine[0] ?? ops[0];
  walk = () => {};
  if (!centre) {
    fill(byId("graph-links"), []);
    fill(byId("graph-op"), []);
    return fill(panel, [element("p.empty", {}, "This IR has no ops that irlens can read.")]);
  }
  const lines = await readLines(snapshot.text);
  const textOf = (/** @type {Op} */ op) =>
    withoutMetadata(lines[op.line], snapshot.language).trim().slice(0, LONGEST_QUOTE);
  const followed = (/** @type {Op} */ op) => `${pass.id}:${side}:${op.line + 1}:${op.name}`;
  /** @type {(op: Op | undefined, wide?: string) => void} */
  const choose = (op, wide = "off") => op && update({ pass: pass.id, follow: followed(op), wide }, { isJump: true });
  walk = (direction) => choose(direction > 0 ? centre.users[0]?.to : centre.producers[0]?.from);

  const source = await sourceOf(snapshot, centre.line);
  const home = functionAround(dataflow, centre.line);
  /** @type {(label: string, click: () => void) => HTMLElement} */
  const link = (label, click) => element("button.link", { click }, label);
  const caller = home && ops.find(({ callees }) => callees.includes(home));
  fill(byId("graph-links"), [
    source && sourceLink(source),
    link("History", () => showLine(pass.id, side, centre.line, { follow: followed(centre) })),
    side === "after" && link("Code", () => showOp(scene.compile, [pass.id, centre.line], source ?? null)),
    ...centre.callees.map(({ name: callee, start, stop }) =>
      link(`Into ${callee}`, () => choose(ops.filter((op) => start <= op.line && op.line < stop).at(-1))),
    ),
    caller && link(`Out to ${caller.name || `line ${caller.line + 1}`}`, () => choose(caller)),
  ]);
  fill(byId("graph-op"), [
    remark && element("p.message.warning", {}, remark),
    element("p.message", {}, coloured(textOf(centre), snapshot.language)),
  ]);

  const isWide = state.wide === "on";
  const most = (/** @type {number} */ distance) => (isWide ? MOST_WHEN_WIDE : MOST_NEIGHBOURS[distance]);
  const around = neighbourhood(centre, isWide ? 1 : Number(state.depth), most);
  const { picture, width, height } = await pictureOf(around, textOf, choose, (op) =>
    choose(op, op === centre ? "on" : "off"),
  );
  const hadFocus = panel.contains(document.activeElement);
  picture.style.zoom = String(
    Math.max(LEAST_ZOOM, Math.min(1, panel.clientWidth / width, panel.clientHeight / height)),
  );
  panel.replaceChildren(picture);
  const node = /** @type {HTMLElement} */ (picture.querySelector("[aria-current=true]"));
  const [inner, outer] = [node.getBoundingClientRect(), panel.getBoundingClientRect()];
  panel.scrollBy(
    (inner.left + inner.right - outer.left - outer.right) / 2,
    (inner.top + inner.bottom - outer.top - outer.bottom) / 2,
  );
  if (hadFocus) node.focus({ preventScroll: true });
}

/**
 * The followed op, or else the slowest, as the selected pass has it. With neither, the line is infinite.
 * @param {Scene} scene
 * @returns {Promise<Centre>}
 */
async function centreOf({ compile, pass }) {
  const followed = await subjectIn(compile);
  const [id, number] = (!followed && slowestFirst((await readCost(compile)).rows.op)[0]?.place) || [];
  const start = passesById(compile).get(id ?? "");
  /** @type {Centre | undefined} */
  const wanted = followed ?? (start && { pass: start, side: "after", line: number ?? 0, name: "" });
  /** @type {Centre} */
  const last = { pass, side: "after", line: Infinity, name: "" };
  if (!wanted) return last;
  if (wanted.pass === pass) return wanted;
  const line = await lineAfter(compile, wanted, pass);
  if (line !== undefined) return { pass, side: "after", line, name: wanted.name };
  if (!followed) return last;
  const where = `${wanted.side} ${passLabel(wanted.pass)}`;
  return { ...wanted, remark: `No op after ${passLabel(pass)} is known to be this one, so it is shown ${where}.` };
}
