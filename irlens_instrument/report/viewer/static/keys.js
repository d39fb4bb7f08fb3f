import { currentScene } from "./data/passes.js";
import { VALUES, state, update } from "./data/state.js";
import { openFirstArtifact } from "./tabs/artifacts-tab.js";
import { goToPeak, movePoint, plot, zoomAtPoint } from "./tabs/memory-tab.js";
import { cancelSearch } from "./tabs/search-tab.js";
import { focusNextPane } from "./tabs/source-tab.js";
import { currentTab, selectTab, tabsOf } from "./tabs/tabs.js";
import { openPicker } from "./widgets/compile-picker.js";
import { byId, element, fill, table } from "./widgets/dom.js";
import { foldSelected, neighbour, selectFound, selectPass } from "./widgets/pass-list.js";

/** @import { Pass } from "./data/report.js" */
/** @import { Choice } from "./data/state.js" */

/** @typedef {[keys: string[], meaning: string, action: (event: KeyboardEvent) => void]} Binding */

/** In pixels. */
const SCROLL_STEP = 40;

const keysDialog = /** @type {HTMLDialogElement} */ (byId("keys"));

const tab = () => currentTab(currentScene().compile);

const listForKeys = () => tab().focusedList?.() ?? tab().list;

/** @param {number} rows */
function moveCursor(rows) {
  const list = listForKeys();
  list?.moveTo(list.position + rows);
  list?.scroller.focus();
}

/** @param {1 | -1} direction */
function step(direction) {
  tab().step?.(direction);
  listForKeys()?.scroller.focus();
}

/** @param {1 | -1} direction */
function stepThroughTabs(direction) {
  const ids = tabsOf(currentScene().compile).map(({ id }) => id);
  update({ tab: ids.at((ids.indexOf(tab().id) + direction) % ids.length) });
}

/** @param {Choice} key */
function cycle(key) {
  const values = VALUES[key] ?? [];
  update({ [key]: values[(values.indexOf(state[key]) + 1) % values.length] });
}

/** @param {Pass} pass */
const didSomething = ({ status }) => status === "changed" || status === "failed";

function findPass() {
  update({ list: "on" });
  byId("name").focus();
}

/** @type {Binding[]} These work where the selected pass is shown, and in its list. */
const FOR_PASSES = [
  [["j", "ArrowDown"], "Next pass", ({ repeat }) => selectPass(neighbour(1), repeat)],
  [["k", "ArrowUp"], "Previous pass", ({ repeat }) => selectPass(neighbour(-1), repeat)],
  [
    ["]", "["],
    "Next or previous pass that changed something",
    ({ key, repeat }) => selectPass(neighbour(key === "]" ? 1 : -1, didSomething), repeat),
  ],
  [["l", "ArrowRight"], "Show nested passes", () => foldSelected(true)],
  [["h", "ArrowLeft"], "Hide nested passes", () => foldSelected(false)],
];

/** @type {Binding[]} */
const FOR_THE_DIFF = [
  [["m"], "Clean, text or structure diff, or the whole IR", () => cycle("mode")],
  [["v"], "Side by side, or stacked", () => cycle("layout")],
  [["e"], "Expand or fold all unchanged lines", () => byId("expand").click()],
  [["w"], "Wrap long lines", () => cycle("wrap")],
  [["f"], "Choose a function", () => byId("function").focus()],
  [
    ["b"],
    "Compare other passes with this one, or stop",
    () => byId("from").hidden || update({ from: state.from ? "" : currentScene().pass.id }),
  ],
  [["Escape"], "Leave a field, or stop following", () => update({ follow: "" })],
];

/** @type {Binding[]} */
const FOR_SOURCE = [
  [["o"], "Go to the other panes in turn. Enter chooses the line that the cursor is on", focusNextPane],
  [["e"], "Show only the marked lines, or all", () => cycle("only")],
];

/** @type {Binding[]} */
const FOR_MEMORY = [
  [
    ["ArrowLeft", "ArrowRight"],
    "Previous or next step, and with Shift a tenth of the plot",
    ({ key, shiftKey }) => movePoint(key === "ArrowLeft" ? -1 : 1, shiftKey),
  ],
  [["x"], "Go to the peak", goToPeak],
  [["+", "=", "-"], "Zoom in or out", ({ key }) => zoomAtPoint(key === "-" ? 2 : 0.5)],
  [["0"], "Show all", () => plot.fit()],
  [["Escape"], "Close the chosen buffer", () => update({ buffer: "" })],
];

/** @type {Binding[]} */
const FOR_SEARCH = [[["Escape"], "Cancel a search that is still running", cancelSearch]];

