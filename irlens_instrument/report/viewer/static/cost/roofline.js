// Each op by its flops for each byte and for each second, under the rates that the device allows.

import { BYTES, FLOOR, FLOPS, TIME, mainFigure } from "../data/cost.js";
import { element } from "../widgets/dom.js";
import { shape } from "../widgets/svg.js";
import { metric } from "../widgets/wording.js";

/** @import { Cost, CostRow } from "../data/cost.js" */

/** @typedef {{x: number, y: number}} Point */

const [WIDTH, HEIGHT] = [600, 290];
const [LEFT, RIGHT, TOP, BOTTOM] = [50, 590, 22, 232];
/** Where the ops stand that have no place on the axes. */
const SHELF = 278;
const [CORE_RADIUS, LEAST_RADIUS, MOST_RADIUS] = [2, 3, 11];
const MOST_TICKS = 8;
/** An op with a smaller share does not stretch the axes. If it lies beyond them, it is drawn hollow on their edge. */
const LEAST_SHARE = 0.005;

/**
 * Nothing, if no op has both flops and bytes.
 * @param {Cost} cost
 * @param {(row: CostRow) => void} choose
 * @param {(row: CostRow | null) => void} point Gets the op that the pointer is on.
 */
export function roofline({ rows: { op: rows }, roof, total }, choose, point) {
  const figure = mainFigure(rows);
  const isRate = figure === TIME || figure === FLOOR;
  /** @type {(numbers: (number | null)[]) => Point | null} */
  const pointOf = (numbers) => {
    const [flops, bytes, seconds] = [numbers[FLOPS], numbers[BYTES], isRate ? numbers[figure] : 1];
    return flops && bytes && seconds ? { x: flops / bytes, y: flops / seconds } : null;
  };
  const whole = total && pointOf(total);
  const placed = rows.filter((row) => pointOf(row.numbers));
  const sum = placed.reduce((all, row) => all + (row.numbers[figure] ?? 0), 0);
  const notable = placed.filter((row) => (row.numbers[figure] ?? 0) >= Math.min(LEAST_SHARE, 1 / placed.length) * sum);
  const points = [...notable.map((row) => pointOf(row.numbers)), whole].flatMap((found) => found ?? []);
  if (!points.length) return null;
  const { bandwidth, peaks } = isRate ? roof : { bandwidth: null, peaks: [] };
  const ridges = peaks.map(([, rate]) => ({ x: bandwidth ? rate / bandwidth : points[0].x, y: rate }));
  const [xs, ys] = /** @type {const} */ (["x", "y"]).map((axis) => [...points, ...ridges].map((own) => own[axis]));
  const [across, up] = [logScale(xs, LEFT, RIGHT), logScale(ys, BOTTOM, TOP)];

  const heaviest = rows.reduce((most, row) => Math.max(most, row.numbers[figure] ?? 0), 0) || 1;
  const shelved = rows.filter((row) => !pointOf(row.numbers));
  const gap = Math.min(2 * MOST_RADIUS, (RIGHT - 230) / (shelved.length || 1));
  let shelfPlace = 0;
  const dots = rows.map((row) => {
    const found = pointOf(row.numbers);
    const [cx, cy] = found ? [across.at(found.x), up.at(found.y)] : [230 + gap * shelfPlace++, SHELF];
    const r = LEAST_RADIUS + (MOST_RADIUS - LEAST_RADIUS) * Math.sqrt((row.numbers[figure] ?? 0) / heaviest);
    const events = { click: () => choose(row), pointerenter: () => point(row), pointerleave: () => point(null) };
    const beyond = found && !(across.has(found.x) && up.has(found.y)) ? ".beyond" : "";
    return {
      r,
      node: shape(`circle.dot.${row.kind}${beyond}`, { cx, cy, r, ...events }, shape("title", {}, describe(row))),
      core: shape("circle.core", { cx, cy, r: CORE_RADIUS, ...events }, shape("title", {}, describe(row))),
    };
  });
  const upward = figure === TIME ? "FLOP/s, as measured" : isRate ? "FLOP/s, at the floor" : "FLOP";
  const picture = shape(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "A roofline. The table below has the same ops." },
    ...across.ticks.flatMap((tick) => [
      shape("path.grid", { d: `M${across.at(tick)} ${TOP}V${BOTTOM}` }),
      shape("text.middle", { x: across.at(tick), y: BOTTOM + 13 }, metric(tick)),
    ]),
    ...up.ticks.flatMap((tick) => [
      shape("path.grid", { d: `M${LEFT} ${up.at(tick)}H${RIGHT}` }),
      shape("text.end", { x: LEFT - 5, y: up.at(tick) + 4 }, metric(tick)),
    ]),
    shape("text", { x: 2, y: 11 }, upward),
    shape("text.end", { x: RIGHT, y: BOTTOM + 27 }, "flops for each byte"),
    shelved.length > 0 &&
      shape("text", { x: 2, y: SHELF + 4 }, `With no flops, no bytes or no ${isRate ? "time" : "rule"}:`),
    shape("path.grid", { d: `M${LEFT} ${TOP}V${BOTTOM}H${RIGHT}` }),
    ...roofs(bandwidth, peaks, across, up),
    whole && cross(across.at(whole.x), up.at(whole.y)),
  );
  // The small ones lie on top, where they can be reached. The centre of a large one stays its own.
  dots.sort((one, other) => other.r - one.r);
  for (const { node } of dots) picture.append(node);
  for (const { core } of dots.reverse()) picture.append(core);
  const kinds = [...new Set(rows.map((row) => row.kind))].map((kind) => element(`span.key.${kind}`, {}, kind));
  const marks = [whole && "+ all ops", picture.querySelector(".beyond") && "○ off the scale"];
  const legend = element("figcaption", {}, ...kinds, ...marks.map((text) => text && element("span", {}, text)));
  return element("figure", { id: "roofline" }, picture, legend);
}

