import { currentScene, tabIdOf, encloses, warningsOf, withNested } from "../data/passes.js";
import { members, onChange, state, toggled, update } from "../data/state.js";
import { bindButtons, bindField, bindSwitch } from "./controls.js";
import { byId, element, fill, keepInView } from "./dom.js";
import { counted, numeral, passNumber, statusWord } from "./wording.js";

/** @import { Scene } from "../data/passes.js" */
/** @import { Compile, Pass } from "../data/report.js" */

const passList = byId("passes");
/** @type {Map<Pass, HTMLElement>} */
let listed = new Map();
let listedFor = "";
/** @type {Pass | undefined} Any other was reached with the arrows since the last letter, and so is meant. */
let selectedWhileTyping;

bindButtons("filter");
bindSwitch("group");
bindField("name");
byId("name").addEventListener("input", () => (selectedWhileTyping = currentScene().pass));
bindSwitch("list");
onChange(() => (byId("navigation").hidden = state.list === "off"));

/** @param {Scene} scene */
export function drawPassList(scene) {
  const { compile, pass } = scene;
  const around = pass.id.split(".").slice(0, -1).join(".");
  const key = JSON.stringify([
    state.compile,
    state.list,
    state.filter,
    state.name,
    state.group,
    state.unfolded,
    around,
  ]);
  if (key !== listedFor) {
    listedFor = key;
    listed = new Map(shownPasses(scene).map((each) => [each, passItem(scene, each)]));
    fill(passList, listed.size ? withStages() : [element("p.empty", {}, "No pass matches.")]);
    byId("group").hidden = !compile.passes.some((each) => each.stage);
    const labels = compile.comparison ? ["All", "Differing", "Same"] : ["All", "Changed", "No-op"];
    byId("filter")
      .querySelectorAll("button")
      .forEach((button, n) => (button.textContent = labels[n]));
  }
  const selected = listed.get(pass);
  if (selected?.ariaSelected === "true") return;
  passList.querySelector("[aria-selected=true]")?.setAttribute("aria-selected", "false");
  selected?.setAttribute("aria-selected", "true");
  passList.setAttribute("aria-activedescendant", selected?.id ?? "");
  keepInView(passList, selected);
}

/**
 * The next pass that is shown, or the previous one. The selected pass need not be shown.
 * @param {1 | -1} direction
 * @param {(pass: Pass) => boolean} wanted
 */
export function neighbour(direction, wanted = () => true) {
  const scene = currentScene();
  const shown = new Set(shownPasses(scene));
  const all = withNested(scene.compile.passes);
  const ordered = direction > 0 ? all : all.reverse();
  return ordered.slice(ordered.indexOf(scene.pass) + 1).find((pass) => shown.has(pass) && wanted(pass));
}

/**
 * @param {Pass | undefined} pass
 * @param {boolean} inPlace Whether this is one of many steps, which need not each be in the history.
 */
export function selectPass(pass, inPlace = false) {
  const tabShowsPass = ["diff", "skeleton", "search", "source", "graph"].includes(tabIdOf(currentScene().compile));
  if (pass) update({ pass: pass.id, tab: tabShowsPass ? state.tab : "diff" }, { inPlace });
}

/** Selects a pass that the search by name found: the one that the arrows led to, or else the best. */
export function selectFound() {
  const scene = currentScene();
  const found = shownPasses(scene).filter((pass) => isNamed(pass) && hasStatus(pass));
  const exact = found.filter(({ id, name }) => id === wantedName() || name.toLowerCase() === wantedName());
  if (wantedName())
    selectPass(found.includes(scene.pass) && scene.pass !== selectedWhileTyping ? scene.pass : (exact[0] ?? found[0]));
}

/** @param {boolean} unfold */
export function foldSelected(unfold) {
  const { pass } = currentScene();
  const isUnfolded = members(state.unfolded).has(pass.id);
  if (pass.nested.length && isUnfolded !== unfold) update({ unfolded: toggled(state.unfolded, pass.id) });
  else if (!unfold && pass.id.includes(".")) update({ pass: pass.id.replace(/\.\d+$/, "") });
}

