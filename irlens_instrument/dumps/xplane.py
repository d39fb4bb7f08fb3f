"""Which programs ran, from the `*.xplane.pb` that the profiler writes beside its trace.

The trace names a program and its ops, which twins share. This file has the HLO of each program that was loaded when the
profile ended, and the program of each event. The numbers are those of xplane.proto, hlo.proto and xla_data.proto.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from irlens_instrument.dumps.protobuf import integers, text, value, values, varint

_PLANES = 1
_PLANE_NAME, _LINES, _EVENT_METADATA, _STAT_METADATA = 2, 3, 4, 5
_EVENTS = 4
_MAP_VALUE = 2
_ID, _NAME, _STATS = 1, 2, 5
_STAT_BYTES = 6
_MODULE, _COMPUTATIONS, _INSTRUCTIONS = 1, 3, 2
_INSTRUCTION_NAME, _SHAPE = 1, 3
_ELEMENT_TYPE, _DIMENSIONS, _TUPLE_SHAPES = 2, 3, 4
_TUPLE = 13
_ELEMENTS = dict(enumerate(("pred", "s8", "s16", "s32", "s64", "u8", "u16", "u32", "u64", "f16", "f32", "f64"), 1))
_ELEMENTS |= {15: "c64", 16: "bf16", 17: "token", 18: "c128", 19: "f8e5m2", 20: "f8e4m3fn", 21: "s4", 22: "u4"}
_PROGRAM = re.compile(r"(.*)\((\d{1,20})\)")

Array = tuple[str | None, tuple[int, ...]]
"""The type of its elements, or None for a rare one, and its dimensions."""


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
    runs: dict[str, int] = field(default_factory=dict)
    """The program of each run. Events on a GPU do not name their run."""


def read_xplane(path: Path) -> XPlane:
    """Raises `ValueError` or `OSError`."""
    found = XPlane()
    for plane in values(memoryview(path.read_bytes()), _PLANES):
        if text(plane, _PLANE_NAME) == "/host:metadata":
            found.programs |= dict(_programs(plane))
        else:
            _read_events(plane, found)
    return found


def arrays_in(shape: memoryview) -> list[Array]:
    """With tuples flattened."""
    element = next(iter(integers(shape, _ELEMENT_TYPE)), 0)
    if element == _TUPLE:
        return [array for part in values(shape, _TUPLE_SHAPES) for array in arrays_in(part)]
    return [(_ELEMENTS.get(element), tuple(integers(shape, _DIMENSIONS)))]


def _programs(plane: memoryview) -> Iterator[tuple[int, Program]]:
    for entry in values(plane, _EVENT_METADATA):
        metadata = value(entry, _MAP_VALUE)
        title = _PROGRAM.fullmatch(text(metadata, _NAME))
        for stat in values(metadata, _STATS):
            if title and (hlo := value(stat, _STAT_BYTES)):
                yield int(title[2]), Program(title[1], hlo)


def _read_events(plane: memoryview, found: XPlane) -> None:
    metadata = (value(entry, _MAP_VALUE) for entry in values(plane, _STAT_METADATA))
    stats = {text(stat, _NAME): bytes(value(stat, _ID)) for stat in metadata}
    if "program_id" not in stats:
        return
    program_id, run_id = _integer_stat(stats["program_id"]), _integer_stat(stats.get("run_id", b"\xff"))
    pairs = set()
    for line in values(plane, _LINES):
        for event in values(line, _EVENTS):
            if program := program_id.search(event):
                run = run_id.search(event)
                pairs.add((bytes(program[1]), bytes(run[1]) if run else None))
    for program_bytes, run_bytes in pairs:
        number = varint(program_bytes)[0]
        found.ran.add(number)
        if run_bytes:
            unsigned = varint(run_bytes)[0]
            # The trace prints it with a sign.
            found.runs[str(unsigned - (unsigned >> 63 << 64))] = number


def _integer_stat(stat_id: bytes) -> re.Pattern[bytes]:
    """A profile has millions of events, and this is ten times as fast as decoding all the stats of each."""
    return re.compile(rb"\x22[\x04-\x18]\x08" + re.escape(stat_id) + rb"[\x18\x20]([\x80-\xff]{0,9}[\x00-\x7f])")
