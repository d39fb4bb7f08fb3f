// The ops of a snapshot, joined by the definitions and uses that Python found.

import { lastAtMost, lruCache, readFunctions, readJson, readLines, runningSums } from "../data/report.js";
import { readDefinitions } from "../data/symbols.js";

/** @import { IrFunction, Snapshot } from "../data/report.js" */

/**
 * @typedef {object} Op Or an argument of a function or of a block.
 * @property {number} line
 * @property {string} name Empty if it has no result.
 * @property {string} opcode
 * @property {string} role
 * @property {Edge[]} producers
 * @property {Edge[]} users
 * @property {IrFunction[]} callees
 *
 * @typedef {{from: Op, to: Op, label: string}} Edge The label is a shape, and empty if that is not known.
 *
 * @typedef {object} Dataflow
 * @property {Op[]} ops In the order of the text.
 * @property {IrFunction[]} functions
 */

/** @type {(snapshot: Snapshot) => Promise<Dataflow>} */
export const readDataflow = lruCache(2, async (snapshot) => {
  const stored = await readJson(snapshot.outlines);
  /** @type {[opcode: string | null, shapes: string[], callees: string[], role: string][]} As `Outline` in Python. */
  const distinct = (await readLines(stored.texts)).map((text) => JSON.parse(text));
  const functions = await readFunctions(snapshot);
  const byName = new Map([
    ...functions.map((own) => /** @type {const} */ ([bareName(own.name), own])),
    ...functions.map((own) => /** @type {const} */ ([own.name, own])),
  ]);
  const lines = runningSums(stored.lines);
  const outlines = new Map(lines.map((line, n) => [line, distinct[stored.of[n]]]));
  const isHeader = (/** @type {number} */ line) => outlines.get(line)?.[0] === null;
  /** @type {(line: number, opcode: string) => Op} */
  const newOp = (line, opcode) => ({ line, name: "", opcode, role: "", producers: [], users: [], callees: [] });
  const ops = [...outlines].map(([line, [opcode, , callees, role]]) => ({
    ...newOp(line, opcode ?? ""),
    role,
    callees: [...new Set(callees)].flatMap((name) => byName.get(name) ?? []),
  }));
  /** An op may go on over several lines. @param {number} line */
  const opAround = (line) => ops[lastAtMost(lines.length, (n) => lines[n], line)];
  const found = ops.filter(({ opcode }) => opcode);
  let [previousLine, position] = [-1, 0];
  for (const { name, line, uses } of ops.length ? await readDefinitions(snapshot) : []) {
    [previousLine, position] = [line, line === previousLine ? position + 1 : 0];
    const users = [...new Set(uses.map(opAround))].filter((user) => !isHeader(user.line));
    const callee = isHeader(line) ? byName.get(name) : undefined;
    if (callee && callee.start <= line && line < callee.stop && position === 0) {
      for (const user of users) if (!user.callees.includes(callee)) user.callees.push(callee);
      continue;
    }
    const isArgument = isHeader(line) || !outlines.has(line);
    const from = isArgument ? newOp(line, "argument") : opAround(line);
    if (isArgument) found.push(from);
    from.name ||= name;
    const shape = outlines.get(line)?.[1][position] ?? "";
    const label = name === from.name ? shape : `${name} ${shape}`.trim();
    for (const to of users.filter((user) => user !== from)) {
      const edge = { from, to, label };
      from.users.push(edge);
      to.producers.push(edge);
    }
  }
  return { ops: found.sort((one, other) => one.line - other.line), functions };
});

const MAIN_ROLES = ["matmul", "collective", "load", "store"];

/** The one that the others are there for, where no cost tells. @param {Op[]} ops */
export const mainOp = (ops) => MAIN_ROLES.map((wanted) => ops.find(({ role }) => role === wanted)).find(Boolean);

/** A method's name may have its class in front. @param {string} name */
export const bareName = (name) => name.replace(/^[A-Za-z_]\w*\.(?=[A-Za-z_]\w*$)/, "");

/**
 * @param {Dataflow} dataflow
 * @param {number} line
 */
export const functionAround = ({ functions }, line) =>
  functions.find(({ start, stop }) => start <= line && line < stop);

/**
 * @typedef {object} Neighbourhood
 * @property {Set<Op>} ops
 * @property {Edge[]} edges
 * @property {{op: Op, side: "producers" | "users", count: number}[]} cuts How many neighbours of an op are left out.
 */

/**
 * @param {Op} centre
 * @param {number} depth
 * @param {(distance: number) => number} most How many neighbours an op at that distance may bring.
 * @returns {Neighbourhood}
 */
export function neighbourhood(centre, depth, most) {
  const ops = new Set([centre]);
  /** @type {Neighbourhood["cuts"]} */
  const cuts = [];
  for (const side of /** @type {const} */ (["producers", "users"])) {
    let ring = [centre];
    for (let distance = 0; distance < depth; distance++) {
      /** @type {Op[]} */
      const next = [];
      for (const op of ring) {
        const unseen = [...new Set(op[side].map(({ from, to }) => (from === op ? to : from)))].filter(
          (own) => !ops.has(own),
        );
        const taken = unseen.length <= most(distance) + 1 ? unseen : unseen.slice(0, most(distance));
        if (taken.length < unseen.length) cuts.push({ op, side, count: unseen.length - taken.length });
        for (const neighbour of taken) ops.add(neighbour);
        next.push(...taken);
      }
      ring = next;
    }
  }
  return { ops, edges: [...ops].flatMap((op) => op.users.filter(({ to }) => ops.has(to))), cuts };
}
