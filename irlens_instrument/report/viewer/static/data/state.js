// Everything that the user chose. It is kept in the URL's fragment, so that a link shows the same thing.

import { writeAddress } from "./address.js";

/** @import { Place } from "../widgets/rows.js" */

const DEFAULTS = {
  compile: "",
  pass: "",
  /** The pass whose output is the left side, if that is not the selected pass's input. */
  from: "",
  tab: "",
  /** Whether the list of passes is shown. */
  list: "on",
  filter: "all",
  name: "",
  group: "on",
  /** Passes that show their nested ones. */
  unfolded: "",
  mode: "clean",
  layout: "split",
  wrap: "on",
  metadata: "off",
  function: "",
  /** Where the function has that name, as `pass:side`. */
  named: "",
  /** Folds of the diff that are open, or `all` and then those that are not. */
  open: "",
  /** The line to show, as `after:12`. */
  line: "",
  /** Whether a search led to that line, so that its matches are marked. */
  found: "off",
  /** `pass:side:line:name`. */
  follow: "",
  op: "all",
  /** Rows of the skeleton that are folded, or `all` and then those that are not. */
  folded: "",
  query: "",
  regex: "off",
  /** The text to find in an artifact. It is never a regex. */
  find: "",
  artifact: "",
  /** Words that the artifacts in the list must have in their names. */
  files: "",
  /** The chosen `file:line`, which of its kernels is shown, and in which kind of code. */
  source: "",
  kernel: "",
  code: "",
  /** Whether the Source tab leaves out the lines of IR and code that are not marked. */
  only: "off",
  /** The table of costs. `sort` is a heading, with `-` in front for a falling order. */
  by: "op",
  sort: "",
  rows: "",
  /** How far the graph reaches, unless it is to show all the neighbours of its centre. */
  depth: "2",
  wide: "off",
  /** The number of a memory space, the step or line that is looked at in it, and the name of a buffer. */
  space: "0",
  point: "",
  buffer: "",
  theme: "auto",
};

/** @typedef {typeof DEFAULTS} State */
/** @typedef {keyof State} Choice */

const CHOICES = /** @type {Choice[]} */ (Object.keys(DEFAULTS));

/** @type {Partial<Record<Choice, Choice[]>>} What stops making sense when a choice changes. */
const DEPENDENTS = {
  compile: [
    "pass",
    "from",
    "tab",
    "unfolded",
    "function",
    "open",
    "line",
    "follow",
    "folded",
    "artifact",
    "source",
    "rows",
    "space",
    "point",
    "buffer",
  ],
  pass: ["open", "line", "folded"],
  from: ["open", "line"],
  mode: ["open"],
  function: ["named", "open", "line"],
  artifact: ["line"],
  source: ["line", "kernel"],
  follow: ["wide"],
  space: ["point", "buffer"],
  tab: ["line"],
  line: ["found"],
};

/** @type {Choice[]} A change of one of these is a jump, from which Back returns. */
const JUMPS = ["compile", "pass", "from", "tab", "artifact", "line", "source"];

/** @type {Choice[]} A link that names one of these and no tab is to the diff. */
const OF_THE_DIFF = ["pass", "from", "mode", "function", "line", "follow"];

/** @type {Partial<Record<Choice, string[]>>} The choices that cycle, in their order. */
export const VALUES = {
  filter: ["all", "changed", "no-op"],
  mode: ["clean", "text", "structure", "ir"],
  layout: ["split", "stacked"],
  op: ["all", "communication", "computation"],
  by: ["op", "source", "kind"],
  depth: ["1", "2", "3"],
  only: ["on", "off"],
  list: ["on", "off"],
  wrap: ["on", "off"],
};

/**
 * @typedef {object} Arrival Where the next drawing must scroll to. Any other leaves the reader in place.
 * @property {boolean} [atLine]
 * @property {Place} [place]
 */

/** @type {State} */
export const state = { ...DEFAULTS };

/** @type {(() => void)[]} */
const listeners = [];

/** @param {() => void} listener */
export const onChange = (listener) => listeners.push(listener);

/** @type {Arrival} */
let arrival = {};
let revision = 0;

/** @type {string[]} What the address asked for and no choice can be, until the user chooses something. */
export const refused = [];

/**
 * @param {Partial<State>} changes
 * @param {{inPlace?: boolean, isJump?: boolean}} options `inPlace` makes no entry in the history, even for a jump,
 *   and `isJump` makes one for any change.
 */
export function update(changes, { inPlace = false, isJump = false } = {}) {
  const changed = CHOICES.filter((key) => key in changes && changes[key] !== state[key]);
  /** @param {Choice} key */
  const resetDependents = (key) => {
    for (const dependent of DEPENDENTS[key] ?? []) {
      if (dependent in changes || state[dependent] === DEFAULTS[dependent]) continue;
      Object.assign(state, { [dependent]: DEFAULTS[dependent] });
      resetDependents(dependent);
    }
  };
  changed.forEach(resetDependents);
  if (changed.length) refused.length = 0;
  if (changes.line) arrival = { atLine: true };
  record(changes, !inPlace && changed.some((key) => isJump || JUMPS.includes(key)));
  announce();
}

/** For a drawing to record what it settled on. That is dropped if the user has chosen something else meanwhile. */
export function amender() {
  const begun = revision;
  return (/** @type {Partial<State>} */ changes) => {
    const isNews = CHOICES.some((key) => key in changes && changes[key] !== state[key]);
    if (revision === begun && isNews) record(changes, false);
  };
}

/**
 * @param {URLSearchParams} fragment
 * @param {Place | undefined} place
 */
export function readFragment(fragment, place) {
  refused.length = 0;
  for (const key of CHOICES) {
    const value = fragment.get(key) ?? DEFAULTS[key];
    const isPossible = VALUES[key]?.includes(value) ?? true;
    if (!isPossible) refused.push(`${key}=${value}`);
    state[key] = isPossible ? value : DEFAULTS[key];
  }
  if (!state.tab && OF_THE_DIFF.some((key) => fragment.has(key))) state.tab = "diff";
  arrival = { atLine: !place && state.line !== "", place };
  record({}, false);
  announce();
}

export function takeArrival() {
  const taken = arrival;
  arrival = {};
  return taken;
}

/**
 * @param {Partial<State>} changes
 * @param {boolean} isJump
 */
function record(changes, isJump) {
  Object.assign(state, changes);
  const chosen = CHOICES.filter((key) => state[key] !== DEFAULTS[key]).map((key) => [key, state[key]]);
  writeAddress(new URLSearchParams(chosen), isJump);
}

function announce() {
  revision++;
  for (const listener of listeners) listener();
}

/** @param {string} list */
export const members = (list) => new Set(list.split(",").filter(Boolean));

/**
 * @param {string} list
 * @param {string | number} item
 */
export function toggled(list, item) {
  const items = members(list);
  if (!items.delete(String(item))) items.add(String(item));
  return [...items].join(",");
}
