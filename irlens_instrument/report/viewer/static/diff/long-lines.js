// Cutting a line that is too long, so that what is left has its start and what changed.

import { element } from "../widgets/dom.js";
import { coloured } from "../widgets/syntax.js";
import { counted } from "../widgets/wording.js";

/** @import { Span } from "../widgets/syntax.js" */

/** In characters: what the note that stands for a cut may take, and the least that is kept around a change. */
const NOTE = 22;
const LEAST_CONTEXT = 8;

/**
 * @param {string} line
 * @param {string} language
 * @param {Span[]} marks
 * @param {{places: Span[], room: number, showAll: () => void}} cut `places` are what must be seen, in order.
 */
export function cutAround(line, language, marks, { places, room, showAll }) {
  const code = element("code");
  let at = 0;
  /** @param {number} stop */
  const leaveOut = (stop) => {
    if (at === stop) return;
    const hidesChange = places.some(([low, high]) => high > at && low < stop);
    const title = `Show ${counted(stop - at, "more character")}${hidesChange ? ", with more that differs" : ""}`;
    // A button cannot break across rows, and the row's height was worked out from its characters.
    const attributes = { role: "button", tabindex: 0, title, "aria-label": title, click: showAll };
    const note = element(
      hidesChange ? "span.more.differs" : "span.more",
      attributes,
      `…${stop - at} more${hidesChange ? ", differs" : ""}…`,
    );
    note.addEventListener("keydown", ({ key }) => key === "Enter" && showAll());
    code.append(note);
  };
  for (const [start, stop] of keptSpans(line.length, places, room)) {
    leaveOut(start);
    /** @type {Span[]} */
    const shifted = marks.map(([low, high]) => [low - start, high - start]);
    code.append(...coloured(line.slice(start, stop), language, shifted).childNodes);
    at = stop;
  }
  leaveOut(line.length);
  return code;
}

/**
 * With as much context as fits. If not even the places do, the later ones are left out.
 * @param {number} length
 * @param {Span[]} places
 * @param {number} room
 */
function keptSpans(length, places, room) {
  /** @type {Span[]} */
  let spans = [];
  for (let context = room; context >= LEAST_CONTEXT; context = Math.floor(0.9 * context)) {
    spans = widened(length, places, context);
    if (spans.reduce((sum, [start, stop]) => sum + stop - start + NOTE, 0) <= room) return spans;
  }
  return spans.flatMap(([start, stop]) => {
    const taken = Math.min(stop - start, room - NOTE);
    room -= taken + NOTE;
    return taken > 0 ? [/** @type {Span} */ ([start, start + taken])] : [];
  });
}

/**
 * The start of the line, which names it, and each place with its context.
 * @param {number} length
 * @param {Span[]} places
 * @param {number} context
 */
function widened(length, places, context) {
  /** @type {Span[]} */
  const spans = [[0, Math.min(length, 2 * context)]];
  for (const [low, high] of places) {
    const [last, stop] = [spans[spans.length - 1], Math.min(length, high + context)];
    if (low - context <= last[1] + NOTE) last[1] = Math.max(last[1], stop);
    else spans.push([low - context, stop]);
  }
  return spans;
}
