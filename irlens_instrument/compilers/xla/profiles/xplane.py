"""The `*.xplane.pb` that the profiler writes beside its trace: which programs ran, and their events.

The trace names a program and its ops, which twins share. This file has the HLO of each program that was loaded when the
profile ended, and the program of each event. The numbers are those of xplane.proto, hlo.proto and xla_data.proto.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

from irlens_instrument.compilers.xla.profiles.events import RUN_EVENT, Census, Event, Events, Label, is_mark, mark_label
from irlens_instrument.compilers.xla.protobuf import (
    encoded,
    fields,
    integers,
    read_span,
    spans,
    streamed,
    text,
    value,
    values,
    varint,
)
from irlens_instrument.ir.core.types import ArrayType

_PLANES = 1
_PLANE_NAME, _LINES, _EVENT_METADATA, _STAT_METADATA = 2, 3, 4, 5
_TIMESTAMP, _EVENTS = 3, 4
_EVENT_STATS = 4
_MAP_VALUE = 2
_ID, _NAME, _STATS = 1, 2, 5
_STAT_UNSIGNED, _STAT_SIGNED, _STAT_TEXT, _STAT_BYTES, _STAT_REFERENCE = 3, 4, 5, 6, 7
_MODULE, _COMPUTATIONS, _INSTRUCTIONS = 1, 3, 2
_INSTRUCTION_NAME, _SHAPE = 1, 3
_ELEMENT_TYPE, _DIMENSIONS, _TUPLE_SHAPES = 2, 3, 4
_TUPLE = 13
_ELEMENTS = dict(enumerate(("pred", "s8", "s16", "s32", "s64", "u8", "u16", "u32", "u64", "f16", "f32", "f64"), 1))
_ELEMENTS |= {15: "c64", 16: "bf16", 17: "token", 18: "c128", 19: "f8e5m2", 20: "f8e4m3fn", 21: "s4", 22: "u4"}
_PROGRAM = re.compile(r"(.*)\((\d{1,20})\)")

_VARINT = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
_EVENT_HEAD = re.compile(rb"(?:\x08(%b))?(?:\x10(%b))?(?:\x18(%b))?" % (_VARINT, _VARINT, _VARINT))
"""The id of its metadata, its offset and its duration."""
_CALL_STATS = ("correlation_id", "scope_range_id", "run_id")
_LINK_STATS = ("_p", "_c")
"""An op on CPU has the first, and the mark of its end has the second, with the same value."""
_PIECE, _LONGEST_STAT = 1 << 20, 32
_MOST_LABELS = 1 << 17


@dataclass(frozen=True, eq=False)
class Program:
    name: str
    hlo: memoryview

    def shapes(self) -> dict[str, memoryview]:
        """By the instruction's name, for `arrays_in`."""
        return {
            text(instruction, _INSTRUCTION_NAME): value(instruction, _SHAPE)
            for computation in values(value(self.hlo, _MODULE), _COMPUTATIONS)
            for instruction in values(computation, _INSTRUCTIONS)
        }


@dataclass
class XPlane:
    """Of one host."""

    programs: dict[int, Program] = field(default_factory=dict)
    """By their ids."""
    ran: set[int] = field(default_factory=set)
    """The ids that some event has."""

    def candidates(self, name: str) -> list[Program | None]:
        """What the events of a module of this name can be of. None is a program that was freed, with its HLO."""
        programs = [self.programs.get(number) for number in self.ran or self.programs]
        return [program for program in programs if program is None or program.name == name]


class _Plane(NamedTuple):
    name: str
    lines: list[range]
    event_metadata: list[range]
    stat_names: dict[int, str]

    def stat_pattern(self, names: Iterable[str]) -> re.Pattern[bytes]:
        """Finds the id and the value of these integer stats, ten times as fast as decoding all of an event's."""
        ids = [re.escape(encoded(number)) for number, name in self.stat_names.items() if name in names]
        return re.compile(rb"\x22[\x04-\x18]\x08(%b)[\x18\x20](%b)" % (b"|".join(ids) or b"(?!)", _VARINT))


def read_xplane(path: Path) -> XPlane:
    """Raises `ValueError` or `OSError`."""
    found = XPlane()
    with path.open("rb") as file:
        for plane in _planes(file):
            if plane.name == "/host:metadata":
                found.programs |= dict(_programs(_map(file, plane.event_metadata).values()))
            elif "program_id" in plane.stat_names.values():
                found.ran |= _program_ids(file, plane)
    return found


def xplane_events(path: Path) -> Events:
    """Reading them raises `ValueError` or `OSError`."""

    def read(census: Census) -> Iterator[Event]:
        with path.open("rb") as file:
            for plane in _planes(file):
                yield from _PlaneEvents(file, plane, census).read()

    return Events(read, path.name)


def arrays_in(shape: memoryview) -> list[ArrayType]:
    """With tuples flattened. A rare type of element is left empty."""
    element = next(iter(integers(shape, _ELEMENT_TYPE)), 0)
    if element == _TUPLE:
        return [array for part in values(shape, _TUPLE_SHAPES) for array in arrays_in(part)]
    return [ArrayType(_ELEMENTS.get(element, ""), tuple(integers(shape, _DIMENSIONS)))]


def _planes(file: BinaryIO) -> Iterator[_Plane]:
    for number, plane in spans(file, range(file.seek(0, os.SEEK_END))):
        if number != _PLANES:
            continue
        parts: dict[int, list[range]] = defaultdict(list)
        for part, span in spans(file, plane):
            parts[part].append(span)
        name = "".join(read_span(file, span).decode() for span in parts[_PLANE_NAME])
        stat_names = {number: _name(stat) for number, stat in _map(file, parts[_STAT_METADATA]).items()}
        yield _Plane(name, parts[_LINES], parts[_EVENT_METADATA], stat_names)


