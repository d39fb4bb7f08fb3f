import { tabIdOf } from "../data/passes.js";
import { state, update } from "../data/state.js";
import { diffList, moveToChange } from "../diff/diff-lines.js";
import { fileRows } from "../source/files-pane.js";
import { bufferList } from "../widgets/buffer-table.js";
import { byId, element, fill } from "../widgets/dom.js";
import { drawAbout } from "./about-tab.js";
import { artifactList, drawArtifacts, moveToMatch } from "./artifacts-tab.js";
import { drawComparison } from "./comparison-tab.js";
import { drawCost } from "./cost-tab.js";
import { drawDiff } from "./diff-tab.js";
import { drawFindings } from "./findings-tab.js";
import { drawGraph, walkGraph } from "./graph-tab.js";
import { drawMemory, stepThroughBuffers } from "./memory-tab.js";
import { drawSearch, matchList, stepThroughMatches } from "./search-tab.js";
import { drawSkeleton, skeletonList } from "./skeleton-tab.js";
import { activeSourceList, drawSource, stepInSource } from "./source-tab.js";
import { drawSummary } from "./summary-tab.js";

/** @import { Scene } from "../data/passes.js" */
/** @import { Compile } from "../data/report.js" */
/** @import { Rows } from "../widgets/rows.js" */
/** @import { Extent } from "../widgets/headings.js" */

/**
 * @typedef {object} Tab
 * @property {string} id
 * @property {string} key The one that goes to it.
 * @property {string} label
 * @property {(scene: Scene, atLine: boolean) => void | Promise<Extent | void>} draw `atLine` is for a link to a line.
 * @property {boolean} [showsPass] Whether it depends on the selected pass.
 * @property {Rows} [list]
 * @property {() => Rows} [focusedList] For a tab with several, the one that the keys are for.
 * @property {(direction: 1 | -1) => void} [step] Goes to its next change or match, or to the previous one.
 */

let drawnTabs = "";
/** @type {Tab | undefined} */
let visibleTab;

/** It lags behind the state until the tabs are drawn. */
export const visibleList = () => visibleTab?.list;

/**
 * @param {Compile} compile
 * @returns {Tab[]}
 */
export function tabsOf({ comparison, findings, artifacts }) {
  const diff = {
    id: "diff",
    key: "1",
    label: "Diff",
    draw: drawDiff,
    showsPass: true,
    list: diffList,
    step: moveToChange,
  };
  if (comparison)
    return [
      { id: "summary", key: "1", label: "Summary", draw: drawComparison },
      { ...diff, key: "2" },
    ];
  return [
    { id: "summary", key: "0", label: "Summary", draw: drawSummary },
    {
      id: "source",
      key: "8",
      label: "Source",
      draw: drawSource,
      showsPass: true,
      list: fileRows,
      focusedList: activeSourceList,
      step: stepInSource,
    },
    { id: "cost", key: "9", label: "Cost", draw: drawCost },
    { id: "memory", key: "7", label: "Memory", draw: drawMemory, list: bufferList, step: stepThroughBuffers },
    diff,
    { id: "graph", key: "g", label: "Graph", draw: drawGraph, showsPass: true, step: walkGraph },
    { id: "skeleton", key: "2", label: "Skeleton", draw: drawSkeleton, showsPass: true, list: skeletonList },
    {
      id: "search",
      key: "3",
      label: "Search",
      draw: drawSearch,
      showsPass: true,
      list: matchList,
      step: stepThroughMatches,
    },
    { id: "findings", key: "4", label: `Findings (${findings.length})`, draw: drawFindings },
    {
      id: "artifacts",
      key: "5",
      label: `Artifacts (${artifacts.length})`,
      draw: drawArtifacts,
      list: artifactList,
      step: moveToMatch,
    },
    { id: "about", key: "6", label: "About", draw: drawAbout },
  ];
}

/** @param {Compile} compile */
export function currentTab(compile) {
  const tabs = tabsOf(compile);
  return tabs.find(({ id }) => id === tabIdOf(compile)) ?? tabs.find(({ id }) => id === compile.firstTab) ?? tabs[0];
}

/** @param {Compile} compile */
export function drawTabs(compile) {
  visibleTab = currentTab(compile);
  const current = visibleTab.id;
  if (drawnTabs === `${state.compile}:${current}`) return;
  drawnTabs = `${state.compile}:${current}`;
  for (const panel of document.querySelectorAll("[role=tabpanel]"))
    panel.toggleAttribute("hidden", panel.id !== `${current}-tab`);
  /** @param {Tab} tab */
  const button = ({ id, key, label }) =>
    element(
      "button",
      { role: "tab", title: `Key: ${key}`, "aria-selected": id === current, click: () => selectTab(id) },
      label,
    );
  fill(byId("tab"), tabsOf(compile).map(button));
  // The arrows are now for reading, and would change the pass if its list kept the focus.
  if (!visibleTab.showsPass) byId("passes").blur();
}

/** @param {string} id */
export function selectTab(id) {
  update({ tab: id });
  if (id === "search") byId("query").focus();
}
