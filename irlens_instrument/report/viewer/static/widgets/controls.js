// Buttons, fields and menus that each stand for one choice.

import { onChange, state, update } from "../data/state.js";
import { byId, fieldById } from "./dom.js";

/** @import { Choice } from "../data/state.js" */

/** Ties a group of buttons, whose id is the choice, to the state. @param {Choice} key */
export function bindButtons(key) {
  for (const button of byId(key).querySelectorAll("button")) {
    button.addEventListener("click", () => update({ [key]: button.value }));
  }
  onChange(() => showPressed(key, state[key]));
}

/**
 * @param {Choice} key
 * @param {string} value
 */
export function showPressed(key, value) {
  for (const button of byId(key).querySelectorAll("button")) {
    button.setAttribute("aria-pressed", String(button.value === value));
  }
}

/** @param {Choice} key */
export function bindSwitch(key) {
  byId(key).addEventListener("click", () => update({ [key]: state[key] === "on" ? "off" : "on" }));
  onChange(() => byId(key).setAttribute("aria-pressed", String(state[key] === "on")));
}

/**
 * @param {Choice} key
 * @param {string} id
 */
export function bindField(key, id = key) {
  const field = fieldById(id);
  field.addEventListener("input", () => update({ [key]: field.value }));
  onChange(() => {
    if (field.value !== state[key]) field.value = state[key];
  });
}

/**
 * A menu gives up the focus after a choice from its list, so that the shortcuts work again. It keeps it while the
 * user types in it.
 * @param {Choice} key
 * @param {(value: string) => void} choose
 */
export function bindMenu(key, choose = (value) => update({ [key]: value })) {
  const menu = fieldById(key);
  let isTyping = false;
  for (const type of ["keydown", "keypress"]) menu.addEventListener(type, () => (isTyping = true));
  for (const type of ["keyup", "pointerdown", "blur"]) menu.addEventListener(type, () => (isTyping = false));
  menu.addEventListener("input", () => {
    const { value } = menu;
    if (!isTyping) menu.blur();
    choose(value);
  });
}