def _map(file: BinaryIO, entries: Iterable[range]) -> dict[int, memoryview]:
    """Metadata by its id."""
    metadata = (value(memoryview(read_span(file, entry)), _MAP_VALUE) for entry in entries)
    return {_id(message): message for message in metadata}


def _id(message: memoryview) -> int:
    return next(iter(integers(message, _ID)), 0)


def _name(metadata: memoryview) -> str:
    return str(value(metadata, _NAME), "utf-8", "replace")


def _programs(event_metadata: Iterable[memoryview]) -> Iterator[tuple[int, Program]]:
    for metadata in event_metadata:
        title = _PROGRAM.fullmatch(_name(metadata))
        for stat in values(metadata, _STATS):
            if title and (hlo := value(stat, _STAT_BYTES)):
                yield int(title[2]), Program(title[1], hlo)


def _program_ids(file: BinaryIO, plane: _Plane) -> set[int]:
    pattern = plane.stat_pattern(["program_id"])
    found = set()
    for line in plane.lines:
        for start in range(0, len(line), _PIECE):
            found.update(pattern.findall(read_span(file, line[start : start + _PIECE + _LONGEST_STAT])))
    return {varint(number)[0] for _, number in found}


class _PlaneEvents:
    """An event is decoded only if none before it was the same but for its times and its ids."""

    def __init__(self, file: BinaryIO, plane: _Plane, census: Census) -> None:
        self._file = file
        self._plane = plane
        self._census = census
        self._metadata = _map(file, plane.event_metadata)
        self._ids = {name: encoded(number) for number, name in plane.stat_names.items()}
        # The profiler links events by stats with such names.
        self._varying = plane.stat_pattern([*_CALL_STATS, *(name for name in self._ids if name.startswith("_"))])
        self._runs = {encoded(number) for number, event in self._metadata.items() if _name(event).endswith(RUN_EVENT)}

    def read(self) -> Iterator[Event]:
        labels: dict[tuple[bytes, ...], Label | None] = {}
        correlation_id, scope_id, run_id = map(self._ids.get, _CALL_STATS)
        producer_id, consumer_id = map(self._ids.get, _LINK_STATS)
        has_ops = "hlo_op" in self._ids
        for thread, origin, event in self._encoded_events():
            head = _EVENT_HEAD.match(event)
            assert head
            kind, offset, duration = head.groups(b"\0")
            if kind in self._runs:
                self._census.starts[str(self._stats(event).get("module_name"))] += 1
            if not has_ops:
                continue
            parts = self._varying.split(event[head.end() :])
            key = (kind, *parts[::3])
            ids = dict(zip(parts[1::3], parts[2::3], strict=True))
            if key not in labels:
                # Events that are no op's may all differ.
                if len(labels) > _MOST_LABELS:
                    labels.clear()
                labels[key] = self._label(event)
            label = labels[key]
            if label is None:
                continue
            if label.is_on_gpu:
                call = ids.get(scope_id if label.node is None else correlation_id)
            else:
                call = ids.get(consumer_id if label.op is None else producer_id)
            self._census.ops += label.is_on_gpu or label.op is not None
            yield label, origin + varint(offset)[0] / 1e6, varint(duration)[0] / 1e6, call, ids.get(run_id), thread

    def _encoded_events(self) -> Iterator[tuple[int, float, bytes]]:
        """Each with the number of its line, which is a thread, and the microsecond from which that line counts."""
        base = None
        for thread, line in enumerate(self._plane.lines):
            origin = 0.0
            for number, content in streamed(self._file, line):
                if number == _EVENTS:
                    yield thread, origin, content
                elif number == _TIMESTAMP:
                    # A float could not hold the time since 1970 to the nanosecond.
                    nanoseconds = varint(content)[0]
                    base = nanoseconds if base is None else base
                    origin = (nanoseconds - base) / 1e3

    def _label(self, event: bytes) -> Label | None:
        stats = self._stats(event)
        is_on_gpu = "correlation_id" in stats or "kernel_details" in stats
        is_op = "hlo_op" in stats or (is_on_gpu and "hlo_module" in stats)
        name = _name(self._metadata_of(event))
        if not is_op and is_mark(name):
            return mark_label(self._plane.name, stats.get("device_ordinal"), name)
        if not is_op or (is_on_gpu and "device_id" in stats):
            return None
        return Label(
            self._plane.name,
            stats.get("device_ordinal"),
            stats.get("hlo_module"),
            stats.get("program_id"),
            stats.get("hlo_op"),
            name,
            stats.get("cuda_graph_node_id"),
            stats.get("kernel_details"),
            is_on_gpu,
        )

    def _metadata_of(self, event: bytes) -> memoryview:
        return self._metadata.get(_id(memoryview(event)), memoryview(b""))

    def _stats(self, event: bytes) -> dict[str | None, str | int | None]:
        """Those that are integers or text."""
        names = self._plane.stat_names
        found: dict[str | None, str | int | None] = {}
        for stat in (*values(self._metadata_of(event), _STATS), *values(memoryview(event), _EVENT_STATS)):
            name = names.get(_id(stat))
            for part in fields(stat):
                if part.number in (_STAT_UNSIGNED, _STAT_SIGNED):
                    found[name] = varint(part.value)[0]
                elif part.number == _STAT_REFERENCE:
                    found[name] = names.get(varint(part.value)[0])
                elif part.number == _STAT_TEXT:
                    found[name] = str(part.value, "utf-8", "replace")
        return found
