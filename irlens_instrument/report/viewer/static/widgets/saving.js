// Copying or saving a whole text. Selecting it would not do, since only its visible rows exist.

import { readLines } from "../data/report.js";
import { element } from "./dom.js";

/** In milliseconds. */
const ANSWER_SHOWN = 1500;
const DOWNLOAD_KEPT = 60_000;

/**
 * @param {{text: number | null, endsInNewline?: boolean}} file
 * @param {string} name
 */
export function copyAndSave({ text, endsInNewline }, name) {
  if (text === null) return null;
  const whole = async () => (await readLines(text)).join("\n") + (endsInNewline ? "\n" : "");
  const copy = element("button", { title: `Copy all of ${name}` }, "Copy");
  copy.addEventListener("click", async () => {
    copy.textContent = (await copied(await whole())) ? "Copied" : "Not allowed here";
    setTimeout(() => (copy.textContent = "Copy"), ANSWER_SHOWN);
  });
  const click = async () => save(await whole(), name);
  return element("span.choice.saving", {}, copy, element("button", { title: `Save as ${name}`, click }, "Save"));
}

/** The older way comes first, since a notebook's frame may not use the newer. @param {string} text */
async function copied(text) {
  let isDone = false;
  /** @param {ClipboardEvent} event */
  const supply = (event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
    isDone = event.clipboardData !== null;
  };
  document.addEventListener("copy", supply);
  document.execCommand("copy");
  document.removeEventListener("copy", supply);
  try {
    if (!isDone) await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return false;
  }
}

/** @type {(text: string, name: string) => void} */
function save(text, name) {
  // With the type of a text, browsers would add `.txt` to the name.
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_KEPT);
}
