// The diff's two menus: which function, and which pass to compare with.

import { withNested } from "../data/passes.js";
import { state, update } from "../data/state.js";
import { bindMenu } from "../widgets/controls.js";
import { element, fieldById, fill } from "../widgets/dom.js";
import { passLabel } from "../widgets/wording.js";
import { OUTSIDE, hasChanges, lineCounts } from "./alignment.js";

/** @import { ChosenFunction } from "../data/function-names.js" */
/** @import { Scene } from "../data/passes.js" */
/** @import { Pass } from "../data/report.js" */
/** @import { Child } from "../widgets/dom.js" */
/** @import { DiffContent } from "./diff-content.js" */

// With no place to look for it, a name means the function that has it here.
bindMenu("function", (name) => update({ function: name, named: "" }));
bindMenu("from");

/**
 * @param {DiffContent} content
 * @param {ChosenFunction | null} chosen
 */
export function drawFunctionMenu({ sections, functions }, chosen) {
  const named = sections?.filter(({ name, pairs }) => name && name !== OUTSIDE && pairs.length);
  const isAbsent = chosen?.before === null && chosen.after === null;
  // Another function may have its name here, and must stay a different choice.
  const value = isAbsent ? `${chosen.name} (not here)` : (chosen?.name ?? "");
  drawMenu("function", "All functions", { value, label: value }, () => {
    const unchanged = (named?.filter((each) => !hasChanges(each)) ?? functions.after).map(({ name }) =>
      option(name, name),
    );
    const changed = (named ?? []).filter(hasChanges).map((section) => {
      const { added, removed } = lineCounts([section]);
      // The name comes first, so that typing it finds it.
      return option(section.name, `${section.name} ● +${added} −${removed}`);
    });
    return named ? [optionGroup("Changed", changed), optionGroup("Unchanged", unchanged)] : unchanged;
  });
  fieldById("function").disabled = !chosen && (named ?? functions.after).length === 0;
}

/** @param {Scene} scene */
export function drawFromMenu({ compile, from }) {
  const outputs = withNested(compile.passes).filter((pass) => !pass.id.includes(".") || pass.diffs || pass === from);
  const labelled = (/** @type {Pass} */ pass) => `From ${passLabel(pass)}`;
  drawMenu("from", "From its input", { value: from?.id ?? "", label: from ? labelled(from) : "" }, () =>
    outputs.map((pass) => option(pass.id, labelled(pass) + (pass.status === "changed" ? " ●" : ""))),
  );
  fieldById("from").hidden = compile.comparison !== null || compile.passes.length < 2 || state.mode === "ir";
}

/**
 * @param {"function" | "from"} key
 * @param {string} none The label for no choice.
 * @param {{value: string, label: string}} chosen
 * @param {() => Child[]} options
 */
function drawMenu(key, none, { value, label }, options) {
  const menu = fieldById(key);
  /** @param {Child[]} shown */
  const show = (shown) => {
    fill(menu, [option("", none), ...shown]);
    menu.value = value;
    if (value && !menu.value) menu.append(option(value, label));
    menu.value = value;
  };
  const complete = () => {
    menu.onfocus = menu.onpointerdown = null;
    show(options());
  };
  // A menu is filled when it is first used, so that a long one does not slow the change of pass.
  if (menu === document.activeElement) return complete();
  show([]);
  menu.onfocus = menu.onpointerdown = complete;
}

/** @type {(value: string, label: string) => HTMLElement} */
const option = (value, label) => element("option", { value }, label);

/**
 * @param {string} label
 * @param {HTMLElement[]} options
 */
function optionGroup(label, options) {
  const group = element("optgroup", { label });
  fill(group, options);
  return options.length > 0 && group;
}