/** @param {CostRow} row */
function describe({ names, what, figures }) {
  const times = [figures[TIME], figures[FLOOR] && `floor ${figures[FLOOR]}`];
  return `${names}\n${what}\n${[...times, `${figures[FLOPS]} flops`, figures[BYTES]].filter(Boolean).join(", ")}`;
}

/** @type {(x: number, y: number) => SVGElement} */
const cross = (x, y) => shape("path.whole", { d: `M${x - 7} ${y}h14M${x} ${y - 7}v14` });

/**
 * @param {number | null} bandwidth
 * @param {Cost["roof"]["peaks"]} peaks
 * @param {ReturnType<typeof logScale>} across
 * @param {ReturnType<typeof logScale>} up
 */
function roofs(bandwidth, peaks, across, up) {
  const flat = peaks.flatMap(([label, rate]) => [
    shape("path.roof", { d: `M${bandwidth ? across.at(rate / bandwidth) : LEFT} ${up.at(rate)}H${RIGHT}` }),
    shape("text.end.rate", { x: RIGHT - 3, y: up.at(rate) - 6 }, label),
  ]);
  if (!bandwidth) return flat;
  const highest = peaks.length ? Math.max(...peaks.map(([, rate]) => rate)) : up.high;
  const [start, stop] = [Math.max(across.low, up.low / bandwidth), Math.min(across.high, highest / bandwidth)];
  if (start >= stop) return flat;
  const [[x1, y1], [x2, y2]] = [start, stop].map((x) => [across.at(x), up.at(x * bandwidth)]);
  const turn = `rotate(${(180 / Math.PI) * Math.atan2(y2 - y1, x2 - x1)} ${x1} ${y1})`;
  const label = shape("text.rate", { x: x1 + 0.5 * (x2 - x1), y: y1 - 8, transform: turn }, metric(bandwidth, "B/s"));
  return [...flat, shape("path.roof", { d: `M${x1} ${y1}L${x2} ${y2}` }), label];
}

/**
 * It leaves some room around the values, and always has a power of ten for a tick.
 * @param {number[]} values
 * @param {number} start
 * @param {number} stop
 */
function logScale(values, start, stop) {
  const powers = values.map(Math.log10).sort((one, other) => one - other);
  const room = Math.max(0.3, 1 - (powers[powers.length - 1] - powers[0]) / 2);
  const [first, last] = [powers[0] - room, powers[powers.length - 1] + room];
  const stride = Math.ceil((last - first) / MOST_TICKS);
  const ticks = [];
  for (let power = Math.ceil(first); power <= last; power += stride) ticks.push(10 ** power);
  const share = (/** @type {number} */ value) => (Math.log10(value) - first) / (last - first);
  return {
    low: 10 ** first,
    high: 10 ** last,
    ticks,
    has: (/** @type {number} */ value) => share(value) >= 0 && share(value) <= 1,
    at: (/** @type {number} */ value) => start + (stop - start) * Math.max(0, Math.min(share(value), 1)),
  };
}
