"""Reading XLA's buffer assignment and its live ranges.

Releases split the same sections over one, two or three files, so each is found by its heading.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

HEADING = "BufferAssignment:"

_ALLOCATION = re.compile(r"allocation (\d{1,9}): (?:0x\w++, )?size (\d{1,20})(.*):")
_VALUE = re.compile(
    r"value: <\d++ ([^\s{]++)(?: ?\{([\d,]*+)\})?( \(phi\))?[^>]*+> \(size=(\d{1,20}),offset=(\d{1,20})\): (.++)"
)
_LISTED_AGAIN = re.compile(r"reused by buffers of a different color:|value: <[^>]*+> \(color=\d++\)")
_END = re.compile(r"^[ \t]*+(?:Total bytes used|Used values|HloLiveRange)", re.MULTILINE)
_TOTAL = re.compile(r"^[ \t]*+Total bytes used: (\d{1,20})\s", re.MULTILINE)
_SCHEDULE = re.compile(r"HloLiveRange \(max (\d{1,9})\):\s++InstructionSequence:([\s\S]*?)(?:BufferLiveRange:|\Z)")
_STEP = re.compile(r"\d++:(\S++)")
_RANGE = re.compile(r"([^\s{]++)\{([\d,]*+)\}:(\d{1,9})-(\d{1,9})\s")
_PEAK = re.compile(r"Live ranges at (\d{1,9}) \(peak\)|Peak memory could not")
_SPACE = re.compile(r"^Memory Space: (\S++) \(color=(\d{1,9})\)", re.MULTILINE)


class Value(NamedTuple):
    """What an instruction defines, or one element of that."""

    instruction: str
    element: str
    """Its index in the instruction's tuple, such as `1` or `0,2`."""
    is_phi: bool
    """Whether it only stands for values that reach it through a loop or a conditional."""
    bytes: int
    offset: int
    shape: str

    @property
    def name(self) -> str:
        return f"{self.instruction}{{{self.element}}}" if self.element else self.instruction


@dataclass
class Allocation:
    number: int
    bytes: int
    traits: str
    values: list[Value] = field(default_factory=list)

    @property
    def colour(self) -> int:
        """XLA's number for its memory space."""
        return self._number("color") or 0

    @property
    def parameter(self) -> int | None:
        return self._number("parameter")

    def has(self, trait: str) -> bool:
        return f", {trait}" in self.traits

    def _number(self, trait: str) -> int | None:
        match = re.search(rf", {trait} (\d{{1,9}})", self.traits)
        return int(match[1]) if match else None


@dataclass
class Assignment:
    origin: str
    """The file that has the allocations."""
    allocations: list[Allocation] = field(default_factory=list)
    schedule: list[str] = field(default_factory=list)
    ranges: dict[tuple[str, str], tuple[int, int]] = field(default_factory=dict)
    """By a value's instruction and element. Empty unless all of them were read."""
    reported_peak: int | None = None
    space_names: dict[int, str] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)
    is_whole: bool = True
    """Whether all allocations and their values were read."""
    is_checked: bool = True
    """False if the dump lacks the module that it could be held against."""

    @property
    def values(self) -> list[Value]:
        return [value for allocation in self.allocations for value in allocation.values]


def read(texts: Mapping[str, str]) -> Assignment | None:
    """`texts` are by their files. None if none holds an assignment."""
    origin = next((name for name, text in texts.items() if HEADING in text), None)
    if origin is None:
        return None
    found = Assignment(origin)
    found.gaps += _read_allocations(origin, texts[origin], found.allocations)
    found.gaps += _disagreements(origin, texts.values(), found.allocations)
    found.is_whole = not found.gaps
    for name, text in texts.items():
        found.space_names |= {int(colour): space for space, colour in _SPACE.findall(text)}
        if schedule := _SCHEDULE.search(text):
            found.gaps += _read_ranges(name, schedule, found)
    if found.is_whole and not any(map(_TOTAL.search, texts.values())):
        _check_by_ranges(origin, found)
    return found


def schedule_in(text: str) -> list[str] | None:
    """The instruction at each step. None unless `text` has all of them."""
    found = _SCHEDULE.search(text)
    return _STEP.findall(found[2]) if found and found[0].endswith("BufferLiveRange:") else None


def _check_by_ranges(origin: str, found: Assignment) -> None:
    """For an assignment that comes without its total. On some devices a constant has no allocation."""
    assigned = {(value.instruction, value.element) for value in found.values}
    if not found.ranges:
        found.gaps.append(f"{origin}: nothing shows that it is whole, since XLA's other files about it are missing")
    elif any(key not in assigned and "constant" not in key[0] for key in found.ranges):
        found.gaps.append(f"{origin}: it lacks values that the live ranges name")
        found.is_whole, found.schedule, found.ranges = False, [], {}


def _disagreements(origin: str, texts: Collection[str], allocations: Sequence[Allocation]) -> Iterator[str]:
    """The assignment has no closing line, but the section after it gives the total, and lists the values again."""
    for text in texts:
        start = text.find("Used values:")
        if total := _TOTAL.search(text, 0, start if start >= 0 else len(text)):
            if (listed := sum(each.bytes for each in allocations)) != int(total[1]):
                yield f"{origin}: its allocations add up to {listed} bytes, and XLA's total is {total[1]}"
            elif start >= 0 and sum(len(each.values) for each in allocations) < text.count("\n<", start):
                yield f"{origin}: some values are missing"


def _read_allocations(origin: str, text: str, allocations: list[Allocation]) -> Iterator[str]:
    start = text.index(HEADING) + len(HEADING)
    end = _END.search(text, start)
    lines = text[start : end.start() if end else len(text)].split("\n")
    unread = []
    for number, line in enumerate(map(str.strip, lines), text.count("\n", 0, start) + 1):
        if allocations and (value := _VALUE.fullmatch(line)):
            name, element, phi, size, offset, shape = value.groups()
            allocations[-1].values.append(Value(name, element or "", bool(phi), int(size), int(offset), shape))
        elif allocation := _ALLOCATION.fullmatch(line):
            allocations.append(Allocation(int(allocation[1]), int(allocation[2]), allocation[3]))
        elif line and not _LISTED_AGAIN.fullmatch(line):
            unread.append(number)
    if unread:
        yield f"{origin}:{unread[0]}: this line is no allocation and no value ({len(unread)} such in all)"
    if not allocations or [each.number for each in allocations] != list(range(len(allocations))):
        yield f"{origin}: some allocations are missing"


def _read_ranges(origin: str, schedule: re.Match[str], found: Assignment) -> Iterator[str]:
    text, steps = schedule.string, _STEP.findall(schedule[2])
    peak = _PEAK.search(text, schedule.end())
    listed = _RANGE.findall(text, schedule.end(), peak.start() if peak else len(text))
    ranges = {(name, element): (int(first), int(last)) for name, element, first, last in listed}
    is_sound = all(first <= last <= len(steps) for first, last in ranges.values())
    if peak is None or len(steps) != int(schedule[1]) or not is_sound:
        yield f"{origin}: the live ranges are cut short"
    elif found.is_whole:
        found.schedule, found.ranges, found.reported_peak = steps, ranges, int(peak[1]) if peak[1] else None
