import { placeAfter } from "../data/lineage.js";
import { passesById } from "../data/passes.js";
import { update } from "../data/state.js";
import { hintCards } from "../widgets/advice.js";
import { byId, element, fill, table } from "../widgets/dom.js";
import { showLine, showPass } from "../widgets/follow.js";
import { sourceLink } from "../widgets/source-links.js";
import { byteSize, counted } from "../widgets/wording.js";

/** @import { PassLine } from "../data/lineage.js" */
/** @import { Scene } from "../data/passes.js" */
/** @import { Compile, Finding } from "../data/report.js" */

/** @param {Scene} scene */
export function drawFindings({ compile }) {
  fill(byId("findings-tab"), [
    ...compile.checked.map((text) => element("p.verdict", {}, text)),
    ...compile.findings.map((finding) => findingCard(compile, finding)),
    ...hintCards(compile),
  ]);
}

/**
 * Goes to a finding's instruction, or to its buffer on the map.
 * @param {Compile} compile
 * @param {Finding} finding
 */
export function showFinding(compile, finding) {
  const { instruction, place } = finding;
  const fault = faultOf(compile, finding);
  if (fault) {
    const { space, buffer = "", line } = fault;
    const isKernel = space !== null && compile.memory.spaces[space].isKernel;
    update({ tab: "memory", space: String(space ?? 0), buffer, point: isKernel && line ? String(line) : "" });
  } else if (place) {
    showLine(place[0], "after", place[1], { follow: `${place[0]}:after:${place[1] + 1}:${instruction ?? ""}` });
  }
}

/**
 * @param {Compile} compile
 * @param {Finding} finding
 */
const faultOf = ({ memory }, { message }) => memory.faults.find((fault) => fault.finding === message);

/**
 * @param {Compile} compile
 * @param {Finding} finding
 */
function findingCard(compile, finding) {
  const { instruction, place, source, executions, bytes, pairs, introduced_by: culprit } = finding;
  const fault = faultOf(compile, finding);
  const click = () => showFinding(compile, finding);
  const subject = fault ? "on the map" : instruction ? `%${instruction}` : place && `line ${place[1] + 1}`;
  const runs = executions !== null && (finding.exact ? "" : "at least ") + counted(executions, "execution");
  const details = Object.entries({
    Source: source && sourceLink(source, source),
    Cost: bytes === null || !runs ? runs : `${runs} of ${byteSize(bytes)} per device`,
    Pairs: pairs?.map((pair) => pair.join("→")).join(", "),
    Introduced: culprit && culpritLink(compile, finding, culprit),
    Fix: finding.advice,
  });
  return element(
    "article.finding",
    {},
    element(
      "h3",
      {},
      element("span.badge.warning", {}, finding.rule),
      subject ? element("button.link", { click }, subject) : null,
    ),
    element("p", {}, (fault ?? finding).message),
    table(
      [],
      details.filter(([, value]) => value),
    ),
  );
}

/**
 * @param {Compile} compile
 * @param {Finding} finding
 * @param {NonNullable<Finding["introduced_by"]>} culprit
 */
function culpritLink(compile, finding, { id, pass, nested }) {
  const label = id === "frontend" ? "by the program itself" : `by ${id} ${[pass, nested].filter(Boolean).join(" > ")}`;
  const click = async () => {
    const culprit = passesById(compile).get(id) ?? compile.passes[0];
    const start = lineOf(compile, finding);
    const place = start && (await placeAfter(compile, start, culprit));
    if (place) showLine(place.pass.id, place.side, place.line, { follow: "" });
    else showPass(culprit.id);
  };
  return element("button.link", { click }, label);
}

/**
 * A kernel's memory may have been read from an earlier IR than the final one.
 * @param {Compile} compile
 * @param {Finding} finding
 * @returns {PassLine | undefined}
 */
function lineOf(compile, finding) {
  const { space = null, line: written } = faultOf(compile, finding) ?? {};
  const [id, line] =
    space !== null && written ? [compile.memory.spaces[space].pass, written - 1] : (finding.place ?? []);
  const pass = passesById(compile).get(id ?? "");
  return pass && { pass, side: "after", line: line ?? 0 };
}
