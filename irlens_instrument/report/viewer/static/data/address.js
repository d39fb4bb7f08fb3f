// The URL's fragment and the browser's history. In a notebook or an editor, neither is the page's own.

/** @import { Place } from "../widgets/rows.js" */

const hasAddress = window.top === window;

/** @type {Map<number, Place | undefined>} Where the reader was on leaving each entry of the history. */
const places = new Map();
/** Entries outlive a reload, so a counter would give one name twice. */
const newEntry = Math.random;
let entry = newEntry();
/** @type {() => Place | undefined} */
let currentPlace = () => undefined;

/** In milliseconds. Browsers refuse to change the address much more often. */
const BETWEEN_PLACES = 150;
let choices = new URLSearchParams();
let writtenPlace = "";
let isResting = false;
let isPlaceDue = false;

/**
 * @param {URLSearchParams} fragment
 * @param {boolean} isJump Whether Back should return to what is shown now.
 */
export function writeAddress(fragment, isJump) {
  if (!hasAddress) return;
  if (isJump) {
    places.set(entry, currentPlace());
    [entry, writtenPlace] = [newEntry(), ""];
  }
  choices = fragment;
  write(isJump);
  // By then the drawing has begun.
  queueMicrotask(notePlace);
}

/** Keeps where the reader is in the address, so that a link leads there. */
export function notePlace() {
  isPlaceDue = true;
  if (isResting || !hasAddress) return;
  // Until a drawing is done, the rows on the screen may be of what was shown before.
  if (document.body.ariaBusy === "false") {
    const place = spelled(currentPlace());
    isPlaceDue = false;
    if (place === writtenPlace) return;
    writtenPlace = place;
    write(false);
  }
  isResting = true;
  setTimeout(() => {
    isResting = false;
    if (isPlaceDue) notePlace();
  }, BETWEEN_PLACES);
}

/** @param {boolean} isJump */
function write(isJump) {
  const fragment = new URLSearchParams(choices);
  if (writtenPlace) fragment.set("place", writtenPlace);
  try {
    history[isJump ? "pushState" : "replaceState"](entry, "", `#${fragment}`);
  } catch {
    // Safari refuses when a key is held down. The next change catches up.
  }
}

/** @param {Place | undefined} place */
function spelled(place) {
  if (!place || place.isStart) return "";
  const { landmark, y, cursor } = place;
  return [landmark, Math.round(y), ...(cursor === undefined ? [] : [cursor])].join("_");
}

/**
 * @param {string} text
 * @returns {Place | undefined}
 */
function placeIn(text) {
  const [landmark, y, cursor] = text.split("_").map((part) => (/^-?\d+$/.test(part) ? Number(part) : part));
  return typeof y === "number" ? { landmark, y, cursor } : undefined;
}

/**
 * Calls `arrive` now, and whenever the user goes back or forward or edits the address.
 * @param {(fragment: URLSearchParams, place: Place | undefined) => void} arrive
 * @param {() => Place | undefined} placeNow
 */
export function followAddress(arrive, placeNow) {
  currentPlace = placeNow;
  /** @type {(known: Place | undefined, isEdited: boolean) => void} */
  const read = (known, isEdited) => {
    const fragment = new URLSearchParams(location.hash.slice(1));
    const linked = fragment.get("place") ?? "";
    // Whoever edits the pass or the line leaves the old place standing beside it.
    writtenPlace = isEdited && linked === writtenPlace ? "" : linked;
    arrive(fragment, known ?? placeIn(writtenPlace));
  };
  addEventListener("popstate", ({ state: wanted }) => {
    const place = wanted === entry ? undefined : places.get(wanted);
    places.set(entry, currentPlace());
    entry = wanted ?? newEntry();
    read(place, wanted === null);
  });
  read(undefined, false);
}
