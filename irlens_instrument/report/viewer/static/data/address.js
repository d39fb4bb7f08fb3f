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

/**
 * @param {URLSearchParams} fragment
 * @param {boolean} isJump Whether Back should return to what is shown now.
 */
export function writeAddress(fragment, isJump) {
  if (!hasAddress) return;
  if (isJump) {
    places.set(entry, currentPlace());
    entry = newEntry();
  }
  try {
    history[isJump ? "pushState" : "replaceState"](entry, "", `#${fragment}`);
  } catch {
    // Safari refuses when a key is held down. The next change catches up.
  }
}

/**
 * Calls `arrive` now, and whenever the user goes back or forward or edits the address.
 * @param {(fragment: URLSearchParams, place: Place | undefined) => void} arrive
 * @param {() => Place | undefined} placeNow
 */
export function followAddress(arrive, placeNow) {
  currentPlace = placeNow;
  const fragment = () => new URLSearchParams(location.hash.slice(1));
  addEventListener("popstate", ({ state: wanted }) => {
    const place = wanted === entry ? undefined : places.get(wanted);
    places.set(entry, currentPlace());
    entry = wanted ?? newEntry();
    arrive(fragment(), place);
  });
  arrive(fragment(), undefined);
}
