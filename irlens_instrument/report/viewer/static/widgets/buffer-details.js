// One buffer: its figures, its source line and its lines in the IR.

import { passesById } from "../data/passes.js";
import { linesWithIds, readLineIds, report } from "../data/report.js";
import { update } from "../data/state.js";
import { element, table } from "./dom.js";
import { showLine } from "./follow.js";
import { sourceLink } from "./source-links.js";
import { coloured, withoutMetadata } from "./syntax.js";
import { counted, numeral } from "./wording.js";

/** @import { Buffer, Space } from "../data/memory.js" */
/** @import { Compile } from "../data/report.js" */
/** @import { Child } from "./dom.js" */

const MOST_LINES = 100;
const MOST_NAMES = 12;
const LONGEST_QUOTE = 400;

/**
 * @param {Compile} compile
 * @param {Space} space
 * @param {Buffer} buffer
 * @returns {Promise<Child[]>}
 */
export async function bufferDetails(compile, space, buffer) {
  const { name, bytes, offset, live, stages, shape, maker, source, opName, over, rivals } = buffer;
  const size = bytes === null ? "size unknown" : `${numeral(bytes)} B`;
  const facts = Object.entries({
    "Conflicts with": links(rivals),
    Shape: stages && stages > 1 ? `${shape} in ${stages} stages` : shape,
    Place: offset === null ? size : `${size} at offset ${numeral(offset)}`,
    Live: live && `${space.schedule ? "steps" : "lines"} ${live[0]} to ${live[1]}`,
    "Made by": maker,
    op_name: opName,
    "Lies over": links(over),
  });
  const close = element("button.close", { click: () => update({ buffer: "" }), title: "Esc" }, "Close");
  return [
    element("h3", {}, element("code", {}, name), source && sourceLink(source), close),
    table(
      [],
      facts.filter(([, value]) => value),
    ),
    ...(await quotes(compile, space, buffer)),
  ];
}

/** @param {Buffer[]} buffers */
function links(buffers) {
  /** @param {Buffer} buffer */
  const link = ({ name }) => element("button.link", { click: () => update({ buffer: name }) }, name);
  const more = buffers.length > MOST_NAMES && `and ${numeral(buffers.length - MOST_NAMES)} more`;
  return buffers.length > 0 && element("span.sources", {}, ...buffers.slice(0, MOST_NAMES).map(link), more);
}

/**
 * @param {Compile} compile
 * @param {Space} space
 * @param {Buffer} buffer
 */
async function quotes(compile, space, buffer) {
  const pass = passesById(compile).get(space.pass ?? "");
  if (!pass) return [];
  const { text, language } = report.snapshots[pass.after];
  const lines = buffer.lines.slice(0, MOST_LINES);
  const ids = await readLineIds(text);
  const quoted = await linesWithIds(lines.map((line) => ids[line - 1]));
  const rest = buffer.lines.length - lines.length;
  return [
    ...lines.map((line, n) =>
      element(
        "button.entry",
        { click: () => showLine(pass.id, "after", line - 1), title: "Show this line in the IR" },
        element("span.dim", {}, String(line)),
        coloured(withoutMetadata(quoted[n], language).trim().slice(0, LONGEST_QUOTE), language),
      ),
    ),
    rest > 0 && element("p.dim", {}, `And ${counted(rest, "more line")}.`),
  ];
}
