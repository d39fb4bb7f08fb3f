import { abandonSearch, currentSearch, matchesOn, querySource, startSearch } from "../data/matches.js";
import { gapsIn, passesById, withNested } from "../data/passes.js";
import { linesWithIds, readFunctions, readLineIds, readLines, report } from "../data/report.js";
import { onChange, state, update } from "../data/state.js";
import { bindField, bindSwitch } from "../widgets/controls.js";
import { byId, element, fill } from "../widgets/dom.js";
import { showLine } from "../widgets/follow.js";
import { Rows, longestLength, numberedRow } from "../widgets/rows.js";
import { coloured, regexProblem, withoutMetadata } from "../widgets/syntax.js";
import { counted, numeral, passLabel } from "../widgets/wording.js";

/** @import { Gap, Scene } from "../data/passes.js" */
/** @import { Compile, Pass, Snapshot } from "../data/report.js" */
/** @import { State } from "../data/state.js" */
/** @import { Side } from "../diff/folding.js" */
/** @import { Child } from "../widgets/dom.js" */

/**
 * @typedef {(snapshot: Snapshot) => Promise<number[]>} MatchesIn
 * @typedef {{side: Side, line: number, text: string, language: string, view: {pass: string, from?: string}}} Match
 *   `view` is the diff that has it on that side.
 */

export const matchList = new Rows(byId("matches"));

/** Ends a drawing's wait for the search. */
let stopWaiting = () => {};

bindField("query");
bindSwitch("regex");
onChange(() => {
  if (state.tab !== "search" || !currentSearch()) abandonSearch();
  stopWaiting();
});

/** @param {1 | -1} direction */
export const stepThroughMatches = (direction) => matchList.reveal(matchList.position + direction);

export const cancelSearch = () => currentSearch()?.cancel();

/** @param {Scene} scene */
export async function drawSearch({ compile, pass }) {
  const source = querySource();
  const problem = regexProblem(source);
  if (!source || problem || state.tab !== "search") return showNothing(problem);
  const search = currentSearch() ?? startSearch();
  if (search.status === "running") {
    showNothing("Searching… ", element("button", { click: cancelSearch, title: "Esc" }, "Cancel"));
    await Promise.race([search.ended, new Promise((settle) => (stopWaiting = () => settle(null)))]);
  }
  // The user has chosen something else, and another drawing follows.
  if (search.status === "running" || search !== currentSearch()) return;
  if (search.status !== "done") {
    const again = element("button", { click: () => startSearch() && update({}) }, "Search again");
    return showNothing(search.problem ? `The search failed: ${search.problem} ` : "The search was cancelled. ", again);
  }
  const places = [
    ...(await passPlaces(compile, compile.passes, pass, search.linesOf)),
    ...(await artifactPlaces(compile, search.linesOfText)),
  ];
  fill(byId("search-places"), [places.length > 0 && element("div.stage", {}, "Where matches come and go"), ...places]);
  const snapshots = withNested(compile.passes).flatMap(({ before, after }) => [before, after]);
  const distinct = new Map(snapshots.map((number) => [report.snapshots[number].text, report.snapshots[number]]));
  const holders = (await Promise.all([...distinct.values()].map(search.linesOf))).filter(
    (lines) => lines.length,
  ).length;
  const { rows, count } = await matchesAt(compile, pass, search.linesOf);
  byId("search-summary").textContent =
    places.length || holders
      ? `${counted(count, "line")} at this pass. Found in ${holders} of ${counted(distinct.size, "distinct snapshot")}.` +
        (search.position && " The ops of that source line count as matches.")
      : `No match in any pass or artifact${report.compiles.length > 1 ? " of this compile" : ""}.`;
  const hint = places.length ? ["No match at this pass. The list has those where there are some."] : [];
  showMatches(rows.length ? rows : hint, `${state.compile}:${pass.id}:${source}`);
}

/** @param {Child[]} reason */
function showNothing(...reason) {
  fill(byId("search-summary"), reason);
  fill(byId("search-places"), []);
  showMatches([], "");
}

/**
 * The passes at which the number of matches changes, each before those nested in it.
 * @param {Compile} compile
 * @param {Pass[]} passes
 * @param {Pass} selected
 * @param {MatchesIn} matchesIn
 * @returns {Promise<HTMLElement[]>}
 */
