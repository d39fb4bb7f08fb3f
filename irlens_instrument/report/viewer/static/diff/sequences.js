// A plain comparison of two sequences, for what Python cannot work out ahead: the characters of the
// rows on the screen, and the lines of two passes that the user picked.

import { lastAtMost } from "../data/report.js";

const MINIMAL_UP_TO = 250_000;

/**
 * Increasing pairs of positions that hold equal items.
 * @template Item
 * @param {Item[]} left
 * @param {Item[]} right
 * @returns {[number, number][]}
 */
export function commonItems(left, right) {
  const shortest = Math.min(left.length, right.length);
  let head = 0;
  let tail = 0;
  while (head < shortest && left[head] === right[head]) head++;
  while (head + tail < shortest && left.at(-1 - tail) === right.at(-1 - tail)) tail++;
  const a = left.slice(head, left.length - tail);
  const b = right.slice(head, right.length - tail);
  /** @type {[number, number][]} */
  const pairs = [];
  for (let n = 0; n < head; n++) pairs.push([n, n]);
  for (const [i, j] of a.length * b.length <= MINIMAL_UP_TO ? minimal(a, b) : anchored(a, b)) {
    pairs.push([head + i, head + j]);
  }
  for (let n = tail; n > 0; n--) pairs.push([left.length - n, right.length - n]);
  return pairs;
}

/**
 * @template Item
 * @param {Item[]} a
 * @param {Item[]} b
 */
function minimal(a, b) {
  const width = b.length + 1;
  const longest = new Uint16Array((a.length + 1) * width);
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1, at = i * width + j; j >= 0; j--, at--) {
      longest[at] = a[i] === b[j] ? longest[at + width + 1] + 1 : Math.max(longest[at + width], longest[at + 1]);
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < a.length && j < b.length;) {
    if (a[i] === b[j]) pairs.push([i++, j++]);
    else if (longest[(i + 1) * width + j] >= longest[i * width + j + 1]) i++;
    else j++;
  }
  return pairs;
}

/**
 * Cuts a large problem at the items that occur once on each side.
 * @template Item
 * @param {Item[]} a
 * @param {Item[]} b
 */
function anchored(a, b) {
  const inA = onlyPositions(a);
  const candidates = [...onlyPositions(b)].map(([item, j]) => [inA.get(item) ?? -1, j]);
  const anchors = longestIncreasing(
    candidates.filter(([i, j]) => i >= 0 && j >= 0),
    ([i]) => i,
  );
  const pairs = [];
  let [i, j] = [0, 0];
  for (const anchor of anchors.length ? [...anchors, [a.length, b.length]] : []) {
    for (const [m, n] of commonItems(a.slice(i, anchor[0]), b.slice(j, anchor[1]))) pairs.push([i + m, j + n]);
    pairs.push(anchor);
    [i, j] = [anchor[0] + 1, anchor[1] + 1];
  }
  return pairs.slice(0, -1);
}

/**
 * Each item's position, or -1 if it has several.
 * @template Item
 * @param {Item[]} items
 */
function onlyPositions(items) {
  /** @type {Map<Item, number>} */
  const positions = new Map();
  items.forEach((item, position) => positions.set(item, positions.has(item) ? -1 : position));
  return positions;
}

/**
 * As many of the items as can be taken in their order with no fall in their values.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => number} valueOf
 */
export function longestIncreasing(items, valueOf) {
  /** @type {number[]} */
  const tails = [-1];
  const previous = items.map((item, n) => {
    const place = lastAtMost(tails.length, (length) => valueOf(items[tails[length]]), valueOf(item));
    tails[place + 1] = n;
    return tails[place];
  });
  const run = [];
  for (let n = tails[tails.length - 1]; n >= 0; n = previous[n]) run.push(items[n]);
  return run.reverse();
}
