"""The storage that a Relax function plans for its tensors."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from irlens_instrument.ir.brackets import split_commas
from irlens_instrument.ir.memory.liveness import Access, Liveness
from irlens_instrument.ir.memory.model import Buffer, Space, overlap
from irlens_instrument.ir.script.declarations import Array, integer
from irlens_instrument.ir.script.memory.flow import FlowBuilder, line_of, mentions
from irlens_instrument.ir.script.syntax import CallSyntax, Definition, Statement, parse_assignment, parse_call

_STORAGE = ("memory.alloc_storage", "vm.alloc_storage")
_TENSOR = ("memory.alloc_tensor", "vm.alloc_tensor")
_UNPLANNED = "builtin.alloc_tensor"
_RELEASE = re.compile(r"R\.\w++\.kill_\w++\(")
_ALIAS = re.compile(r"(?!\w[\w.]*+\()|R\.(?:reshape|match_cast|memory\.view|\w++\(\"vm\.builtin\.(?:reshape|copy))")
_ELEMENT = re.compile(r"(\w++)\[(\d{1,9})\]")
_SHAPE = re.compile(r"R\.shape\((\[.*\])\)")
_QUOTED = re.compile(r'R\.(str|dtype)\("([^"]*+)"\)')


def spaces(definition: Definition, sources: Mapping[int, str]) -> Iterator[Space]:
    if any(".alloc_tensor(" in each.text for each in definition.statement.walk()):
        yield from _Function(definition, sources).spaces()


class _Function:
    def __init__(self, definition: Definition, sources: Mapping[int, str]) -> None:
        self._definition, self._sources = definition, sources
        self._storages: dict[str, tuple[str, int | None]] = {}
        """The scope and the bytes of each."""
        self._tensors: dict[str, Buffer] = {}
        self._holds: dict[str, set[str]] = {}
        """The tensors that each variable stands for."""
        self._tuples: dict[str, list[str]] = {}
        self._accesses: dict[Statement, Access] = {}
        for statement in definition.statement.walk():
            if statement is not definition.statement and not _RELEASE.search(statement.text):
                self._read(statement)

    def spaces(self) -> Iterator[Space]:
        flow = FlowBuilder(self._accesses).block(self._definition.statement.children)
        liveness = Liveness(flow, lambda one, other: overlap(self._tensors[one], self._tensors[other]))
        for scope in dict.fromkeys(scope for scope, _ in self._storages.values()):
            allocations = {name: size for name, (own, size) in self._storages.items() if own == scope}
            buffers = {
                name: each._replace(live=liveness.ranges.get(name), lines=(*each.lines, *liveness.uses.get(name, ())))
                for name, each in self._tensors.items()
                if each.allocation in allocations
            }
            conflicts = [each for each in liveness.conflicts if each.writer in buffers]
            is_known = bool(conflicts) or all(each.bytes is not None for each in buffers.values())
            yield Space(
                self._definition.name,
                scope,
                allocations,
                list(buffers.values()),
                conflicts if is_known else None,
                scope,
                is_planned=any(name not in buffers for name in allocations) or len(buffers) == 1,
            )

    def _read(self, statement: Statement) -> None:
        name, _, value = parse_assignment(statement.text)
        call = parse_call(value)
        if call and call.arguments and call.name in _STORAGE:
            self._storages[name] = _quoted(value, "str") or "global", _array(call.arguments[0], "uint8").bytes
        elif call and len(call.arguments) > 2 and call.name in (*_TENSOR, _UNPLANNED):
            self._allocate(name, call, statement)
        elif name and _ALIAS.match(value):
            element = _ELEMENT.fullmatch(value)
            parts = self._tuples.get(element[1], [])[int(element[2]) :] if element else []
            self._holds[name] = self._holds.get(name, set()) | self._held_by(parts[0] if parts else value)
            self._tuples[name] = [] if call else split_commas(value.removeprefix("(").removesuffix(")"))
        elif used := self._held_by(value):
            self._use(statement, used, call)

    def _allocate(self, name: str, call: CallSyntax, statement: Statement) -> None:
        dtype = _quoted(", ".join(call.arguments), "dtype") or ""
        is_planned = call.name in _TENSOR
        array = _array(call.arguments[2 if is_planned else 0], dtype)
        storage, offset = (call.arguments[0], integer(call.arguments[1])) if is_planned else (name, 0)
        if not is_planned:
            self._storages[name] = _quoted(", ".join(call.arguments), "str") or "global", array.bytes
        self._storages.setdefault(storage, ("global", None))
        line = line_of(statement)
        source = self._sources.get(line - 1)
        self._tensors[name] = Buffer(name, array.bytes, storage, offset, str(array), None, source=source, lines=(line,))
        self._holds[name] = {name}

    def _use(self, statement: Statement, used: set[str], call: CallSyntax | None) -> None:
        """Kernels take their destinations as arguments, so the first call that gets a tensor writes it."""
        new = {name for name in used if self._tensors[name].made_by is None} if call else set()
        for name in new:
            self._tensors[name] = self._tensors[name]._replace(made_by=_kernel_of(call))
        for name in used if statement.keyword == "return" else ():
            self._tensors[name] = self._tensors[name]._replace(kind="output")
        self._accesses[statement] = Access(line_of(statement), reads=used - new, writes=new)

    def _held_by(self, text: str) -> set[str]:
        return {tensor for each in mentions(text) for tensor in self._holds.get(each[1], ())}


def _kernel_of(call: CallSyntax | None) -> str:
    if call and call.callee.startswith("R.") and call.arguments:
        return call.arguments[0].strip('"').removeprefix("cls.")
    return call.name if call else ""


def _array(shape: str, dtype: str) -> Array:
    """A shape that is computed when the function runs is a variable, which says nothing of its dimensions."""
    given = _SHAPE.fullmatch(shape)
    return Array.parse(given[1], dtype) if given else Array(("...",), dtype)


def _quoted(text: str, kind: str) -> str | None:
    return next((value for own, value in _QUOTED.findall(text) if own == kind), None)
