import { matcher, matchesOn, querySource } from "../data/matches.js";
import { passesById, withNested } from "../data/passes.js";
import { readFunctions, readLines, report } from "../data/report.js";
import { state, update } from "../data/state.js";
import { bindField, bindSwitch } from "../widgets/controls.js";
import { byId, element, fill } from "../widgets/dom.js";
import { showLine } from "../widgets/follow.js";
import { Rows, longestLength, numberedRow } from "../widgets/rows.js";
import { coloured, regexProblem, withoutMetadata } from "../widgets/syntax.js";
import { counted, numeral, passLabel } from "../widgets/wording.js";

/** @import { Scene } from "../data/passes.js" */
/** @import { Pass } from "../data/report.js" */
/** @import { State } from "../data/state.js" */
/** @import { Side } from "../diff/folding.js" */

/**
 * @typedef {(text: number) => Promise<number[]>} MatchesIn
 * @typedef {{side: Side, line: number, text: string, language: string}} Match
 */

export const matchList = new Rows(byId("matches"));

bindField("query");
bindSwitch("regex");

/** @param {1 | -1} direction */
export const stepThroughMatches = (direction) => matchList.reveal(matchList.position + direction);

/** @param {Scene} scene */
export async function drawSearch(scene) {
  const source = querySource();
  const problem = regexProblem(source);
  if (!source || problem) {
    byId("search-summary").textContent = problem;
    fill(byId("search-places"), []);
    return showMatches(scene.pass, [], "");
  }
  const { compile, pass } = scene;
  const matchesIn = await matcher(source);
  const places = await placesOf(scene, matchesIn);
  fill(byId("search-places"), [places.length > 0 && element("div.stage", {}, "Where matches come and go"), ...places]);
  const outputs = await Promise.all(compile.passes.map(({ after }) => matchesIn(report.snapshots[after].text)));
  const holders = outputs.filter((lines) => lines.length).length;
  const { rows, count } = await matchesAt(pass, matchesIn);
  byId("search-summary").textContent =
    places.length || holders
      ? `${counted(count, "line")} at this pass. Found in ${holders} of ${counted(outputs.length, "snapshot")}.`
      : `No match in any pass or artifact${report.compiles.length > 1 ? " of this compile" : ""}.`;
  const hint = places.length ? ["No match at this pass. The list has those where there are some."] : [];
  showMatches(pass, rows.length ? rows : hint, `${state.compile}:${pass.id}:${source}`);
}

/**
 * The passes at which the number of matches changes, and the artifacts that have any.
 * @param {Scene} scene
 * @param {MatchesIn} matchesIn
 */
async function placesOf({ compile, pass }, matchesIn) {
  const places = [];
  for (const each of withNested(compile.passes)) {
    const { before, after } = await linesAround(each, matchesIn);
    const earlier = each.leftBehind && passesById(compile).get(each.follows ?? "");
    const left = earlier ? (await matchesIn(report.snapshots[earlier.after].text)).length - before.length : 0;
    if (earlier && left > 0) {
      places.push(
        searchPlace(passLabel(earlier), `${numeral(left)} final here`, earlier === pass, { pass: earlier.id }),
      );
    }
    if (before.length === after.length) continue;
    const counts = (each.status === "input" ? "" : `${numeral(before.length)} → `) + numeral(after.length);
    places.push(searchPlace(passLabel(each), counts, each === pass, { pass: each.id }));
  }
  for (const { name, text } of compile.artifacts) {
    const lines = text === null ? [] : await matchesIn(text);
    const changes = { tab: "artifacts", artifact: name, line: `after:${lines[0] + 1}` };
    if (lines.length) places.push(searchPlace(name, numeral(lines.length), false, changes));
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
  const [before, after] = [status === "input" ? [] : await matchesIn(input.text), await matchesIn(output.text)];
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
 * The matches in a pass's output, after those in its input if it removed some.
 * @param {Pass} pass
 * @param {MatchesIn} matchesIn
 * @returns {Promise<{rows: (Match | string)[], count: number}>}
 */
async function matchesAt(pass, matchesIn) {
  const found = await linesAround(pass, matchesIn);
  /** @param {Side} side */
  const on = async (side) => {
    const { text, language } = report.snapshots[pass[side]];
    const lines = await readLines(text);
    return found[side].map((line) => ({ side, line, text: lines[line], language }));
  };
  const [before, after] = [found.before.length, found.after.length];
  const input =
    before > after
      ? [`Before this pass: ${counted(before, "line")}`, ...(await on("before")), `After it: ${counted(after, "line")}`]
      : [];
  const elsewhere = found.elsewhere ? [`${counted(found.elsewhere, "line")} went on in another branch.`] : [];
  return { rows: [...elsewhere, ...input, ...(await on("after"))], count: after };
}

/**
 * @param {Pass} pass
 * @param {(Match | string)[]} rows A string is a heading.
 * @param {string} view
 */
function showMatches(pass, rows, view) {
  /** @param {number} n */
  const activate = (n) => {
    const row = rows[n];
    if (typeof row === "string") return;
    const { side, line, text, language } = row;
    const isInMetadata = matchesOn(withoutMetadata(text, language)).length < matchesOn(text).length;
    // Only the text diff has every line of the input.
    const mode = side === "after" ? "ir" : "text";
    showLine(pass.id, side, line, { mode, found: "on", ...(isInMetadata && { metadata: "on" }) });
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
