// Finding one's way in a compile, which is a tree twice over: passes nest, and pipelines fork.

import { lruCache, report } from "./report.js";
import { state } from "./state.js";

/** @import { Compile, Pass } from "./report.js" */

/** @typedef {{compile: Compile, pass: Pass, from: Pass | undefined}} Scene */

/**
 * @param {Pass[]} passes
 * @returns {Pass[]}
 */
export const withNested = (passes) => passes.flatMap((pass) => [pass, ...withNested(pass.nested)]);

/** @type {(compile: Compile) => Map<string, Pass>} */
export const passesById = lruCache(4, (compile) => new Map(withNested(compile.passes).map((p) => [p.id, p])));

/**
 * @param {Pass} outer
 * @param {Pass} inner
 */
export const encloses = (outer, inner) => inner.id.startsWith(`${outer.id}.`);

/** Its own and those of its nested passes. @param {Pass} pass */
export const warningsOf = (pass) => [...new Set(withNested([pass]).flatMap((each) => each.warnings))];

/** @returns {Scene} */
export function currentScene() {
  const compile = report.compiles[Number(state.compile) - 1] ?? report.compiles[report.start];
  const passes = passesById(compile);
  const showsResult = !state.pass && ["source", "graph"].includes(state.tab);
  const pass = passes.get(showsResult ? compile.resultPass : state.pass) ?? firstOfInterest(compile);
  return { compile, pass, from: compile.comparison ? undefined : passes.get(state.from) };
}

/** The tab that was chosen, or else the one on which the compile opens. @param {Compile} compile */
export const tabIdOf = ({ firstTab }) => state.tab || firstTab;

/** @param {Compile} compile */
function firstOfInterest({ passes, error }) {
  if (error) return passes[passes.length - 1];
  /** @param {Pass["status"]} status */
  const first = (status) => passes.find((pass) => pass.status === status);
  return first("failed") ?? first("changed") ?? first("renamed") ?? passes[0];
}

/**
 * The passes that led from the frontend to the output of `pass`.
 * @param {Compile} compile
 * @param {Pass} pass
 */
export function lineage(compile, pass) {
  const passes = passesById(compile);
  const steps = [];
  for (let step = passes.get(pass.id.split(".")[0]); step; step = passes.get(step.follows ?? "")) steps.push(step);
  const opened = openedAround(steps.reverse(), pass);
  return opened.slice(0, opened.indexOf(pass) + 1);
}

/**
 * The passes after `from`, up to `to`. Null if `to` does not come from `from`.
 * @param {Compile} compile
 * @param {Pass} from
 * @param {Pass} to
 */
export function route(compile, from, to) {
  const steps = openedAround(lineage(compile, to), from);
  return steps.includes(from) ? steps.slice(steps.indexOf(from) + 1) : null;
}

/**
 * @typedef {object} Gap A part of a pass's own work, which none of its nested passes did.
 * @property {number} before
 * @property {number} after
 * @property {Pass | undefined} previous The nested pass that ran before it.
 * @property {Pass | undefined} next
 */

/**
 * @param {Compile} compile
 * @param {Pass} pass
 * @returns {Gap[]}
 */
export function gapsIn(compile, { id, nested, ...ends }) {
  const hops = nested.length ? (compile.lineage ?? []).filter((hop) => hop.isGap && hop.pass === id) : [];
  return [undefined, ...nested]
    .map((previous, n) => {
      const next = nested.at(n);
      return { before: previous?.after ?? ends.before, after: next?.before ?? ends.after, previous, next };
    })
    .filter(({ before, after }) => hops.some((hop) => hop.before === before && hop.after === after));
}

/**
 * @param {Pass[]} steps
 * @param {Pass} inner
 * @returns {Pass[]}
 */
function openedAround(steps, inner) {
  return steps.flatMap((step) => (encloses(step, inner) ? openedAround(step.nested, inner) : [step]));
}
