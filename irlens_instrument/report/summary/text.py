"""One screen. Where there is too much for that, the context gives way first, and then the smallest gains."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from irlens_instrument.analysis.scope import Scope
from irlens_instrument.analysis.summary.summary import Entry
from irlens_instrument.phrases import printable
from irlens_instrument.report.summary.wording import HEADINGS, Wording
from irlens_instrument.report.terminal import Pen, width_of

HEIGHT, WIDTH = 40, 120
_INDENT = "    "
_STYLES = {"finding": "bold yellow", "hint": "bold cyan"}


def as_text(wording: Wording, scope: Scope, pen: Pen) -> list[str]:
    closing = list(_closing(wording, scope, pen))
    entries = [("finding", entry) for entry in wording.summary.faults]
    entries += (("hint", entry) for entry in wording.summary.gains)
    whole = [list(_entry(wording, kind, entry, pen)) for kind, entry in entries[:HEIGHT]]
    for most in (3, 2, 1):
        opening = list(_opening(wording, pen, most))
        if len(opening) + sum(map(len, whole)) + len(closing) <= HEIGHT:
            break
    room = HEIGHT - len(opening) - len(closing)
    brief = [_heading(wording, kind, entry, pen)[0] for kind, entry in entries[:HEIGHT]]
    return [*opening, *_within(room, whole, brief, len(entries), pen), *closing]


def _within(room: int, whole: Sequence[Sequence[str]], brief: Sequence[str], count: int, pen: Pen) -> list[str]:
    """As many in full as leave a line for each of the next few."""
    lines: list[str] = []
    shown = 0
    while shown < len(whole) and len(lines) + len(whole[shown]) + min(count - shown - 1, 4) <= room:
        lines += whole[shown]
        shown += 1
    left = room - len(lines)
    if count - shown <= left:
        return [*lines, *brief[shown:]]
    rest = f"... and {count - shown - left + 1} more, which `irlens check` has in full."
    return [*lines, *brief[shown : shown + left - 1], pen(rest, "dim")]


def _opening(wording: Wording, pen: Pen, most: int) -> Iterator[str]:
    """`most` is how many lines each list may have."""
    yield from _fitted(wording.headline(), pen, style="bold")
    yield from pen.table(HEADINGS, wording.rows(most + 2))
    troubles, repeats = wording.troubles(), list(wording.repeats())
    for number, (trouble, text) in enumerate(zip(wording.summary.troubles[: most + 1], troubles, strict=False)):
        yield from _fitted(text, pen, 1 if number else 2, "yellow" if trouble.kind == "warned" else "red")
    if rest := troubles[most + 1 :]:
        yield pen(f"... and {len(rest)} more of those, which --json has.", "dim")
    for text in repeats[: max(most, 2)]:
        yield from _fitted(text, pen, 2 if most > 1 else 1)
    if facts := wording.facts(max(most, 2)):
        yield ""
        yield from _fitted(wording.label(wording.summary.main) + wording.setting(), pen, style="bold")
    width = max(map(len, facts), default=0)
    for label, texts in facts.items():
        # Short items share a line where room is scarce.
        items = ["; ".join(texts)] if most == 1 or (most == 2 and label in ("passes", "sent")) else texts
        for number, text in enumerate(items):
            start = f"  {'' if number else label:{width}}  "
            yield pen(start, "dim") + _fitted(text, pen, width=WIDTH - len(start))[0]
    yield ""


def _heading(wording: Wording, kind: str, entry: Entry, pen: Pen) -> tuple[str, int]:
    """With the columns that it takes."""
    label = printable(f"{kind} {entry.finding.rule}")[: WIDTH // 2]
    rest = _wrapped(f"{wording.place(entry)}  {wording.extent(entry)}".rstrip(), 1, WIDTH - width_of(label) - 2)[0]
    return f"{pen(label, _STYLES[kind])}  {pen(rest, 'bold')}", width_of(label) + 2 + width_of(rest)


def _entry(wording: Wording, kind: str, entry: Entry, pen: Pen) -> Iterator[str]:
    heading, taken = _heading(wording, kind, entry, pen)
    room = WIDTH - len(_INDENT)
    command = wording.command(entry)
    if width_of(command) > room:
        command = wording.command(entry, Path("PATH"))
    is_beside = taken + 2 + width_of(command) <= WIDTH
    yield heading + (f"  {pen(command, 'dim')}" if is_beside else "")
    yield from (_INDENT + line for line in _fitted(wording.message(entry), pen, 3, width=room))
    if entry.finding.advice:
        yield from (_INDENT + line for line in _fitted(f"Fix: {entry.finding.advice}", pen, 3, width=room))
    if not is_beside:
        yield _INDENT + _fitted(command, pen, style="dim", width=room)[0]


def _closing(wording: Wording, scope: Scope, pen: Pen) -> Iterator[str]:
    for text in [*wording.gaps(scope, 1), *wording.blind_spots()][:4]:
        yield from _fitted(text, pen, 2, "yellow")
    yield pen(wording.verdict())


def _fitted(text: str, pen: Pen, lines: int = 1, style: str = "", *, width: int = WIDTH) -> list[str]:
    return [pen(line, style) for line in _wrapped(text, lines, width)]


def _wrapped(text: str, lines: int, width: int) -> list[str]:
    """A wide character takes two columns."""
    text = printable(text).replace("\n", " ").expandtabs()
    width = max(width - (width_of(text) - len(text)), width // 2) if width_of(text) > len(text) else width
    if lines == 1:
        return [text if len(text) <= width else f"{text[: width - 3]}..."]
    return textwrap.wrap(text, width, max_lines=lines, placeholder=" ...", break_on_hyphens=False) or [""]
