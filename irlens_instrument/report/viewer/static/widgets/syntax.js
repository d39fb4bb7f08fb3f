// One line of code in colour, with some of its characters marked.

import { lruCache, report } from "../data/report.js";
import { commonItems } from "../diff/sequences.js";
import { element } from "./dom.js";

/** @typedef {[start: number, stop: number]} Span */

const LONGEST_COLOURED = 8000;
/** The name under which the page's own trees are coloured, beside the languages that Python declares. */
export const TREE = "(tree)";

/** The same for the text of the user's files. */
export const PROGRAM = "(program)";

const PROGRAM_RULES = {
  comment: /#.*/,
  string: /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'/,
  keyword: /\b(?:and|as|assert|class|def|elif|else|for|from|if|import|in|is|lambda|not|or|return|while|with|yield)\b/,
  op: /\b[A-Za-z_]\w*(?=\()/,
  word: /[A-Za-z_]\w*/,
  number: /\d[\w.]*/,
};

const TREE_RULES = {
  comment: /(?<=  )# .*|\bN\/A\b| \| /,
  string: /"(?:[^"\\]|\\.)*"/,
  keyword: /(?<=^\s{0,200})(?:ENTRY|while|for|if|elif|else|function|param|alloc|view|store|block|assert)\b/,
  type: /(?:\b\d+x)?(?:pred|token|[a-z]{1,2}\d\w*)\[[^\]]*\](?:\{[^{}]*\})?/,
  op: /(?<=^\s{0,200}(?:\d+ x )?)[a-z][\w:.$-]*(?= \| )/,
  attribute: /%[\w.-]+/,
  word: /[A-Za-z_/][\w./-]*/,
  number: /(?<![\w.])-?\d[\w.]*/,
};

/** Why the browser rejects a regex, or nothing. @param {string} source */
export function regexProblem(source) {
  try {
    new RegExp(source);
    return "";
  } catch (error) {
    return error instanceof Error ? error.message : String(error);
  }
}

/** @type {(language: string) => {pattern: RegExp, classes: string[]} | null} */
const scannerOf = lruCache(Infinity, (language) => {
  const rules =
    language === TREE || language === PROGRAM
      ? Object.entries(language === TREE ? TREE_RULES : PROGRAM_RULES).map(([kind, rule]) => [kind, rule.source])
      : report.languages[language].highlighting.filter(([, source]) => !regexProblem(source));
  const pattern = rules.map(([, source], n) => `(?<rule${n}>${source})`).join("|");
  return pattern ? { pattern: new RegExp(pattern, "g"), classes: rules.map(([kind]) => kind) } : null;
});

/** @type {(language: string) => RegExp | null} */
export const metadataPattern = lruCache(Infinity, (language) => {
  const source = report.languages[language]?.metadata;
  return source && !regexProblem(source) ? new RegExp(source) : null;
});

/**
 * @param {string} line
 * @param {string} language
 */
export function withoutMetadata(line, language) {
  const pattern = metadataPattern(language);
  return pattern ? line.replace(pattern, "") : line;
}

/**
 * @param {string} line
 * @param {string} language
 * @param {Span[]} marks In order.
 */
export function coloured(line, language, marks = []) {
  const code = element("code");
  let at = 0;
  let mark = 0;
  /** @type {(parent: HTMLElement, stop: number) => void} */
  const appendUpTo = (parent, stop) => {
    while (at < stop) {
      while (marks[mark] && marks[mark][1] <= at) mark++;
      const [low, high] = marks[mark] ?? [stop, stop];
      const piece = line.slice(at, Math.min(stop, at < low ? low : high));
      parent.append(at < low ? piece : element("mark", {}, piece));
      at += piece.length;
    }
  };
  const scanner = scannerOf(language);
  for (const match of scanner ? line.slice(0, LONGEST_COLOURED).matchAll(scanner.pattern) : []) {
    appendUpTo(code, match.index);
    const kind = scanner?.classes.find((_, n) => match.groups?.[`rule${n}`] !== undefined);
    appendUpTo(code.appendChild(element(`span.${kind}`)), at + match[0].length);
  }
  appendUpTo(code, line.length);
  return code;
}

/**
 * Where `line` differs from `other`. `places` has an empty span where only `other` has something. `marks` are the
 * words and numbers that `other` lacks: none, if the two are so unlike that marks would say nothing.
 * @param {string} line
 * @param {string} other
 * @param {boolean} isFirst Whether `line` is the earlier, so that both sides see one comparison.
 */
export function differences(line, other, isFirst) {
  const [own, others] = [line, other].map((text) => text.match(/[\p{L}_]+|\d+|\s+|./gsu) ?? []);
  const common = isFirst ? commonItems(own, others) : commonItems(others, own).map(([i, j]) => [j, i]);
  /** @type {Span[]} */
  const places = [];
  let [at, n, m] = [0, 0, 0];
  for (const [nextN, nextM] of [...common, [own.length, others.length]]) {
    const [start, isSkipping] = [at, nextN > n || nextM > m];
    while (n < nextN) at += own[n++].length;
    if (isSkipping) places.push([start, at]);
    [at, n, m] = [at + (own[n]?.length ?? 0), nextN + 1, nextM + 1];
  }
  const marks = places.filter(([start, stop]) => start < stop);
  // A line that was edited and also indented needs no mark for the latter.
  if (marks.length > 1 && !line.slice(0, marks[0][1]).trim()) marks.shift();
  return { places, marks: common.length < 0.3 * Math.min(own.length, others.length) ? [] : marks };
}
