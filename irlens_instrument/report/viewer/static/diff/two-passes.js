// The diff between the outputs of any two passes. Storing them all would take quadratic time and space.

import { namesAfter } from "../data/function-names.js";
import { UNMATCHED, UNSEEN, connect, emptyLinks, joined, legsBetween, linksAlong, plainLinks } from "../data/links.js";
import { report } from "../data/report.js";
import { readSkeleton, skeletonText } from "../data/skeleton.js";
import { readDefinitions } from "../data/symbols.js";
import { OUTSIDE, hasChanges, readSides, treeAlignment } from "./alignment.js";
import { ADDED, EDITED, REMOVED, SAME, addition, inOrderOfBoth, removal } from "./line-pairs.js";

/** @import { Leg, Links } from "../data/links.js" */
/** @import { Compile, IrFunction, Pass, Snapshot } from "../data/report.js" */
/** @import { Definition } from "../data/symbols.js" */
/** @import { Alignment, Section } from "./alignment.js" */
/** @import { LinePair } from "./line-pairs.js" */

/**
 * The lines of a function on each side.
 * @typedef {{name: string, oldName: string, old: number[], next: number[]}} Twins
 */

const METHODS = {
  joined: "The clean diffs of the passes between, joined: a line that was changed and changed back counts as changed.",
  text: "A plain comparison of the two texts' lines, so renaming counts as a change.",
  translation: "The two are in different languages, so every line counts as changed.",
  structure: "A plain comparison of the two skeletons' lines.",
};

/**
 * @param {Compile} compile
 * @param {Pass} from
 * @param {Pass} to
 * @param {string} mode
 * @returns {Promise<{alignment: Alignment | null, method: string}>}
 */
export async function alignTwoPasses(compile, from, to, mode) {
  const [first, second] = [report.snapshots[from.after], report.snapshots[to.after]];
  if (mode === "structure") return { alignment: await alignSkeletons(first, second), method: METHODS.structure };
  const sides = await readSides(from.after, to.after);
  const { before, after, functions } = sides;
  const isTranslation = first.language !== second.language;
  const isPlain = first.text === second.text || (mode === "text" && !isTranslation);
  const legs = legsBetween(compile, from, to);
  const names = await namesAfter(
    first.text === second.text ? [] : legs,
    functions.before.map(({ name }) => name),
  );
  const twins = pairFunctions(sides, names);
  const links = isPlain
    ? linksWithin(twins, before, after)
    : isTranslation
      ? emptyLinks(before.length, after.length, UNMATCHED)
      : await joinedLinks(legs, first, second);
  const sections = twins.map((each) => sectionOf(each, links, before, after));
  const method = METHODS[isPlain ? "text" : isTranslation ? "translation" : "joined"];
  return { alignment: { ...sides, sections }, method: method + markForked(compile, legs, sections) };
}

/**
 * Marks the functions that one side lacks only because the compile's ways part, and returns a remark on them.
 * @param {Compile} compile
 * @param {Leg[]} legs
 * @param {Section[]} sections
 */
function markForked({ passes }, legs, sections) {
  const names = legs.flatMap(
    ({ pass, after }) =>
      (pass ? pass.inOtherBranches : passes.find(({ before }) => before === after)?.leftBehind) ?? [],
  );
  const forked = sections.filter(({ name, status }) => names.includes(name) && ["added", "removed"].includes(status));
  for (const section of forked) section.status = "in another branch";
  return forked.length ? ` In another branch on one side: ${forked.map(({ name }) => name).join(", ")}.` : "";
}

/** @type {(first: Snapshot, second: Snapshot) => Promise<Alignment | null>} */
async function alignSkeletons(first, second) {
  if (first.skeleton === null || second.skeleton === null) return null;
  const skeletons = await Promise.all([readSkeleton(first.skeleton), readSkeleton(second.skeleton)]);
  const [before, after] = skeletons.map(skeletonText);
  const whole = { name: "", oldName: "", old: [...before.keys()], next: [...after.keys()] };
  const { pairs } = sectionOf(whole, plainLinks(before, after), before, after);
  return treeAlignment(
    before,
    after,
    pairs,
    skeletons.map((skeleton) => skeleton.functions),
  );
}

/** @type {(legs: Leg[], first: Snapshot, second: Snapshot) => Promise<Links>} */
async function joinedLinks(legs, first, second) {
  let links = await linksAlong(legs[0]);
  for (const leg of legs.slice(1)) links = joined(links, await linksAlong(leg));
  if (legs.length === 1) return links;
  const [olds, news] = await Promise.all([readDefinitions(first), readDefinitions(second)]);
  return withNewOperands(links, olds, news);
}

