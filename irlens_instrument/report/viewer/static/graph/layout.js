// Where the boxes and the arrows of a graph go. dagre decides that.

import { inflate, lruCache, report } from "../data/report.js";
import { element } from "../widgets/dom.js";

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {{width: number, height: number}} Size
 * @typedef {{from: number, to: number} & Size} Arrow Between two boxes, with the size of its label.
 * @typedef {Size & {boxes: Point[], arrows: (Point & {points: Point[]})[]}} Layout The points are centres.
 */

/** The page's policy knows the digest of this text, and lets no other run. */
const library = lruCache(1, async (/** @type {number} */ blob) => {
  document.head.append(element("script", {}, await inflate(blob)));
  return /** @type {any} */ (window).dagre;
});

/**
 * @param {Size[]} boxes
 * @param {Arrow[]} arrows
 * @returns {Promise<Layout>}
 */
export async function layOut(boxes, arrows) {
  const dagre = await library(report.graphLibrary);
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ nodesep: 14, edgesep: 10, ranksep: 44, marginx: 12, marginy: 12 });
  boxes.forEach((box, n) => graph.setNode(`${n}`, { ...box }));
  arrows.forEach(({ from, to, ...size }, n) => graph.setEdge(`${from}`, `${to}`, { ...size, labelpos: "c" }, `${n}`));
  dagre.layout(graph);
  return {
    width: graph.graph().width,
    height: graph.graph().height,
    boxes: boxes.map((_, n) => graph.node(`${n}`)),
    arrows: arrows.map(({ from, to }, n) => graph.edge(`${from}`, `${to}`, `${n}`)),
  };
}