async function passPlaces(compile, passes, selected, matchesIn) {
  /** @type {HTMLElement[]} */
  const places = [];
  /** @type {(pass: Pass, label: string, counts: string) => unknown} */
  const add = (pass, label, counts) => places.push(searchPlace(label, counts, pass === selected, { pass: pass.id }));
  for (const pass of passes) {
    const { before, after } = await linesAround(pass, matchesIn);
    const earlier = pass.leftBehind && passesById(compile).get(pass.follows ?? "");
    const left = earlier ? (await matchesIn(report.snapshots[earlier.after])).length - before.length : 0;
    if (earlier && left > 0) add(earlier, passLabel(earlier), `${numeral(left)} final here`);
    if (before.length !== after.length) {
      const counts = (pass.status === "input" ? "" : `${numeral(before.length)} → `) + numeral(after.length);
      add(pass, passLabel(pass), counts);
    }
    const gaps = await countedGaps(compile, pass, matchesIn);
    for (const inner of [...pass.nested, undefined]) {
      for (const gap of gaps.filter(({ next, first, last }) => next === inner && first !== last)) {
        const holder = (gap.last > gap.first && inner) || pass;
        add(holder, `${pass.id} itself, ${placeOfGap(gap)}`, `${numeral(gap.first)} → ${numeral(gap.last)}`);
      }
      if (inner) places.push(...(await passPlaces(compile, [inner], selected, matchesIn)));
    }
  }
  return places;
}

/** @param {Gap} gap */
const placeOfGap = ({ previous, next }) => (previous ? `after ${previous.id}` : `before ${next?.id}`);

/**
 * Each with the number of matches at its start and at its end.
 * @param {Compile} compile
 * @param {Pass} pass
 * @param {MatchesIn} matchesIn
 */
function countedGaps(compile, pass, matchesIn) {
  const count = async (/** @type {number} */ snapshot) => (await matchesIn(report.snapshots[snapshot])).length;
  return Promise.all(
    gapsIn(compile, pass).map(async (gap) => ({
      ...gap,
      first: await count(gap.before),
      last: await count(gap.after),
    })),
  );
}

/**
 * @param {Compile} compile
 * @param {(text: number) => Promise<number[]>} matchesIn
 */
async function artifactPlaces({ artifacts }, matchesIn) {
  const places = [];
  for (const { name, text } of artifacts) {
    const lines = text === null ? [] : await matchesIn(text);
    if (text === null || !lines.length) continue;
    // An artifact is searched for a plain text, so a regex hands on what it matched first.
    const [first = ""] = state.regex === "on" ? await linesWithIds([(await readLineIds(text))[lines[0]]]) : [];
    const find = state.regex === "on" ? first.slice(...(matchesOn(first)[0] ?? [0, 0])) : state.query;
    const changes = { tab: "artifacts", artifact: name, line: `after:${lines[0] + 1}`, find };
    places.push(searchPlace(name, numeral(lines.length), false, changes));
  }
  return places;
}

/**
 * The matching lines of a pass's input and output. Those that a fork leaves to another branch have not disappeared.
 * @param {Pass} pass
 * @param {MatchesIn} matchesIn
 */
async function linesAround({ status, inOtherBranches, ...ends }, matchesIn) {
  const [input, output] = [report.snapshots[ends.before], report.snapshots[ends.after]];
  const [before, after] = [status === "input" ? [] : await matchesIn(input), await matchesIn(output)];
  if (!inOtherBranches || !before.length) return { before, after, elsewhere: 0 };
  const [olds, news] = await Promise.all([readFunctions(input), readFunctions(output)]);
  /** @type {(functions: typeof olds, line: number) => string | undefined} */
  const owner = (functions, line) => functions.find(({ start, stop }) => start <= line && line < stop)?.name;
  // The notes outside the functions go with them, so only as many stay as the output has.
  let staying = after.filter((line) => !owner(news, line)).length;
  const kept = before.filter((line) => {
    const name = owner(olds, line);
    return name ? !inOtherBranches.includes(name) : staying-- > 0;
  });
  return { before: kept, after, elsewhere: before.length - kept.length };
}