/** @type {Binding[]} */
const ANYWHERE = [
  [
    ["n", "p"],
    "Next or previous change, match, buffer or mark. In Graph, a user or a producer",
    ({ key }) => step(key === "n" ? 1 : -1),
  ],
  [["J", "K"], "Next or previous line", ({ key }) => moveCursor(key === "J" ? 1 : -1)],
  [["Enter"], "Open or close the line's fold, or follow each name on it in turn", () => listForKeys()?.activate()],
  [["/"], "Find a pass by name", findPass],
  [["c"], "All, changed or no-op passes", () => state.list === "on" && cycle("filter")],
  [["t"], "Hide or show the list of passes", () => cycle("list")],
  [["s"], "Search every pass", () => currentScene().compile.comparison || selectTab("search")],
  [
    [..."0123456789g"],
    "Go to a tab. Its tooltip has its key",
    ({ key }) => selectTab(tabsOf(currentScene().compile).find((own) => own.key === key)?.id ?? state.tab),
  ],
  [["<", ">"], "Previous or next tab", ({ key }) => stepThroughTabs(key === ">" ? 1 : -1)],
  [["a"], "Choose among all the compiles", () => openPicker()],
  [["?"], "These keys", () => keysDialog.showModal()],
];

/** @type {Binding[]} In a tab that shows no pass, the arrows are for reading it. */
const FOR_READING = [
  [
    ["ArrowDown", "ArrowUp"],
    "Scroll",
    ({ key }) =>
      (tab().list?.scroller ?? byId(`${tab().id}-tab`)).scrollBy(0, key === "ArrowUp" ? -SCROLL_STEP : SCROLL_STEP),
  ],
];

/** @type {Record<string, (event: KeyboardEvent) => void>} What Enter does in each field. */
const ON_ENTER = {
  name: () => {
    selectFound();
    byId("passes").focus();
  },
  files: openFirstArtifact,
  query: () => step(1),
  "artifact-query": ({ shiftKey }) => tab().step?.(shiftKey ? -1 : 1),
};

/** @type {Record<string, string>} */
const KEY_CAPS = { ArrowDown: "↓", ArrowUp: "↑", ArrowRight: "→", ArrowLeft: "←", Escape: "Esc" };

export function listenToKeys() {
  const groups = Object.entries({
    "In Source, Diff, Graph, Skeleton and Search": FOR_PASSES,
    "In Source": FOR_SOURCE,
    "In Diff": FOR_THE_DIFF,
    "In Search": FOR_SEARCH,
    "In Memory": FOR_MEMORY,
    Anywhere: ANYWHERE,
  });
  /** @param {Binding} binding */
  const row = ([keys, meaning]) => [
    element("span", {}, ...keys.map((key) => element("kbd", {}, KEY_CAPS[key] ?? key))),
    meaning,
  ];
  const rows = groups.flatMap(([where, bindings]) => [["", element("strong", {}, where)], ...bindings.map(row)]);
  const close = element("button.close", { click: () => keysDialog.close() }, "Close");
  fill(keysDialog, [element("div.toolbar", {}, element("h2", {}, "Keys"), close), table([], rows)]);
  byId("show-keys").addEventListener("click", () => keysDialog.showModal());
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (document.querySelector("dialog[open]")) return;
    const action = event.target instanceof HTMLElement && actionFor(event.key, event.target);
    if (!action) return;
    event.preventDefault();
    action(event);
  });
}

/**
 * Nothing, if the key means nothing here or the element with the focus has its own use for it.
 * @param {string} key
 * @param {HTMLElement} target
 * @returns {((event: KeyboardEvent) => void) | undefined}
 */
function actionFor(key, target) {
  /** @param {Binding[]} bindings */
  const among = (bindings) => bindings.find(([keys]) => keys.includes(key))?.[2];
  if (target.matches("input, select")) {
    if (key === "Escape" && target.id === "query") cancelSearch();
    if (key === "Escape" || key === "Enter") return (key === "Enter" && ON_ENTER[target.id]) || (() => target.blur());
    return target.id === "name" && (key === "ArrowDown" || key === "ArrowUp") ? among(FOR_PASSES) : undefined;
  }
  if (key === "Enter" && target.matches("button, summary, [role=button]")) return undefined;
  if ((key === "ArrowLeft" || key === "ArrowRight") && target.closest(".rows:not(#buffers)")) return undefined;
  const { id, showsPass } = tab();
  return among([
    ...(showsPass || target.id === "passes" ? FOR_PASSES : FOR_READING),
    // From the first screen, a step to another pass leads into its diff.
    ...(id === "summary" ? FOR_PASSES.slice(0, 3) : []),
    ...(id === "source" ? FOR_SOURCE : []),
    ...(id === "diff" ? FOR_THE_DIFF : []),
    ...(id === "search" ? FOR_SEARCH : []),
    ...(id === "memory" ? FOR_MEMORY : []),
    ...ANYWHERE,
  ]);
}