/**
 * Step by step, a value can become quite another while each pass leaves its readers alone. So a line also counts as
 * changed if it reads a value that has both another name and another definition.
 * @param {Links} links
 * @param {Definition[]} olds
 * @param {Definition[]} news
 * @returns {Links}
 */
function withNewOperands(links, olds, news) {
  const readings = new Set(olds.flatMap(({ name, uses }) => uses.map((line) => `${line} ${name}`)));
  const edited = links.edited.slice();
  for (const { name, line, uses } of news) {
    if (links.backward[line] >= 0 && !links.edited[line]) continue;
    for (const use of uses) if (!readings.has(`${links.backward[use]} ${name}`)) edited[use] = 1;
  }
  return { ...links, edited };
}

/**
 * A plain comparison of each function with its twin.
 * @param {Twins[]} twins
 * @param {string[]} before
 * @param {string[]} after
 */
function linksWithin(twins, before, after) {
  const links = emptyLinks(before.length, after.length, UNMATCHED);
  for (const { old, next } of twins) {
    const { backward, edited } = plainLinks(
      old.map((i) => before[i]),
      next.map((j) => after[j]),
    );
    backward.forEach((m, n) => m >= 0 && connect(links, old[m], next[n], edited[n] > 0));
  }
  return links;
}

/**
 * The lines outside all functions, the functions of the second text, and then those that it lacks.
 * @param {Omit<Alignment, "sections">} sides
 * @param {(string | null)[]} names What each function of the first text is called in the second.
 * @returns {Twins[]}
 */
function pairFunctions({ before, after, functions }, names) {
  /** @type {Map<string | null, IrFunction[]>} */
  const waiting = new Map();
  functions.before.forEach((old, n) => waiting.set(names[n], [...(waiting.get(names[n]) ?? []), old]));
  /** @type {(old: IrFunction | undefined, next: IrFunction | undefined) => Twins} */
  const twins = (old, next) => ({
    name: (next ?? old)?.name ?? "",
    oldName: (old ?? next)?.name ?? "",
    old: linesOf(old),
    next: linesOf(next),
  });
  const [old, next] = [linesOutside(functions.before, before.length), linesOutside(functions.after, after.length)];
  return [
    { name: OUTSIDE, oldName: OUTSIDE, old, next },
    ...functions.after.map((each) => twins(waiting.get(each.name)?.shift(), each)),
    ...[...waiting.values()].flat().map((each) => twins(each, undefined)),
  ];
}

/** @param {IrFunction | undefined} range */
const linesOf = (range) => (range ? Array.from({ length: range.stop - range.start }, (_, n) => range.start + n) : []);

/** @type {(functions: IrFunction[], length: number) => number[]} */
function linesOutside(functions, length) {
  const inside = new Uint8Array(length);
  for (const { start, stop } of functions) inside.fill(1, start, stop);
  return [...inside.keys()].filter((line) => !inside[line]);
}

/**
 * A line is the same only if no link on its way says otherwise: one that moved has the text that it had.
 * @param {Twins} twins
 * @param {Links} links
 * @param {string[]} before
 * @param {string[]} after
 * @returns {Section}
 */
function sectionOf({ name, oldName, old, next }, { forward, backward, edited }, before, after) {
  const isAsItWas = old.length === next.length && old.every((i, n) => before[i] === after[next[n]]);
  const isShown = (/** @type {number} */ link) => link !== UNSEEN || name !== OUTSIDE;
  /** @type {LinePair[]} */
  let pairs = [];
  if (isAsItWas && name !== OUTSIDE) pairs = old.map((i, n) => ({ kind: SAME, before: i, after: next[n] }));
  else {
    const [own, unlinked] = [new Set(old), new Set(old)];
    for (const j of next.filter((line) => isShown(backward[line]))) {
      const i = backward[j];
      pairs.push(own.has(i) ? { kind: edited[j] ? EDITED : SAME, before: i, after: j } : addition(j));
      unlinked.delete(i);
    }
    const removed = [...unlinked].filter((line) => isShown(forward[line])).map(removal);
    pairs = inOrderOfBoth([...removed, ...pairs]);
  }
  const section = { name, oldName, pairs, status: "changed" };
  /** @param {number} kind */
  const only = (kind) => pairs.every((pair) => pair.kind === kind);
  if (!hasChanges(section)) section.status = isAsItWas ? "no-op" : "renamed";
  else if (name !== OUTSIDE && only(ADDED)) section.status = "added";
  else if (name !== OUTSIDE && only(REMOVED)) section.status = "removed";
  return section;
}