const wantedName = () => state.name.trim().toLowerCase();

/** @param {Pass} pass */
const isNamed = ({ id, name }) => name.toLowerCase().includes(wantedName()) || id === wantedName();

/** A warning is worth reading even if its pass changed nothing. @param {Pass} pass */
function hasStatus(pass) {
  if (state.filter === "no-op") return pass.status === "no-op";
  return state.filter === "all" || !["input", "no-op"].includes(pass.status) || warningsOf(pass).length > 0;
}

/** @param {Scene} scene */
function shownPasses(scene) {
  /** @type {(passes: Pass[], underMatch: boolean) => Pass[]} */
  const shownOf = (passes, underMatch) =>
    passes.flatMap((pass) => {
      const isMatch = underMatch || isNamed(pass);
      const isOpen = showsNested(scene, pass);
      // A search looks inside folded passes too.
      const inner = isOpen || wantedName() ? shownOf(pass.nested, isMatch && isOpen) : [];
      return (isMatch && hasStatus(pass)) || inner.length ? [pass, ...inner] : [];
    });
  return shownOf(scene.compile.passes, false);
}

/**
 * @param {Scene} scene
 * @param {Pass} pass
 */
const showsNested = (scene, pass) =>
  pass.nested.length > 0 && (members(state.unfolded).has(pass.id) || encloses(pass, scene.pass));

function withStages() {
  let stage = "";
  return [...listed].flatMap(([pass, item]) => {
    const begins = state.group === "on" && pass.stage !== undefined && pass.stage !== stage;
    stage = pass.stage ?? stage;
    return begins ? [element("div.stage", { role: "presentation" }, stage || "other"), item] : [item];
  });
}

/**
 * @param {Scene} scene
 * @param {Pass} pass
 */
function passItem(scene, pass) {
  const depth = pass.id.split(".").length;
  const isOpen = showsNested(scene, pass);
  /** @param {Event} event */
  const toggle = (event) => {
    event.stopPropagation();
    const unfolded =
      members(state.unfolded).has(pass.id) === isOpen ? toggled(state.unfolded, pass.id) : state.unfolded;
    update(encloses(pass, currentScene().pass) ? { unfolded, pass: pass.id } : { unfolded });
  };
  const nested = counted(pass.nested.length, "nested pass", "nested passes");
  const item = element(
    `div.pass.${pass.status}`,
    {
      id: `pass-${pass.id}`,
      role: "treeitem",
      "aria-level": depth,
      "aria-selected": false,
      "aria-expanded": pass.nested.length ? isOpen : undefined,
      title: [pass.name, pass.summary].filter(Boolean).join("\n"),
      click: () => selectPass(pass),
    },
    pass.nested.length ? element("span.twist", { title: nested, click: toggle }, isOpen ? "▾" : "▸") : element("span"),
    element("span.pass-id", {}, passNumber(pass)),
    element("span.pass-name", {}, pass.name),
    element("span.marks", {}, ...passMarks(scene.compile, pass)),
    pass.summary && element("span.pass-summary", {}, pass.summary),
  );
  item.style.setProperty("--depth", String(depth - 1));
  return item;
}

/**
 * @param {Compile} compile
 * @param {Pass} pass
 */
export function passMarks(compile, pass) {
  const count = warningsOf(pass).length;
  return [
    count > 0 && element("span.badge.warning", { title: counted(count, "warning") }, `⚠ ${count}`),
    pass.status === "changed" ? countMarks(pass) : element(`span.badge.${pass.status}`, {}, statusWord(compile, pass)),
  ];
}

/** @param {{added: number, removed: number}} counts */
export function countMarks({ added, removed }) {
  const [plus, minus] = [element("ins", {}, `+${numeral(added)}`), element("del", {}, `−${numeral(removed)}`)];
  return element("span.counts", {}, plus, " ", minus);
}
