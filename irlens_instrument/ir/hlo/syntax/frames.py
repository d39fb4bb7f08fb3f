"""Source positions, from an instruction's metadata or from the module's stack frame tables."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property, lru_cache

from irlens_instrument.ir.hlo.syntax.instruction import Instruction, parse_attributes, parse_metadata, unquote
from irlens_instrument.ir.protocol import Query, users_own

TABLE = re.compile(r"(FileNames|FunctionNames|FileLocations|StackFrames)\b((?>(?:\s++\d++ [^\n]*+)*))")

_ROW = re.compile(r"^\s*+(\d++) ([^\n]*+)", re.MULTILINE)
_INLINE = re.compile(r'source_file=("(?:[^"\\]|\\.)*") source_line=(\d++)')
_FIELD = re.compile(r"\b(\w++)=(\d{1,18})")


class Frames:
    def __init__(self, tables: dict[str, str]) -> None:
        self._tables = tables
        self._sources: dict[str, str | None] = {}
        self._naming: dict[Query, re.Pattern[str] | None] = {}
        self._places: dict[str, tuple[str | None, str | None]] = {}
        self._stacks_by_tail: dict[str, tuple[str, ...]] = {}
        self._stacks: dict[str | None, tuple[str, ...]] = {}

    def source(self, instruction: Instruction) -> str | None:
        return self.place(instruction.tail)[1]

    def place(self, tail: str) -> tuple[str | None, str | None]:
        """The `op_name` and the source of an instruction with such attributes."""
        if (place := self._places.get(tail)) is None:
            metadata = parse_metadata(parse_attributes(tail).get("metadata", ""))
            place = self._places[tail] = metadata.get("op_name"), self.source_in(metadata)
        return place

    def source_in(self, metadata: Mapping[str, str]) -> str | None:
        frame = metadata.get("stack_frame_id")
        if frame is None or "source_file" in metadata:
            return users_own(self.stack(metadata))
        if frame not in self._sources:
            self._sources[frame] = users_own(self.stack(metadata))
        return self._sources[frame]

    def stack(self, metadata: Mapping[str, str]) -> tuple[str, ...]:
        """`file:line` of the instruction, and then of each caller."""
        if "source_file" in metadata:
            return (f"{metadata['source_file']}:{metadata.get('source_line', '?')}",)
        first = frame = metadata.get("stack_frame_id")
        if first not in self._stacks:
            positions: dict[str | None, str] = {}
            while frame is not None and frame not in positions and frame in self._frames:
                positions[frame], frame = self._frames[frame]
            self._stacks[first] = tuple(positions.values())
        return self._stacks[first]

    def stack_of(self, tail: str) -> tuple[str, ...]:
        """The `stack` of an instruction with such attributes."""
        if (stack := self._stacks_by_tail.get(tail)) is None:
            stack = self._stacks_by_tail[tail] = self.stack(parse_metadata(parse_attributes(tail).get("metadata", "")))
        return stack

    def naming(self, query: Query) -> re.Pattern[str] | None:
        """Matches the id of each frame that has the query's source line on its stack. None if there is none."""
        if query not in self._naming:
            stacks = {frame: self.stack({"stack_frame_id": frame}) for frame in self._frames if frame}
            named = set(filter(query.names_source, {source for stack in stacks.values() for source in stack}))
            frames = "|".join(frame for frame, stack in stacks.items() if not named.isdisjoint(stack))
            self._naming[query] = re.compile(rf'stack_frame_id="?(?:{frames})\b') if frames else None
        return self._naming[query]

    @cached_property
    def _frames(self) -> dict[str | None, tuple[str, str]]:
        """Each frame's position and parent."""
        files = {key: unquote(name.strip()) for key, name in self._rows("FileNames")}
        positions = {}
        for key, row in self._rows("FileLocations"):
            fields = dict(_FIELD.findall(row))
            if fields.get("file_name_id") in files:
                positions[key] = f"{files[fields['file_name_id']]}:{fields.get('line', '?')}"
        frames: dict[str | None, tuple[str, str]] = {}
        for key, row in self._rows("StackFrames"):
            fields = dict(_FIELD.findall(row))
            if fields.get("file_location_id") in positions:
                # XLA prints the parent's id plus one.
                parent = str(int(fields.get("parent_frame_id", 0)) - 1)
                frames[key] = positions[fields["file_location_id"]], parent
        return frames

    def _rows(self, table: str) -> list[tuple[str, str]]:
        return _ROW.findall(self._tables.get(table, "").strip())


def positions_in(text: str) -> set[str]:
    """Each `file:line` that a text names, in its tables or in its metadata."""
    frames = Frames(dict(TABLE.findall(text)))._frames
    inline = {f"{unquote(file)}:{line}" for file, line in set(_INLINE.findall(text))}
    return inline | {position for position, _ in frames.values()}


@lru_cache(maxsize=4)
def frames_in(module: str | None, tables: tuple[tuple[str, str], ...]) -> Frames:
    """Few passes change the tables. The module's name keeps those of other programs apart, which may have none."""
    return Frames(dict(tables))
