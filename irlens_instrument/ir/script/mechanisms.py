"""How the hardware carries out a statement of TIR: with which instruction, how wide, and between which barriers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import dropwhile, pairwise, takewhile
from typing import NamedTuple

from irlens_instrument.ir.brackets import closing, outside_brackets, split_commas
from irlens_instrument.ir.core.types import element_bits
from irlens_instrument.ir.script.declarations import ALLOCATES, DECLARES, Declaration, declaration
from irlens_instrument.ir.script.loops import loops_of, plain_integers
from irlens_instrument.ir.script.syntax import CallSyntax, Definition, Statement, parse_assignment, parse_call
from irlens_instrument.ir.script.work import buffers_in, does_work, op_of
from irlens_instrument.ir.traits.mechanisms import Allocation, Mechanisms, Pipeline

_ACCESS = re.compile(r"(?<![\w.])([A-Za-z_]\w*+)\[")
_ADDRESS = re.compile(r"(?:T\.(ld|st)g(\d{1,3})\()?T\.(?:address_of|access_ptr)\($")
_RAMP = re.compile(r"T\.Ramp\(.*, ([^\s,]++), (\d{1,9})\)")
_SLICING = re.compile(r"[()\[\]:]")
_AXES = re.compile(r"(\w++(?>(?:, \w++)*)) = T\.axis\.\w++\((.*)\)")
_VIEW = re.compile(r"(\w++)\.view")
_WAIT = re.compile(r"storage_sync|wait|sync_(?:threads|warp|grid)|cluster_sync|named_barrier(?!_arrive)")
_USES_SHARED = re.compile(r"wgmma|tcgen05|cp_async|tma_|(?:ld|st)matrix")
_ANNOTATED = re.compile(r'type_annotation\("(\w++)"')
_MMA = re.compile(r"mma|mfma")
_NO_MMA = re.compile(r"descriptor|fence|store|fill|arrive|commit|wait|load_matrix")
_MMA_SHAPE = re.compile(r'"(m\d++n\d++k\d++|\w*\d++x\d++x\d++\w*+)"')
_OPERAND_TYPE = re.compile(r'"((?:b?fp?|tf|u?int|[su]|b?float)\d++\w*+|e\dm\d)"')
_POINTER = re.compile(r'^\w++: T\.handle\("(\w++)", "([\w.]++)"\)')
_STAGES = re.compile(r'"(?:tl_pipelined_)?num_stages": (\d{1,9})')
_PLAN = re.compile(r'"(?:software|tl)_pipeline_stage": \[([\d, ]*+)\]')


class _Place(NamedTuple):
    statement: Statement
    around: tuple[Statement, ...]
    """The blocks, the outermost first."""
    buffers: Mapping[str, Declaration]
    """Those that it indexes."""


class ScriptMechanisms(Mechanisms):
    def __init__(self, definitions: Sequence[Definition], text: str) -> None:
        self._definitions, self._text = definitions, text

    @cached_property
    def _places(self) -> dict[int, _Place]:
        places = (place for function in self._definitions for place in self._walk(function.statement, (), {}))
        return {place.statement.lines.start: place for place in places}

    @cached_property
    def _allocated(self) -> dict[str, list[tuple[int, Sequence[str]]]]:
        """The line and the shape of each allocation of a name."""
        allocated: dict[str, list[tuple[int, Sequence[str]]]] = {}
        for line, place in self._places.items():
            name, _, value = parse_assignment(place.statement.text)
            if name and (call := parse_call(value)) and ALLOCATES.fullmatch(call.callee):
                shape = split_commas(plain_integers(declaration(call).shape).strip("()[]"))
                allocated.setdefault(name, []).append((line, shape))
        return allocated

    def of(self, line: int) -> list[str]:
        place = self._places.get(line)
        if place is None or place.statement.opens_block:
            return []
        op, text = op_of(place.statement), place.statement.text
        if op in ("store", "let") or re.fullmatch(r"stg\d+", op):
            return list(_accesses(place))
        if not does_work(place.statement):
            return []
        if re.search(r"(?<![a-z])tma_(?:copy|load|store)(?!_wait|_arrive)", op):
            return ["TMA"]
        if re.fullmatch(r"ptx[._]cp_async", op):
            return [f"cp.async{_async_width(place)}"]
        if _MMA.search(op) and not _NO_MMA.search(op):
            return [_mma(op, text)]
        return [op] if re.search(r"(?:ld|st)matrix|[Aa]tomic", op) else []

    def barriers(self, line: int) -> tuple[list[str], list[str]] | None:
        place = self._places.get(line)
        is_shared = place and any(each.scope.startswith("shared") for each in place.buffers.values())
        if not place or not (is_shared or _USES_SHARED.search(op_of(place.statement))):
            return None
        path = [each for each in self._places.values() if does_work(each.statement) and _may_both_run(each, place)]
        before = _first_waits(each for each in reversed(path) if each.statement.lines.start < line)
        return before[::-1], _first_waits(each for each in path if each.statement.lines.start > line)

    def pipeline(self, line: int) -> Pipeline | None:
        place = self._places.get(line)
        text = plain_integers(place.statement.text) if place and place.statement.keyword == "for" else ""
        stages, plan = _STAGES.search(text), _PLAN.search(text)
        # A loop that has been pipelined keeps its count of stages, under another name.
        if not place or not (plan or (stages and stages[0].startswith('"num'))):
            return None
        planned = [int(each) for each in re.findall(r"\d{1,9}", plan[1])] if plan else []
        names = frozenset().union(*map(buffers_in, place.statement.walk())) & self._allocated.keys()
        end = place.statement.end
        buffers = frozenset((name, sum(line < end for line, _ in self._allocated[name]) - 1) for name in names)
        trips = next((each.trips for each in loops_of(place.statement)), None)
        return Pipeline(int(stages[1]) if stages else max(planned, default=0) + 1, planned, buffers, trips)

    def shapes(self) -> Mapping[Allocation, Sequence[str]]:
        return {(name, n): shape for name, all in self._allocated.items() for n, (_, shape) in enumerate(all)}

    def specialized_kernels(self) -> int:
        return self._text.count("kWarpSpecializationScope")

    def _walk(self, block: Statement, around: tuple[Statement, ...], known: dict[str, Declaration]) -> Iterator[_Place]:
        """A name is declared anew for each view, so the latest declaration holds."""
        around = (*around, block)
        if block.keyword == "def":
            for name, annotation in re.findall(r"(\w++): (T\.Buffer\(.*?\))(?=, \w++:|\)(?: ->.*)?:$)", block.text):
                self._declare(name, parse_call(annotation), known)
        for statement in block.children:
            name, _, value = parse_assignment(statement.text)
            if pointer := _POINTER.match(statement.text):
                known[statement.text.partition(":")[0]] = Declaration("", pointer[1], pointer[2], {})
            elif name:
                self._declare(name, parse_call(value), known)
            indexed = {name: known[name] for name in _ACCESS.findall(statement.text) if name in known}
            yield _Place(statement, around, indexed)
            if statement.children:
                yield from self._walk(statement, around, known)

    def _declare(self, name: str, call: CallSyntax | None, known: dict[str, Declaration]) -> None:
        if call and (view := _VIEW.fullmatch(call.callee)) and view[1] in known:
            dtype = next((each.strip('"') for each in call.arguments if each.startswith('"')), known[view[1]].dtype)
            known[name] = known[view[1]]._replace(dtype=dtype)
        elif call and (call.callee in DECLARES or ALLOCATES.fullmatch(call.callee)):
            found = declaration(call)
            owner = known.get(found.settings.get("data", "").removesuffix(".data"))
            known[name] = found._replace(scope=found.scope or (owner.scope if owner else "global"))


def _mma(op: str, text: str) -> str:
    named, call = _MMA_SHAPE.search(text), parse_call(text)
    shape = named[1] if named else ""
    types = dict.fromkeys(_OPERAND_TYPE.findall(text.partition(", ")[2]))
    if re.fullmatch(r"ptx_tcgen05_mma_[st]s", op) and call and len(call.arguments) > 7:
        # Its eighth argument is PTX's instruction descriptor.
        if re.fullmatch(r"\d{1,10}", bits := plain_integers(call.arguments[7])):
            shape = f"m{(int(bits) >> 24 & 31) << 4}n{(int(bits) >> 17 & 63) << 3}"
        types = {call.arguments[0].strip('"'): None}
    return " ".join(filter(None, [op, shape, f"({', '.join(types)})" if types else ""]))


def _accesses(place: _Place) -> Iterator[str]:
    """Registers are left out."""
    text = plain_integers(place.statement.text)
    for match in _ACCESS.finditer(text):
        buffer = place.buffers.get(match[1])
        if buffer and (space := buffer.scope.partition(".")[0]) in ("global", "shared"):
            address, bits = _ADDRESS.search(text, max(match.start() - 40, 0), match.start()), element_bits(buffer.dtype)
            if address is None:
                lanes = _lanes(text[match.end() : closing(text, match.end() - 1)], place)
            elif address[2] and bits:
                lanes = int(address[2]) // bits
            else:
                continue
            is_store = address[1] == "st" if address else match.start() == 0
            kind = f"stores to {space} memory" if is_store else f"loads from {space} memory"
            yield f"{'scalar' if lanes == 1 else 'vector'} {kind}{_width(lanes, buffer.dtype)}"


def _lanes(index: str, place: _Place) -> int | None:
    """How many neighbouring elements one access takes. A stride or a gather takes them one by one."""
    first, *rest = _split_slice(split_commas(index)[-1]) if index.strip() else [""]
    if ramp := _RAMP.fullmatch(first):
        return int(ramp[2]) if ramp[1] == "1" else 1
    if not rest:
        return _vectorized(place, index)
    if len(rest) > 1:
        return 1
    if first.isdecimal() and rest[0].isdecimal():
        return int(rest[0]) - int(first)
    more = rest[0].removeprefix(f"{first} + ")
    return int(more) if more.isdecimal() else None


def _split_slice(index: str) -> list[str]:
    colons = [colon.start() for colon in outside_brackets(_SLICING.finditer(index))]
    return [index[start + 1 : stop] for start, stop in pairwise([-1, *colons, len(index)])]


def _vectorized(place: _Place, text: str) -> int:
    """The width that a loop around the statement promises. A block has its own names for the loops' variables."""
    axes = (_AXES.fullmatch(each.text) for block in place.around if block.keyword == "with" for each in block.children)
    for names, values in (match.groups() for match in axes if match):
        bound = split_commas(values.partition("[")[2].removesuffix("]")) if "," in names else [values]
        for name, value in zip(names.split(", "), bound, strict=False):
            text += f" {value}" if re.search(rf"\b{name}\b", text) else ""
    loops = (loop for block in place.around if block.keyword == "for" for loop in loops_of(block))
    own = (each for each in loops if each.kind == "vectorized" and re.search(rf"\b{re.escape(each.variable)}\b", text))
    return next((each.trips for each in own if each.trips), 1)


