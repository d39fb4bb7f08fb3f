"""Taking a log's prefixes off its lines, and separating the processes that wrote them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

_RANK = re.compile(r"^ *+(\d++):$|(?:rank|worker)\W{0,2}(\d++)|\[\d++,(\d++)\]<std|\[default(\d++)\]", re.IGNORECASE)
_LONGEST = 1000
_MOST_KINDS = 256


class Stream(NamedTuple):
    text: str
    rank: int = 0


class _Line(NamedTuple):
    prefix: re.Match[str]
    text: str


def streams(text: str, opening: re.Pattern[str]) -> tuple[list[Stream], list[str]]:
    """What each writer wrote, and the lines in the middle of a module that are no writer's.

    The last stream has the other lines without a prefix. `opening` finds the start of a module.
    """
    lines = text.split("\n")
    found: list[Stream] = []
    bodies: list[str | None] = [None] * len(lines)
    for pattern in _patterns(lines, opening):
        matches = {n: match for n, line in enumerate(lines) if bodies[n] is None and (match := pattern.match(line))}
        own = [_Line(match, lines[n][match.end() :]) for n, match in matches.items()]
        # IR is mostly indented. A message of many lines has its prefix only once.
        if any(line.text[:1].isspace() for line in own):
            found += _by_writer(own, opening)
            for number, line in zip(matches, own, strict=True):
                bodies[number] = line.text
    others, strays = _unprefixed(lines, bodies)
    return [*found, Stream("\n".join(_with_prefix_apart(line, opening) for line in others))], strays


def _unprefixed(lines: Sequence[str], bodies: Sequence[str | None]) -> tuple[list[str], list[str]]:
    """Those outside the modules, and those inside one, which may be part of a line that another writer broke."""
    outside: list[str] = []
    inside: list[str] = []
    goes_on = False
    for number in reversed(range(len(lines))):
        if (body := bodies[number]) is None:
            (inside if goes_on and lines[number].strip() else outside).append(lines[number])
        elif body.strip():
            goes_on = body[0].isspace() or body[0] == "}"
    return outside[::-1], inside[::-1]


def _prefix(line: str, opening: re.Pattern[str]) -> str:
    start = opening.search(line, 0, 2 * _LONGEST)
    prefix = line[: start.start()] if start else ""
    return "" if prefix.lstrip().startswith(("//", "# ")) or not prefix.strip() else prefix


def _with_prefix_apart(line: str, opening: re.Pattern[str]) -> str:
    prefix = _prefix(line, opening)
    return f"{prefix}\n{line[len(prefix) :]}" if prefix else line


def _patterns(lines: Sequence[str], opening: re.Pattern[str]) -> list[re.Pattern[str]]:
    """One for each kind of prefix before a module. It also matches other times, ranks and line numbers."""
    spaces: dict[str, str] = {}
    for prefix in filter(None, (_prefix(line, opening) for line in lines)):
        stem = prefix.rstrip()
        pattern = _with_any_numbers(stem)
        spaces[pattern] = min(prefix[len(stem) :], spaces.get(pattern, prefix), key=len)
    kinds = list(spaces.items())[:_MOST_KINDS]
    return [re.compile(rf"{pattern}(?:{re.escape(space)}|\s*+$)") for pattern, space in kinds]


def _with_any_numbers(stem: str) -> str:
    pieces = re.findall(r" *+\d++|\s++|.", stem)
    return "".join(r" *+(\d++)" if piece[-1].isdigit() else re.escape(piece) for piece in pieces)


def without_prefix(text: str, prefix: str) -> str:
    """Take the like of `prefix` off each line that has it."""
    stem = prefix.rstrip()
    if not prefix or len(prefix) > _LONGEST:
        return text
    return re.sub(rf"(?m)^{_with_any_numbers(stem)}(?:{re.escape(prefix[len(stem) :])}|[ \t]*+$)", "", text)


def _by_writer(lines: Sequence[_Line], opening: re.Pattern[str]) -> Iterator[Stream]:
    ranks = [_rank(line.prefix[0].rstrip()) for line in lines]
    # `grep -n` numbers its lines as `srun -l` numbers its tasks.
    has_ranks = None not in ranks and 3 * len(set(ranks)) <= len(lines)
    fields = [] if has_ranks else [n for n in range(1, lines[0].prefix.re.groups + 1) if _is_writer(lines, n, opening)]
    texts: dict[tuple[int, ...], list[str]] = {}
    for line, rank in zip(lines, ranks, strict=True):
        writer = ((rank or 0) if has_ranks else 0, *(hash(line.prefix[field]) for field in fields))
        texts.setdefault(writer, []).append(line.text)
    for writer in sorted(texts, key=lambda writer: writer[0]):
        yield Stream("\n".join(texts[writer]) + "\n", writer[0])


def _rank(prefix: str) -> int | None:
    match = _RANK.search(prefix)
    return int(match[match.lastindex or 0][:9]) if match else None


def _is_writer(lines: Sequence[_Line], field: int, opening: re.Pattern[str]) -> bool:
    """Whether a number in the prefix is a thread's or a process's: its values take turns, and each starts a module."""
    started: set[str] = set()
    values = []
    for line in lines:
        if opening.match(line.text):
            started.add(line.prefix[field])
        elif line.text[:1].isspace():
            values.append(line.prefix[field])
            if values[-1] not in started:
                return False
    return len(list(groupby(values))) > len(set(values))
