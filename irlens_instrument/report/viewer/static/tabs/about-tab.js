import { report } from "../data/report.js";
import { byId, element, fill, table } from "../widgets/dom.js";
import { regexProblem } from "../widgets/syntax.js";

/** @import { Scene } from "../data/passes.js" */

/** @param {Scene} scene */
export function drawAbout({ compile }) {
  fill(byId("about-tab"), [
    ...compile.warnings.map((text) => element("pre.message.warning", {}, `A warning from no known pass: ${text}`)),
    ...[...compile.remarks, ...compile.notes, ...rejectedRegexes()].map((text) => element("p.message", {}, text)),
    element("h3", {}, "What this was compiled with"),
    table([], compile.settings),
  ]);
}

/** A plugin declares its colours in Python, where nothing checks that a browser accepts them. */
function rejectedRegexes() {
  return Object.entries(report.languages).flatMap(([name, { highlighting, metadata }]) =>
    [...highlighting, ["metadata", metadata ?? ""]]
      .filter(([, source]) => regexProblem(source))
      .map(([kind, source]) => `The ${kind} regex of the language ${name} is ignored. ${regexProblem(source)}`),
  );
}