/**
 * The matches in a pass's output, after those that it removed from its input or from the output of a nested pass.
 * @param {Compile} compile
 * @param {Pass} pass
 * @param {MatchesIn} matchesIn
 * @returns {Promise<{rows: (Match | string)[], count: number}>}
 */
async function matchesAt(compile, pass, matchesIn) {
  const { before, after, elsewhere } = await linesAround(pass, matchesIn);
  /** @type {(snapshot: number, lines: number[], side: Side, view?: Match["view"]) => Promise<Match[]>} */
  const on = async (snapshot, lines, side, view = { pass: pass.id }) => {
    const { text, language } = report.snapshots[snapshot];
    const texts = await readLines(text);
    return lines.map((line) => ({ side, line, text: texts[line], language, view }));
  };
  /** @type {(Match | string)[][]} */
  const earlier = [];
  const losses = (await countedGaps(compile, pass, matchesIn)).filter(({ first, last }) => last < first);
  if (before.length > after.length || losses.some(({ previous }) => !previous)) {
    earlier.push([`Before this pass: ${counted(before.length, "line")}`, ...(await on(pass.before, before, "before"))]);
  }
  for (const { previous, first, last } of losses) {
    if (!previous) continue;
    const lines = await matchesIn(report.snapshots[previous.after]);
    earlier.push([
      `After ${passLabel(previous)}: ${counted(first, "line")}, of which this pass itself leaves ${numeral(last)}`,
      ...(await on(previous.after, lines, "before", { pass: pass.id, from: previous.id })),
    ]);
  }
  const rows = [
    ...(elsewhere ? [`${counted(elsewhere, "line")} went on in another branch.`] : []),
    ...earlier.flat(),
    ...(earlier.length ? [`After it: ${counted(after.length, "line")}`] : []),
    ...(await on(pass.after, after, "after")),
  ];
  return { rows, count: after.length };
}

/**
 * @param {(Match | string)[]} rows A string is a heading.
 * @param {string} view
 */
function showMatches(rows, view) {
  /** @param {number} n */
  const activate = (n) => {
    const row = rows[n];
    if (typeof row === "string") return;
    const { side, line, text, language } = row;
    const isInMetadata = matchesOn(text, withoutMetadata(text, language)).length < matchesOn(text).length;
    // Only the text diff has every line of the input.
    const mode = side === "after" ? "ir" : "text";
    showLine(row.view.pass, side, line, { ...row.view, mode, found: "on", ...(isInMetadata && { metadata: "on" }) });
  };
  const columns = matchList.columns - 10;
  /** @param {number} n */
  const draw = (n) => {
    const row = rows[n];
    if (typeof row === "string") return element("div.row.section", { title: row }, row);
    const node = numberedRow(row.line, excerpt(row, columns));
    node.classList.add("clickable", row.side);
    node.addEventListener("click", () => matchList.activate(n));
    return node;
  };
  const overflow = longestLength(rows.map((row) => (typeof row === "string" ? "" : row.text))) - columns;
  matchList.show({ count: rows.length, overflow, draw, activate }, view);
}

/**
 * A line from its start, or from shortly before its first match if that would be out of sight.
 * @param {Match} match
 * @param {number} columns
 */
function excerpt({ text, language }, columns) {
  const marks = matchesOn(text);
  const [first, stop] = marks[0] ?? [0, 0];
  const indentation = Math.min(first, text.length - text.trimStart().length);
  const start = stop - indentation > columns ? Math.max(indentation, first - Math.floor(columns / 4)) : indentation;
  const code = coloured(
    text.slice(start),
    language,
    marks.map(([low, high]) => [low - start, high - start]),
  );
  if (start > indentation) code.prepend("…");
  return code;
}

/**
 * @param {string} label
 * @param {string} counts
 * @param {boolean} isCurrent
 * @param {Partial<State>} changes
 */
function searchPlace(label, counts, isCurrent, changes) {
  const attributes = { title: label, "aria-current": isCurrent, click: () => update(changes) };
  return element("button.entry", attributes, element("span.label", {}, label), element("span.dim", {}, counts));
}
