// Every `file:line` and every op of a table leads to the Source tab.

import { findLine } from "../data/files.js";
import { currentScene } from "../data/passes.js";
import { report } from "../data/report.js";
import { update } from "../data/state.js";
import { element } from "./dom.js";
import { baseName, openInEditor } from "./host.js";

/** @import { IrPlace } from "../data/cost.js" */
/** @import { Compile } from "../data/report.js" */

const PLACE = /((?<![^\s(["'`=,])[^\s()["'`=,]{1,400}:\d{1,9})\b/;

const numbers = new Map(report.compiles.map((compile, n) => [compile, String(n + 1)]));

/** @param {Compile} compile */
export const numberOf = (compile) => numbers.get(compile) ?? "";

/** The state that leads to a compile. It is empty for the one that is shown. @param {Compile} compile */
export const toCompile = (compile) => (compile === currentScene().compile ? {} : { compile: numberOf(compile) });

/**
 * A comparison has no lines of its own, so one leads to the last of its compiles that has it.
 * @param {string} source
 */
function ownerOf(source) {
  const { compile } = currentScene();
  const sides = compile.comparison ? report.compiles.filter((side) => !side.comparison).reverse() : [compile];
  const hasIt = (/** @type {Compile} */ side) => {
    const found = findLine(side, source);
    return found?.file.lines.includes(found.line);
  };
  return sides.find(hasIt) ?? sides[0];
}

/**
 * @param {string} source `file:line`
 * @param {string} label
 * @param {Compile} [compile] By default, the one that is shown.
 */
export function sourceLink(source, label = baseName(source), compile) {
  /** @param {Event} event */
  const click = (event) => {
    event.stopPropagation();
    openInEditor(source);
    update({ ...toCompile(compile ?? ownerOf(source)), tab: "source", source, line: "" });
  };
  return element("button.source.link", { title: source, click }, label);
}

/**
 * A text in which each line of the user's files is a link. The compiler's own files are not the user's.
 * @param {string} text
 * @param {Compile} [compile]
 */
export const withSourceLinks = (text, compile) =>
  text
    .split(PLACE)
    .map((part, n) => (n % 2 && findLine(compile ?? ownerOf(part), part) ? sourceLink(part, part, compile) : part));

/** Does the same to text that is already drawn. @param {Element} container */
export function linkSourcesIn(container) {
  const walker = document.createTreeWalker(container, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(/** @type {Text} */ (walker.currentNode));
  for (const text of texts.filter((node) => PLACE.test(node.data) && !node.parentElement?.closest("button, select"))) {
    const parts = withSourceLinks(text.data);
    if (parts.some((part) => typeof part !== "string")) text.replaceWith(...parts);
  }
}

/**
 * Shows an op between its source line and its machine code.
 * @param {Compile} compile
 * @param {IrPlace} place
 * @param {string | null} source
 */
export const showOp = (compile, [pass, line], source) =>
  update({ ...toCompile(compile), tab: "source", pass, source: source ?? "", line: `after:${line + 1}`, kernel: "" });

/**
 * @param {Compile} compile
 * @param {{names?: string, place?: IrPlace | null, source: string | null}} op
 */
export function opLink(compile, { names = "", place, source }) {
  if (!place) return names;
  const click = () => showOp(compile, place, source);
  return element("button.link.op", { click, title: `${names}: its line, its IR and its code` }, names);
}
