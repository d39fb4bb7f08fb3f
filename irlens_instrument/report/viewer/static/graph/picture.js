// The neighbourhood of an op as buttons, with arrows between them.

import { element } from "../widgets/dom.js";
import { shape } from "../widgets/svg.js";
import { counted } from "../widgets/wording.js";
import { layOut } from "./layout.js";

/** @import { Neighbourhood, Op } from "./dataflow.js" */
/** @import { Point } from "./layout.js" */

/** In pixels, for the font of `#graph`. */
const [CHARACTER, BOX_HEIGHT, LABEL_HEIGHT] = [6.7, 36, 14];
const [LONGEST_NAME, LONGEST_LABEL] = [30, 32];

/** @type {(text: string, longest: number) => string} */
const shortened = (text, longest) => (text.length > longest ? `${text.slice(0, longest - 1)}…` : text);

/**
 * @param {Neighbourhood} neighbourhood Its first op is the centre.
 * @param {(op: Op) => string} textOf
 * @param {(op: Op) => void} choose
 * @param {(op: Op) => void} widen Asks for all the neighbours of an op.
 */
export async function pictureOf({ ops, edges, cuts }, textOf, choose, widen) {
  const numbers = new Map([...ops].map((op, n) => [op, n]));
  const boxes = [
    ...[...ops].map((op, n) => ({
      texts: [op.name || `line ${op.line + 1}`, op.opcode].map((text) => shortened(text, LONGEST_NAME)),
      node: element("button.node", { title: textOf(op), "aria-current": n === 0, click: () => choose(op) }),
    })),
    ...cuts.map(({ op, side, count }) => ({
      texts: [counted(count, `more ${side.slice(0, -1)}`)],
      node: element("button.node.cut", { click: () => widen(op) }),
    })),
  ];
  const arrows = [
    ...edges.map(({ from, to, label }) => ({ ends: [numbers.get(from), numbers.get(to)], label })),
    ...cuts.map(({ op, side }, n) => {
      const ends = [numbers.get(op), ops.size + n];
      return { ends: side === "users" ? ends : ends.reverse(), label: "" };
    }),
  ];
  const sizes = boxes.map(({ texts }) => ({
    width: 20 + CHARACTER * Math.max(...texts.map((text) => text.length)),
    height: BOX_HEIGHT,
  }));
  const layout = await layOut(
    sizes,
    arrows.map(({ ends: [from = 0, to = 0], label }) => {
      return { from, to, width: CHARACTER * Math.min(label.length, LONGEST_LABEL) + 1, height: LABEL_HEIGHT };
    }),
  );
  const head = shape("path", { d: "M0 0L8 4L0 8z" });
  const marker = { id: "arrowhead", markerWidth: 8, markerHeight: 8, refX: 8, refY: 4, orient: "auto" };
  const lines = shape("svg", { width: layout.width, height: layout.height }, shape("marker", marker, head));
  const labels = arrows.map(({ label }, n) => {
    const { x, y, points } = layout.arrows[n];
    lines.append(shape("path.arrow", { d: curveThrough(points), "marker-end": "url(#arrowhead)" }));
    return label && shape("text", { x, y: y + 4 }, shortened(label, LONGEST_LABEL), shape("title", {}, label));
  });
  for (const label of labels) if (label) lines.append(label);
  const picture = element("div.picture", {}, lines);
  boxes.forEach(({ texts, node }, n) => {
    const [{ x, y }, { width, height }] = [layout.boxes[n], sizes[n]];
    const pixels = { left: x - width / 2, top: y - height / 2, width, height };
    for (const [property, value] of Object.entries(pixels)) node.style.setProperty(property, `${value}px`);
    node.append(...texts.map((text, line) => element(line ? "span.dim" : "span", {}, text)));
    picture.append(node);
  });
  return { picture, width: layout.width, height: layout.height };
}

/** It rounds each corner. @param {Point[]} points */
function curveThrough(points) {
  const last = points[points.length - 1];
  const corners = points.slice(1, -1).map((corner, n) => {
    const next = points[n + 2];
    return `L${(points[n].x + corner.x) / 2} ${(points[n].y + corner.y) / 2}Q${corner.x} ${corner.y} ${(corner.x + next.x) / 2} ${(corner.y + next.y) / 2}`;
  });
  return `M${points[0].x} ${points[0].y}${corners.join("")}L${last.x} ${last.y}`;
}
