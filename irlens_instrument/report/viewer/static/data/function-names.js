// Passes rename functions. The chosen one is known by its name at one place, and is followed from there.

import { legsBetween, renamingsOf } from "./links.js";
import { passesById, withNested } from "./passes.js";
import { readFunctions, report } from "./report.js";

/** @import { Side } from "../diff/folding.js" */
/** @import { Leg } from "./links.js" */
/** @import { Scene } from "./passes.js" */
/** @import { Compile, Pass } from "./report.js" */

/**
 * @typedef {{pass: Pass, side: Side}} Point The input or the output of a pass.
 *
 * @typedef {object} ChosenFunction
 * @property {string | null} before Its name on the left side of the diff, or null if it is not there.
 * @property {string | null} after
 * @property {string} name The last of those, or else the name by which it was asked for.
 * @property {string} named Where it has that name, as `pass:side`.
 */

/**
 * What each of `names` is called at the end of `legs`. A function that is gone keeps its name, unless another took it.
 * @param {Leg[]} legs
 * @param {(string | null)[]} names
 */
export async function namesAfter(legs, names) {
  const renamings = await Promise.all(legs.map(renamingsOf));
  for (const [n, { isBackward }] of legs.entries()) {
    const pairs = renamings[n];
    const renamed = new Map(isBackward ? pairs.map(([old, next]) => [next, old]) : pairs);
    names = names.map((name) => (name !== null && renamed.has(name) ? (renamed.get(name) ?? null) : name));
  }
  return names;
}

/**
 * @param {Scene} scene
 * @param {string} name
 * @param {string} named Where the function has that name. If it does not, it is the nearest function of that name.
 * @returns {Promise<ChosenFunction>}
 */
export async function findFunction({ compile, pass, from }, name, named) {
  /** @type {Point[]} */
  const sides = [from ? { pass: from, side: "after" } : { pass, side: "before" }, { pass, side: "after" }];
  const start = await firstHolder([...pointNamed(compile, named), sides[1], sides[0], ...around(compile, pass)], name);
  const [before, after] = await Promise.all(
    sides.map(async (end) => {
      const [there] = start ? await namesAfter(legsBetweenPoints(compile, start, end), [name]) : [null];
      return there !== null && (await holds(end, there)) ? there : null;
    }),
  );
  const point = after !== null ? sides[1] : before !== null ? sides[0] : start;
  return { before, after, name: after ?? before ?? name, named: point ? `${point.pass.id}:${point.side}` : "" };
}

/** @type {(compile: Compile, named: string) => Point[]} */
function pointNamed(compile, named) {
  const [id, side] = named.split(":");
  const pass = passesById(compile).get(id);
  return pass && (side === "before" || side === "after") ? [{ pass, side }] : [];
}

/** The outputs of all passes, the nearest first. @type {(compile: Compile, pass: Pass) => Point[]} */
function around(compile, pass) {
  const passes = withNested(compile.passes);
  const here = passes.indexOf(pass);
  const order = [...passes.keys()].sort((a, b) => Math.abs(a - here) - Math.abs(b - here));
  return order.map((n) => ({ pass: passes[n], side: "after" }));
}

/** @type {(points: Point[], name: string) => Promise<Point | undefined>} */
async function firstHolder(points, name) {
  for (const point of points) if (await holds(point, name)) return point;
  return undefined;
}

/** @type {(point: Point, name: string) => Promise<boolean>} */
const holds = async ({ pass, side }, name) =>
  (await readFunctions(report.snapshots[pass[side]])).some((each) => each.name === name);

/** @type {(compile: Compile, start: Point, end: Point) => Leg[]} */
function legsBetweenPoints(compile, start, end) {
  /** @type {(point: Point, isBackward: boolean) => Leg[]} */
  const across = ({ pass, side }, isBackward) =>
    side === "before" ? [{ pass, before: pass.before, after: pass.after, isBackward }] : [];
  const between = (compile.comparison ? legsOfSecond : legsBetween)(compile, start.pass, end.pass);
  /** @type {Leg[]} */
  const legs = [];
  for (const leg of [...across(start, false), ...between, ...across(end, true)]) {
    // There and back again would lose a function that the pass removes.
    const last = legs.at(-1);
    if (last?.pass === leg.pass && last.gap === leg.gap && last.isBackward !== leg.isBackward) legs.pop();
    else legs.push(leg);
  }
  return legs;
}

/** A comparison's points end in the IR of its second compile, whose own passes join them. @type {typeof legsBetween} */
function legsOfSecond(_, start, end) {
  const second = report.compiles[report.compiles.length - 1];
  const [from, to] = [start, end].map((point) => second.passes.find(({ after }) => after === point.after));
  return from && to ? legsBetween(second, from, to) : [];
}
