"""For a bug report or a pull request. It has all entries, and neither a directory nor the text of a line."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from irlens_instrument.analysis.scope import Scope
from irlens_instrument.analysis.summary.summary import Entry
from irlens_instrument.phrases import printable, shortened
from irlens_instrument.report.summary.wording import HEADINGS, Wording

_MOST_ROWS, _MOST_ENTRIES, _LONGEST = 10, 30, 1000
_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$#!]")
_DIRECTORY = re.compile(r"(?<![\w.:/-])(?:/|\.\.?/|[A-Z]:\\)(?:[^\s/\\:'\"`]+[/\\])+")
_LINK = re.compile(r"((?:\w+://|www\.|(?<!\w)@)[^\s`]+)")


def as_markdown(wording: Wording, scope: Scope) -> Iterator[str]:
    summary = wording.summary
    yield from (f"### irlens summary: {_plain(wording.headline())}", "")
    if rows := wording.rows(_MOST_ROWS):
        yield from (*_table(rows), "")
    if remarks := [*wording.troubles()[:_MOST_ROWS], *list(wording.repeats())[:_MOST_ROWS]]:
        yield from (*(f"- {_plain(text)}" for text in remarks), "")
    if facts := wording.facts(_MOST_ROWS, with_text=False):
        yield from (f"**{_plain(wording.label(summary.main))}** {_plain(wording.setting().removeprefix(','))}", "")
        for label, (first, *others) in facts.items():
            yield from (
                [f"- {label}:", *(f"  - {_plain(text)}" for text in (first, *others))]
                if others
                else [f"- {label}: {_plain(first)}"]
            )
        yield ""
    for title, entries in (("Findings", summary.faults), ("Hints", summary.gains)):
        if entries:
            yield from (f"#### {title}", "")
            yield from (line for entry in entries[:_MOST_ENTRIES] for line in _entry(wording, entry))
            yield from [f"- and {len(entries) - _MOST_ENTRIES} more", ""] if entries[_MOST_ENTRIES:] else [""]
    yield _plain(" ".join([wording.verdict(), *wording.blind_spots(), *wording.gaps(scope, _MOST_ROWS)]))


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    shown = [column for column in range(len(HEADINGS)) if any(row[column] for row in rows)]
    headings = [HEADINGS[column] for column in shown]
    yield _row([heading.removeprefix(">") for heading in headings])
    yield "|" + "|".join("--:" if heading.startswith(">") else "---" for heading in headings) + "|"
    yield from (_row([row[column] for column in shown]) for row in rows)


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(_escaped(printable(cell)).replace(chr(10), ' ') for cell in cells)} |"


def _entry(wording: Wording, entry: Entry) -> Iterator[str]:
    extent = wording.extent(entry)
    yield f"- **{_plain(entry.finding.rule)}** {_plain(wording.place(entry))}" + (
        f": {_plain(extent)}" if extent else ""
    )
    yield f"  - {_plain(wording.message(entry))}"
    yield from [f"  - Fix: {_plain(entry.finding.advice)}"] if entry.finding.advice else ()
    path = wording.path and Path(wording.path.name or ".")
    yield f"  - More: {_plain(f'`{wording.command(entry, path)}`')}"


def _plain(text: str) -> str:
    """What stands between backticks is code, and so is what would be a link or a mention. The rest means nothing."""
    text = shortened(" ".join(_DIRECTORY.sub("", printable(text)).split()), _LONGEST)
    pieces = text.split("`")
    if len(pieces) % 2 == 0 or not all(pieces[1:-1]):
        pieces = [text.replace("`", "'")]
    return "".join(f"`{piece}`" if number % 2 else _escaped(piece) for number, piece in enumerate(pieces))


def _escaped(text: str) -> str:
    pieces = _LINK.split(text)
    return "".join(
        f" `{piece.replace('|', '')}` " if number % 2 else _SPECIAL.sub(r"\\\g<0>", piece)
        for number, piece in enumerate(pieces)
    )
