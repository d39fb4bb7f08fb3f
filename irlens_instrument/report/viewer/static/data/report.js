// The data that Python wrote into the page. Lines count from 0. A number named for a text, or for
// anything else that is large, is that of a blob, which is opened when it is first needed.

/** @import { Tuning } from "../cost/tuning.js" */
/** @import { Comparison } from "../tabs/comparison-tab.js" */
/** @import { Summary } from "../tabs/summary-tab.js" */
/** @import { Advice } from "../widgets/advice.js" */
/** @import { SourceFile } from "./files.js" */
/** @import { MemoryOverview } from "./memory.js" */

/**
 * @typedef {object} Report
 * @property {Compile[]} compiles
 * @property {number} start
 * @property {Summary} [summary] A comparison has none.
 * @property {Tuning[]} tunings
 * @property {number} graphLibrary
 * @property {Snapshot[]} snapshots
 * @property {Record<string, Language>} languages
 * @property {[firstLine: number, blob: number][]} chunks
 *
 * @typedef {object} Compile
 * @property {string} name
 * @property {string} compiler Empty if it is not known.
 * @property {string} status
 * @property {string | null} error Of a compile that failed, but in none of its passes.
 * @property {number} process
 * @property {string[]} [tuning] What an autotuner made of it, and the time that it measured.
 * @property {boolean} [isDiscarded]
 * @property {string} [arguments] Those that tell it from the other compiles of its name, or else its first.
 * @property {boolean} [argumentsDiffer]
 * @property {string} [config]
 * @property {{compile: number | null, op: string | null} | null} [parent] The compile, from 0, and the op whose code it is.
 * @property {number | null} [seconds] How long the compile took.
 * @property {number | null} [measured] How long the autotuner found that it runs.
 * @property {{sharedBytes?: number | null, registers?: number | null, spilled?: string | null, blocks?: number | null}} resources
 * @property {string} tally
 * @property {string[]} remarks
 * @property {string[]} notes
 * @property {string[]} warnings Those that no pass is known to have written.
 * @property {[string, string][]} settings
 * @property {Pass[]} passes The frontend comes first.
 * @property {Finding[]} findings
 * @property {string[]} checked
 * @property {MemoryOverview} memory
 * @property {string} firstTab
 * @property {string} [setting] What follows its name in the summary.
 * @property {[label: string, lines: string[]][]} [facts]
 * @property {[id: string, name: string, effect: string][]} [notablePasses]
 * @property {Advice[]} hints
 * @property {number} cost
 * @property {number} code
 * @property {SourceFile[]} files
 * @property {string} resultPass The last whose output still speaks of the program's own ops.
 * @property {Artifact[]} artifacts
 * @property {Comparison | null} comparison
 * @property {LineageHop[]} [lineage]
 * @property {Timing} [timing]
 *
 * @typedef {object} LineageHop
 * @property {string} pass
 * @property {number} follows
 * @property {number} before
 * @property {number} after
 * @property {number | null} links
 * @property {boolean} isGap Whether its ends are other than the input and the output of its pass.
 *
 * @typedef {object} Timing As `_timing_entry` in compiles.py.
 * @property {{snapshot: number, rows: [line: number, time: string, share: string, calls: number][]}[]} parts
 * @property {string} pass
 * @property {string} summary
 * @property {string[]} warnings
 * @property {[name: string, place: [pass: string, line: number] | null, share: string][]} ops
 * @property {[source: string, share: string][]} sources
 *
 * @typedef {object} Pass
 * @property {string} id
 * @property {string} name
 * @property {string} pipeline
 * @property {string} [stage]
 * @property {string | null} follows
 * @property {"input" | "no-op" | "renamed" | "changed" | "failed" | "unknown"} status
 * @property {number} added
 * @property {number} removed
 * @property {string} summary
 * @property {number | null} seconds
 * @property {string[]} warnings
 * @property {string | null} error
 * @property {number} before
 * @property {number} after The input again, if the pass failed.
 * @property {Diffs | null} diffs
 * @property {string[]} [leftBehind] The functions that were finished before it, and are not in its input.
 * @property {string[]} [inOtherBranches] The functions that it drops, and that another branch goes on with.
 * @property {Pass[]} nested
 *
 * @typedef {object} Diffs As `DiffData` in diffs.py.
 * @property {number} clean
 * @property {number} text
 * @property {number | null} structure
 * @property {number | null} renamings
 * @property {number | null} unforked
 *
 * @typedef {object} Snapshot
 * @property {string} language
 * @property {string[]} warnings
 * @property {number} lines
 * @property {boolean} endsInNewline
 * @property {number} collectives
 * @property {number | null} bytes
 * @property {boolean} lowerBound
 * @property {number} text
 * @property {number} functions
 * @property {number} symbols
 * @property {number} outlines
 * @property {number | null} skeleton
 *
 * @typedef {object} Finding As `irlens check --json` prints it.
 * @property {string} rule
 * @property {string | null} instruction
 * @property {string} message
 * @property {string} advice
 * @property {string} [size]
 * @property {string | null} source
 * @property {number | null} line From 1.
 * @property {number | null} executions
 * @property {boolean} exact
 * @property {number | null} bytes
 * @property {{id: string, pass: string, nested: string | null} | null} introduced_by
 * @property {[pass: string, line: number] | null} place Its line, in the output of the last pass that has it.
 * @property {[number, number][]} [pairs]
 *
 * @typedef {object} Artifact
 * @property {string} name
 * @property {string} label With the names of its kernels, if its own name lacks them.
 * @property {boolean} isCode
 * @property {string} language
 * @property {number | null} text
 * @property {boolean} [endsInNewline]
 *
 * @typedef {{highlighting: [kind: string, regex: string][], metadata: string | null, suffix: string}} Language
 * @typedef {{name: string, start: number, stop: number}} IrFunction
 */

