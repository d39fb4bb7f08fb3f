// What the user searches for. Each distinct line is searched once, however many snapshots hold it.

import { lruCache, readChunk, readLineIds, report } from "./report.js";
import { state } from "./state.js";
import { linesFrom } from "./symbols.js";

/** @import { Span } from "../widgets/syntax.js" */
/** @import { Snapshot } from "./report.js" */

/** @typedef {[line: number, spans: Span[]][]} Hits Of one chunk of lines. */

const POSITION = /^\S.*\.\w+:\d+$/;

/** @param {string} text */
const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** Whether the query is a `file:line`, which also stands for the ops of that line. */
const isPositionQuery = () => state.regex !== "on" && POSITION.test(state.query.trim());

/** The query as a regex, which may be malformed. */
export function querySource() {
  if (isPositionQuery()) return `${escaped(state.query.trim())}(?!\\d)`;
  return state.regex === "on" ? state.query : escaped(state.query);
}

/** The whole program of the worker, so it can use nothing of this module. */
function answerChunks() {
  const MOST_SPANS = 50;
  /** @param {MessageEvent<{source: string, lines: string[], wantsSpans: boolean}>} message */
  onmessage = ({ data: { source, lines, wantsSpans } }) => {
    // Without the anchor, a leading `.*` is tried from every character of a line that does not match.
    const pattern = new RegExp(source.replace(/^(?=\.[*+])/, "^"), "gi");
    /** @type {Hits} */
    const hits = [];
    for (const [n, line] of lines.entries()) {
      if (line.search(pattern) < 0) continue;
      /** @type {Span[]} */
      const spans = [];
      for (const match of wantsSpans ? line.matchAll(pattern) : []) {
        if (match[0] && spans.push([match.index, match.index + match[0].length]) === MOST_SPANS) break;
      }
      hits.push([n, spans]);
    }
    postMessage(hits);
  };
}

/** @type {string | undefined} */
let workerUrl;

/** One search of the whole report. A regex can take any time, so only a worker runs it, and that can be stopped. */
class Search {
  /** @type {"running" | "done" | "cancelled" | "failed"} */
  status = "running";
  /** Why it failed. */
  problem = "";
  source = querySource();
  isRegex = state.regex === "on";
  position = isPositionQuery() ? state.query.trim() : "";
  /** @type {Map<string, Span[]>} What a regex matched, by the text of the line. */
  spans = new Map();
  /** @type {Set<number>} */
  #ids = new Set();
  #stop = () => {};
  /** It settles when the status is no longer `running`. */
  ended = this.#run();

  cancel() {
    if (this.status !== "running") return;
    this.status = "cancelled";
    this.#stop();
  }

  /** @type {(text: number) => Promise<number[]>} */
  linesOfText = lruCache(Infinity, async (text) => {
    /** @type {number[]} */
    const lines = [];
    if (this.#ids.size) (await readLineIds(text)).forEach((id, line) => this.#ids.has(id) && lines.push(line));
    return lines;
  });

  /** @type {(snapshot: Snapshot) => Promise<number[]>} */
  linesOf = lruCache(Infinity, async (snapshot) => {
    const lines = await this.linesOfText(snapshot.text);
    if (!this.position) return lines;
    return [...new Set([...lines, ...(await linesFrom(snapshot, this.position))])].sort((m, n) => m - n);
  });

  async #run() {
    workerUrl ??= URL.createObjectURL(new Blob([`(${answerChunks})()`], { type: "text/javascript" }));
    const worker = new Worker(workerUrl);
    /** @type {Promise<Hits>} */
    const stopped = new Promise((settle) => {
      this.#stop = () => settle([]);
      worker.onerror = (event) => {
        event.preventDefault();
        [this.status, this.problem] = ["failed", event.message ?? "The browser started no worker."];
        settle([]);
      };
    });
    for (const [chunk, [first]] of report.chunks.entries()) {
      const lines = await readChunk(chunk);
      /** @type {Promise<Hits>} */
      const answer = new Promise((settle) => (worker.onmessage = ({ data }) => settle(data)));
      worker.postMessage({ source: this.source, lines, wantsSpans: this.isRegex });
      for (const [n, spans] of await Promise.race([stopped, answer])) {
        this.#ids.add(first + n);
        if (spans.length) this.spans.set(lines[n], spans);
      }
      if (this.status !== "running") break;
    }
    worker.terminate();
    if (this.status === "running") this.status = "done";
  }
}

/** @type {Search | undefined} */
let latest;

/** The search for the query, unless none was started. */
export const currentSearch = () =>
  latest?.source === querySource() && latest.isRegex === (state.regex === "on") ? latest : undefined;

export function startSearch() {
  latest?.cancel();
  latest = new Search();
  return latest;
}

/** Stops a search whose result nobody waits for any more. It starts anew when it is next wanted. */
export function abandonSearch() {
  if (latest?.status === "done") return;
  latest?.cancel();
  latest = undefined;
}

/**
 * What the query matches on a line. For a regex, that is what the last search found.
 * @param {string} line
 * @param {string} shown The line as it is drawn, which may lack its metadata.
 * @returns {Span[]}
 */
export function matchesOn(line, shown = line) {
  if (state.regex !== "on") return spansOf(querySource(), shown);
  const spans = currentSearch()?.spans.get(line) ?? [];
  if (shown === line) return spans;
  let from = 0;
  return spans.flatMap(([start, stop]) => {
    const text = line.slice(start, stop);
    const at = from <= start && shown.startsWith(text, start) ? start : shown.indexOf(text, from);
    if (at < 0) return [];
    from = at + text.length;
    return [[at, from]];
  });
}

/**
 * Where a line has a text, in either case.
 * @param {string} line
 * @param {string} text
 */
export const occurrences = (line, text) => spansOf(escaped(text), line);

/** @type {(line: string, text: string) => boolean} */
export const hasText = (line, text) => line.search(patternOf(escaped(text))) >= 0;

/** @type {(source: string, line: string) => Span[]} */
const spansOf = (source, line) =>
  source ? [...line.matchAll(patternOf(source))].map((match) => [match.index, match.index + match[0].length]) : [];

/** @type {(source: string) => RegExp} */
const patternOf = lruCache(2, (source) => new RegExp(source, "gi"));
