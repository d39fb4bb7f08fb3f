"""The tiles of a PyPTO function, whose types say where they lie: `pl.MemRef(base, offset, size), pl.Mem.Vec`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from irlens_instrument.ir.brackets import closing, split_commas
from irlens_instrument.ir.memory.liveness import Access, Liveness
from irlens_instrument.ir.memory.model import Buffer, Space, known_sum, overlap
from irlens_instrument.ir.script.declarations import Array, integer
from irlens_instrument.ir.script.memory.flow import FlowBuilder, line_of, mentions
from irlens_instrument.ir.script.syntax import Definition, Statement, parameters, parse_assignment, parse_call

_TILE = re.compile(r"\bTile\[")
_SPACE = re.compile(r"\bMem(?:orySpace)?\.(\w++)")
_OFF_CHIP = "DDR"
_OP = re.compile(r'\(? ?\w++\.(?:_dump\.call\(\s*+")?([\w.]++)')
_VIEW = re.compile(r"reshape|slice|view|set_validshape|yield_")
_CARRIED = re.compile(r"for (?:\w++, )?\((.*?)\) in (.*):")


class Tile(NamedTuple):
    name: str
    space: str
    base: str
    offset: int | None
    bytes: int | None
    shape: str
    line: int
    op: str = ""


class Tiles:
    """Of one function."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self._tiles: dict[str, Tile] = {}
        self._stands_for: dict[str, str] = {}
        """For a variable with no type of its own, such as a loop's carried value, the tile whose place it has."""
        self._families: dict[str, str] = {}
        """Links between bases of which one is an alias of the other."""
        self._views: dict[str, str] = {}
        self._accesses: dict[Statement, Access] = {}
        header = definition.statement
        given = [name for name, annotation in parameters(header.text) if self._declare(name, annotation, header, "")]
        self._accesses[header] = Access(line_of(header), writes=set(given))
        self._block(header.children, [])

    @property
    def has_addresses(self) -> bool:
        """Until addresses are allocated, every base starts at 0."""
        return any(min(offsets) > 0 for offsets in self._offsets().values())

    @property
    def may_lack_addresses(self) -> bool:
        spaces = [space for space, _ in self._offsets()]
        return len(set(spaces)) < len(spaces)

    def reserved(self, *, has_addresses: bool) -> dict[str, dict[str, int | None]]:
        """The allocations of each space."""
        ends: dict[str, dict[str, int | None]] = {}
        for tile in self._tiles.values():
            own = ends.setdefault(tile.space, {})
            allocation = tile.space if has_addresses else tile.base
            # A view at an offset that is computed lies within a tile that has a fixed one.
            end = None if tile.bytes is None else max(tile.offset or 0, 0) + tile.bytes
            so_far = own.get(allocation, 0)
            own[allocation] = None if known_sum([so_far, end]) is None else max(so_far or 0, end or 0)
        return ends

    def spaces(self, sources: Mapping[int, str], *, has_addresses: bool) -> Iterator[Space]:
        buffers = {name: self._buffer(tile, sources, has_addresses) for name, tile in self._tiles.items()}

        def collide(*names: str) -> bool:
            one, other = (self._stands_for.get(name, name) for name in names)
            return overlap(buffers[one], buffers[other]) and self._family(one) != self._family(other)

        header = self.definition.statement
        liveness = Liveness([self._accesses[header], *FlowBuilder(self._accesses).block(header.children)], collide)
        for name, (first, last) in liveness.ranges.items():
            buffer = buffers[own := self._stands_for.get(name, name)]
            start, stop = buffer.live or (first, last)
            lines = tuple(dict.fromkeys([*buffer.lines, *liveness.uses[name]]))
            buffers[own] = buffer._replace(live=(min(start, first), max(stop, last)), lines=lines)
        conflicts = [
            each._replace(writer=self._tile(each.writer).name, victim=self._tile(each.victim).name)
            for each in liveness.conflicts
        ]
        conflicts = list({frozenset(each[:2]): each for each in reversed(conflicts)}.values())[::-1]
        for space, allocations in self.reserved(has_addresses=has_addresses).items():
            yield Space(
                self.definition.name,
                space,
                allocations,
                [each for name, each in buffers.items() if self._tiles[name].space == space],
                [each for each in conflicts if self._tiles[each.writer].space == space],
                space,
                is_on_chip=True,
                is_planned=has_addresses or len(allocations) == 1,
            )

    def _buffer(self, tile: Tile, sources: Mapping[int, str], has_addresses: bool) -> Buffer:
        return Buffer(
            tile.name,
            tile.bytes,
            tile.space if has_addresses else tile.base,
            None if tile.offset is None else max(tile.offset, 0),
            tile.shape,
            None,
            "argument" if tile.line == line_of(self.definition.statement) else "temporary",
            sources.get(tile.line - 1),
            made_by=tile.op or None,
            view_of=self._views.get(tile.name),
            lines=(tile.line,),
        )

    def _block(self, statements: Sequence[Statement], carried: Sequence[str]) -> None:
        """`carried` are the variables that a `yield_` directly in this block hands to the next trip."""
        for statement in statements:
            if statement.children:
                self._block(statement.children, self._enter(statement))
            elif not statement.text.startswith("#"):
                self._statement(statement, carried)

    def _enter(self, block: Statement) -> list[str]:
        loop = _CARRIED.fullmatch(block.text)
        call = parse_call(loop[2]) if loop else None
        names = split_commas(loop[1]) if loop else []
        values = split_commas(call.keywords.get("init_values", "()")[1:-1]) if call else []
        self._accesses[block] = Access(line_of(block), self._used(block.text), self._bind(names, values))
        return names

    def _statement(self, statement: Statement, carried: Sequence[str]) -> None:
        target, annotation, value = parse_assignment(statement.text)
        op = named[1] if (named := _OP.match(value)) else ""
        reads, writes = self._used(value), set()
        is_alias = not op or bool(_VIEW.search(op))
        if self._declare(target, annotation, statement, op):
            writes = {target}
            origin = next((each[1] for each in mentions(value) if each[1] in reads), None)
            if is_alias and origin:
                self._alias(target, origin)
        if op == "yield_" and (call := parse_call(value.removeprefix("( ").removesuffix(" )"))):
            results = split_commas(target.strip("()"))
            writes |= self._bind(carried, call.arguments) | self._bind(results, call.arguments)
        elif is_alias and not writes:
            writes = self._bind([target], [value])
        # A new tile holds nothing until an op is given it.
        if op.endswith("create"):
            self._accesses[statement] = Access(line_of(statement), reads, touches=writes)
        elif reads or writes:
            self._accesses[statement] = Access(line_of(statement), reads, writes)

    def _declare(self, name: str, annotation: str, statement: Statement, op: str) -> bool:
        tile, space, start = _TILE.search(annotation), _SPACE.search(annotation), annotation.find("MemRef(")
        if not tile or not space or space[1] == _OFF_CHIP or start < 0 or not name.isidentifier():
            return False
        shape, dtype, *_ = *split_commas(annotation[tile.end() : closing(annotation, tile.end() - 1)]), "", ""
        opening = start + len("MemRef")
        fields = split_commas(annotation[opening + 1 : closing(annotation, opening)])
        fields = [each for each in fields if not _SPACE.search(each)]
        if fields and integer(fields[0]) is not None:
            # Before there were bases, it was `MemRef(address, size, id)`.
            fields = [fields[-1], *fields]
        base, offset, size, *_ = *fields, "", "", ""
        array = Array.parse(shape, dtype.rpartition(".")[2])
        line = line_of(statement)
        new = Tile(name, space[1], base.strip('"'), integer(offset), integer(size), str(array), line, op)
        self._tiles.setdefault(name, new)
        return True

    def _bind(self, names: Sequence[str], values: Sequence[str]) -> set[str]:
        """Give each name the place of its value, if that is a tile."""
        bound = set()
        for name, value in zip(names, values, strict=False):
            if name.isidentifier() and self._used(value) == {value}:
                if name not in self._tiles:
                    self._stands_for.setdefault(name, self._tile(value).name)
                self._join(name, value)
                bound.add(name)
        return bound

    def _alias(self, name: str, origin: str) -> None:
        own, other = self._tile(name), self._tile(origin)
        if self._join(name, origin) and own is not other:
            self._views[name] = self._views.get(other.name, other.name)

    def _join(self, name: str, origin: str) -> bool:
        """Whether the two lie in one place. If so, their bases are aliases."""
        own, other = self._tile(name), self._tile(origin)
        if own.space != other.space or (own.base != other.base and own.offset != other.offset):
            return False
        if self._family(own.name) != self._family(other.name):
            self._families[self._family(own.name)] = self._family(other.name)
        return True

    def _family(self, name: str) -> str:
        base = self._tiles[name].base
        while base in self._families:
            base = self._families[base]
        return base

    def _tile(self, name: str) -> Tile:
        return self._tiles[self._stands_for.get(name, name)]

    def _used(self, text: str) -> set[str]:
        return {each[1] for each in mentions(text) if each[1] in self._tiles or each[1] in self._stands_for}

    def _offsets(self) -> dict[tuple[str, str], list[int]]:
        """By space and base."""
        offsets: dict[tuple[str, str], list[int]] = {}
        for tile in self._tiles.values():
            if tile.offset is not None:
                offsets.setdefault((tile.space, tile.base), []).append(tile.offset)
        return offsets
