// The ops of a snapshot, joined by the definitions and uses that Python found.

import { lastAtMost, lruCache, readFunctions, readJson, readLines, runningSums } from "../data/report.js";
import { readDefinitions } from "../data/symbols.js";

/** @import { IrFunction, Snapshot } from "../data/report.js" */

/**
 * @typedef {object} Op Or an argument of a function or of a block.
 * @property {number} line
 * @property {string} name Empty if it has no result.
 * @property {string} opcode
 * @property {Edge[]} producers
 * @property {Edge[]} users
 * @property {IrFunction[]} callees
 *
 * @typedef {{from: Op, to: Op, label: string}} Edge The label is a shape, and empty if that is not known.
 *
 * @typedef {object} Dataflow
 * @property {Op[]} ops In the order of the text.
 * @property {Map<IrFunction, Op[]>} callers
 */

/** @type {(snapshot: Snapshot) => Promise<Dataflow>} */
export const readDataflow = lruCache(2, async (snapshot) => {
  const stored = await readJson(snapshot.outlines);
  const texts = (await readLines(stored.texts)).map((text) => text.split("\t"));
  const functions = new Map((await readFunctions(snapshot)).map((own) => [own.start, own]));
  const lines = runningSums(stored.lines);
  const outlines = new Map(lines.map((line, n) => [line, texts[stored.of[n]]]));
  /** @type {(line: number, opcode: string) => Op} */
  const newOp = (line, opcode) => ({ line, name: "", opcode, producers: [], users: [], callees: [] });
  const ops = lines.map((line) => newOp(line, outlines.get(line)?.[0] ?? ""));
  /** An op may go on over several lines. @param {number} line */
  const opAround = (line) => ops[lastAtMost(lines.length, (n) => lines[n], line)];
  /** @type {Dataflow} */
  const found = { ops: ops.filter(({ line, opcode }) => opcode && !functions.has(line)), callers: new Map() };
  let [previousLine, position] = [-1, 0];
  for (const { name, line, uses } of ops.length ? await readDefinitions(snapshot) : []) {
    [previousLine, position] = [line, line === previousLine ? position + 1 : 0];
    const users = [...new Set(uses.map(opAround))].filter((user) => !functions.has(user.line));
    const home = functions.get(line);
    if (home && position === 0 && isNameOf(home, name)) {
      found.callers.set(home, users);
      for (const user of users) user.callees.push(home);
      continue;
    }
    const isArgument = home !== undefined || !outlines.has(line);
    const from = isArgument ? newOp(line, "argument") : opAround(line);
    if (isArgument) found.ops.push(from);
    from.name ||= name;
    const shape = isArgument ? "" : (outlines.get(line)?.[position + 1] ?? "");
    const label = name === from.name ? shape : `${name} ${shape}`.trim();
    for (const to of users.filter((user) => user !== from)) {
      const edge = { from, to, label };
      from.users.push(edge);
      to.producers.push(edge);
    }
  }
  found.ops.sort((one, other) => one.line - other.line);
  return found;
});

/** A method's name has its class in front. @type {(own: IrFunction, name: string) => boolean} */
const isNameOf = (own, name) => own.name === name.replace(/^@/, "") || own.name.endsWith(`.${name}`);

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