def _async_width(place: _Place) -> str:
    """TileLang's call counts elements. TVM's own has offsets too, and counts bytes."""
    call, target = parse_call(place.statement.text), next(iter(place.buffers.values()), None)
    arguments = [plain_integers(each) for each in call.arguments] if call else []
    annotated = _ANNOTATED.search(place.statement.text)
    dtype = annotated[1] if annotated else target.dtype if target else ""
    if len(arguments) in (3, 4) and arguments[2].isdecimal():
        return _width(int(arguments[2]) * _vectorized(place, place.statement.text), dtype)
    return ""


def _width(lanes: int | None, dtype: str) -> str:
    bits = element_bits(dtype)
    if lanes is None or bits is None or re.search(r"x\d", dtype):
        return ""
    size = lanes * bits / 8
    return f", {size:g} byte{'' if size == 1 else 's'} wide ({lanes} x {dtype})"


def _may_both_run(one: _Place, other: _Place) -> bool:
    """Not if they are in different functions, or in the two branches of one `if`."""
    for depth, (first, second) in enumerate(zip(one.around, other.around, strict=False)):
        if first is not second:
            if depth == 0:
                return False
            siblings = one.around[depth - 1].children
            low, high = sorted((siblings.index(first), siblings.index(second)))
            return not all(each.keyword in ("else", "elif") for each in siblings[low + 1 : high + 1])
    return True


def _first_waits(places: Iterable[_Place]) -> list[str]:
    """The first, and those right beside it."""
    ops = (op_of(each.statement) for each in places)
    return list(takewhile(_WAIT.search, dropwhile(lambda op: not _WAIT.search(op), ops)))