const blobs = document.querySelectorAll("#blobs > script");

/** @param {number} blob */
export async function inflate(blob) {
  const binary = atob(blobs[blob].textContent ?? "");
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  const compressed = /** @type {ReadableStream} */ (new Response(bytes).body);
  return new Response(compressed.pipeThrough(new DecompressionStream("deflate"))).text();
}

/**
 * Keeps the results for the keys that were used last.
 * @template Key, Value
 * @param {number} capacity
 * @param {(key: Key) => Value} compute
 * @returns {(key: Key) => Value}
 */
export function lruCache(capacity, compute) {
  /** @type {Map<Key, Value>} */
  const known = new Map();
  return (key) => {
    const value = known.get(key) ?? compute(key);
    known.delete(key);
    known.set(key, value);
    if (known.size > capacity) known.delete(/** @type {Key} */ (known.keys().next().value));
    return value;
  };
}

/** @type {(blob: number) => Promise<any>} */
export const readJson = lruCache(64, async (blob) => JSON.parse(await inflate(blob)));

/** @type {Report} */
export const report = await readJson(blobs.length - 1);

/** A pass may have its own copy of a snapshot. @type {(one: number, other: number) => boolean} */
export const isSameText = (one, other) => report.snapshots[one].text === report.snapshots[other].text;

/** @type {(chunk: number) => Promise<string[]>} */
export const readChunk = lruCache(512, async (chunk) => (await inflate(report.chunks[chunk][1])).split("\n"));

/** Undoes `differences` in store.py. @param {number[]} steps */
export function runningSums(steps) {
  let sum = 0;
  return steps.map((step) => (sum += step));
}

/**
 * The last position below `length` whose value is at most `wanted`, in an increasing sequence.
 * @param {number} length
 * @param {(position: number) => number} valueAt
 * @param {number} wanted
 */
export function lastAtMost(length, valueAt, wanted) {
  let low = 0;
  for (let high = length; high - low > 1;) {
    const middle = (low + high) >> 1;
    if (valueAt(middle) <= wanted) low = middle;
    else high = middle;
  }
  return low;
}

/**
 * A text as numbers that are equal where its lines are.
 * @type {(text: number) => Promise<number[]>}
 */
export const readLineIds = lruCache(16, async (text) => {
  /** @type {number[]} */
  const runs = await readJson(text);
  const ids = [];
  for (let run = 0, id = 0; run < runs.length; run += 2) {
    id += runs[run];
    for (let left = runs[run + 1]; left > 0; left--) ids.push(id++);
  }
  return ids;
});

/** @param {number[]} ids */
export async function linesWithIds(ids) {
  const homes = ids.map((id) => lastAtMost(report.chunks.length, (chunk) => report.chunks[chunk][0], id));
  const needed = [...new Set(homes)];
  const opened = await Promise.all(needed.map((chunk) => readChunk(chunk)));
  const chunks = new Map(needed.map((chunk, n) => [chunk, opened[n]]));
  return ids.map((id, n) => chunks.get(homes[n])?.[id - report.chunks[homes[n]][0]] ?? "");
}

/** @type {(text: number) => Promise<string[]>} */
export const readLines = lruCache(8, async (text) => linesWithIds(await readLineIds(text)));

/** @type {(snapshot: Snapshot) => Promise<IrFunction[]>} */
export const readFunctions = lruCache(8, async (snapshot) => {
  const stored = await readJson(snapshot.functions);
  const bounds = runningSums(stored.bounds);
  const names = await readLines(stored.names);
  return names.map((name, n) => ({ name, start: bounds[2 * n], stop: bounds[2 * n + 1] }));
});
