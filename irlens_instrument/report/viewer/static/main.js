import { followAddress } from "./data/address.js";
import { currentScene } from "./data/passes.js";
import { onChange, readFragment, takeArrival, update } from "./data/state.js";
import { listenToKeys } from "./keys.js";
import { currentTab, drawTabs, visibleList } from "./tabs/tabs.js";
import { listCompiles } from "./widgets/compile-picker.js";
import { byId } from "./widgets/dom.js";
import { drawFollow } from "./widgets/follow.js";
import { drawHeader, drawTitle } from "./widgets/headings.js";
import { followTheme } from "./widgets/host.js";
import { drawPassList } from "./widgets/pass-list.js";
import { linkSourcesIn } from "./widgets/source-links.js";
import { drawTimeline } from "./widgets/timeline.js";

/** @import { Scene } from "./data/passes.js" */

/** What may name a line of the user's files in the midst of other words. */
const PROSE = ".message, .changes, .prose:not([hidden]), #totals, #buffer";

let isDrawing = false;
let isStale = false;

/** One drawing runs at a time. Changes that come in meanwhile are drawn together after it. */
async function redraw() {
  isStale = true;
  if (isDrawing) return;
  isDrawing = true;
  document.body.ariaBusy = "true";
  try {
    while (isStale) {
      isStale = false;
      await drawScene(currentScene());
    }
    byId("problem").hidden = true;
  } catch (error) {
    byId("problem").hidden = false;
    byId("problem").textContent = `This cannot be shown. Was the file copied whole? ${error}`;
    throw error;
  } finally {
    isDrawing = false;
    document.body.ariaBusy = "false";
  }
}

/** @param {Scene} scene */
async function drawScene(scene) {
  const tab = currentTab(scene.compile);
  const { atLine = false, place } = takeArrival();
  drawHeader(scene, tab.id);
  drawPassList(scene);
  // Before the tab, which needs to know how much room it has, and again with what it turns out to show.
  if (!byId("pass-title").hasChildNodes()) drawAbove(scene, tab.showsPass ? {} : null);
  await drawFollow(scene, tab.id === "diff");
  const extent = await tab.draw(scene, atLine);
  drawAbove(scene, tab.showsPass ? (extent ?? {}) : null);
  for (const text of document.querySelectorAll(PROSE)) linkSourcesIn(text);
  if (place) tab.list?.returnTo(place);
}

/** @type {typeof drawTitle} */
function drawAbove(scene, extent) {
  drawTitle(scene, extent);
  drawTimeline(scene, extent ?? {});
}

listCompiles();
followTheme();
listenToKeys();
// At once, and not with the rest, so that a field of the new tab can take the focus.
onChange(() => drawTabs(currentScene().compile));
onChange(redraw);
addEventListener("resize", () => update({}));
followAddress(readFragment, () => visibleList()?.place);
