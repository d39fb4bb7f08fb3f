// What differs between a browser and VS Code: the theme, and whether a source file can be opened.

import { onChange, state, update } from "../data/state.js";
import { byId } from "./dom.js";

/** @type {{postMessage(message: unknown): void} | undefined} */
const editor = /** @type {any} */ (window).acquireVsCodeApi?.();
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** Outside an editor, this does nothing. @param {string} source `file:line` */
export const openInEditor = (source) => editor?.postMessage({ open: source });

/** @param {string} path */
export const baseName = (path) => path.slice(Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\")) + 1);

function isDark() {
  if (editor) return !/vscode-(high-contrast-)?light/.test(document.body.className);
  return state.theme === "auto" ? prefersDark.matches : state.theme === "dark";
}

function applyTheme() {
  if (document.documentElement.dataset.theme === (isDark() ? "dark" : "light")) return;
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  byId("theme").textContent = isDark() ? "Light theme" : "Dark theme";
}

export function followTheme() {
  byId("theme").hidden = Boolean(editor);
  byId("theme").addEventListener("click", () => update({ theme: isDark() ? "light" : "dark" }));
  prefersDark.addEventListener("change", applyTheme);
  new MutationObserver(applyTheme).observe(document.body, { attributeFilter: ["class"] });
  onChange(applyTheme);
}
