"""Which lines of the generated CUDA, HIP or C each statement became.

The code has no line marks, but its generator prints the statements in their order. So both texts are reduced to what
each statement is (a loop, a store to some buffer, a kind of call), and those two sequences are aligned.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irlens_instrument.ir.matching.sequences import common
from irlens_instrument.ir.protocol import lines_of
from irlens_instrument.ir.script.kernel.places import Place, stem
from irlens_instrument.ir.script.kernel.rows import Lowered
from irlens_instrument.ir.script.loops import loops_of
from irlens_instrument.ir.script.syntax import parse_assignment
from irlens_instrument.ir.script.work import does_work, op_of
from irlens_instrument.ir.traits.statements import Generated

# The first that matches names a call, as either text spells it.
_CALLS = {
    "wait": r"wait|storage_sync|sync_?(?:threads|warp)|_sync_thread|barrier_sync",
    "commit": r"commit",
    "descriptor": r"descriptor",
    "tma": r"tma_|bulk",
    "copy": r"cp[._]async",
    "matrix": r"(?:ld|st|load_|store_)matrix",
    "mma": r"mma|mfma",
    "atomic": r"[Aa]tomic",
}
_LOOP, _BRANCH, _STORE, _VALUE, _CALL = "loop", "branch", "store", "value", "call"
_C_STORE = re.compile(r"(?:\*\([^()]++\)\()?\(*+(?:[\w: ]++\*\))?(\w++)\)*+(?:\[| \+ |\) = | = )")
_C_WIDE_STORE = re.compile(r"(tl::store_global_\w++)\([&*(]++(?:\w++\*\)\()?(\w++)")
_C_VALUE = re.compile(r"(?:[\w:<>,*]++ )+(\w++) = ")
_C_CALL = re.compile(r"((?:\w++::)*\w++)(?:<.*?>)?\(|\w++\[.*?\]\.(\w++)\(")
_TEMPORARY = re.compile(r"_\d*+|__\d++|v_++\d*+|condval(?:_\d++)?")
_ASSEMBLY = re.compile(r"(?:__)?asm(?:__)? (?:__)?volatile")
_C_BRANCH = re.compile(r"(?:\} else )?(if) \(|\} (else) \{")
_NO_STATEMENT = ("}", "{", "#", "while", "return", "alignas(", "__shared__")

Key = tuple[str, str]


class _Mark(NamedTuple):
    """A line of the code that a statement of the IR may be."""

    key: Key
    lines: range
    callee: str | None = None


def generated(name: str, places: Sequence[Place], lowered: Lowered, code: str) -> Iterator[Generated]:
    lines = lines_of(code)
    body = _body(name, lines)
    if not body:
        return
    statements = [(key, place) for place in places for key in _keys(place)]
    marks = list(_marks(lines, body, {key for key, _ in statements}))
    pairs = common([key for key, _ in statements], [mark.key for mark in marks])
    start = body.start
    for old, new in pairs:
        mark, source = marks[new], lowered.source_of(statements[old][1])
        if source:
            yield from (Generated(line, source) for line in _temporaries(lines, range(start, mark.lines.start)))
            yield from (Generated(line, source, mark.callee) for line in mark.lines)
        start = mark.lines.stop


def _body(name: str, lines: Sequence[str]) -> range:
    """A function ends at the first brace that is not indented."""
    header = re.compile(rf"\S.*\b(?:__tvm_ffi_)?{re.escape(name)}\(.*\{{$")
    start = next((number + 1 for number, line in enumerate(lines) if header.match(line)), len(lines))
    return range(start, next((number for number in range(start, len(lines)) if lines[number] == "}"), len(lines)))


def _keys(place: Place) -> Iterator[Key]:
    statement = place.statement
    if statement.keyword == "for":
        yield from ((_LOOP, stem(loop.variable)) for loop in loops_of(statement) if not loop.is_thread)
    elif statement.keyword in ("if", "elif", "else"):
        yield _BRANCH, statement.keyword.replace("elif", "if")
    elif does_work(statement) and not re.fullmatch(r"store|stg\d++", op_of(statement)):
        yield (
            _CALL,
            _kind_of_call(op_of(statement) + "".join(re.findall(r'call_extern\("\w*+", "(.*?)"', statement.text))),
        )
    elif does_work(statement):
        written = re.findall(r"\w*+$", place.text.partition("[")[0])[0]
        yield _STORE, stem(place.buffers[written].name if written in place.buffers else written)
    elif (name := parse_assignment(place.text)[0]) in place.values:
        yield _VALUE, stem(name)


def _kind_of_call(name: str) -> str:
    return next((kind for kind, pattern in _CALLS.items() if re.search(pattern, name)), "")


def _marks(lines: Sequence[str], body: range, known: set[Key]) -> Iterator[_Mark]:
    """A store of a vector whose elements are not neighbours takes one line for each."""
    last: _Mark | None = None
    for number in body:
        mark = None if last and number < last.lines.stop else _mark(lines, number, known)
        if mark and last and mark.key == last.key and last.lines.stop == number and _is_later_lane(lines[number]):
            last = last._replace(lines=range(last.lines.start, number + 1))
        elif mark:
            yield from filter(None, [last])
            last = mark
    yield from filter(None, [last])


def _is_later_lane(line: str) -> bool:
    return re.match(r"\s*+[^=]*\[(?:\(\(\w++\*\)\(&\()?(?:v_|__)\w*+\.[yzw][^=]*\] = ", line) is not None


def _mark(lines: Sequence[str], number: int, known: set[Key]) -> _Mark | None:
    text, own = lines[number].strip(), range(number, number + 1)
    if loop := re.match(r"for \(\w++ (\w++) = ", text):
        return _Mark((_LOOP, stem(loop[1])), own)
    if branch := _C_BRANCH.match(text):
        return None if _chooses_value(lines, number) else _Mark((_BRANCH, branch[1] or branch[2]), own)
    if text.startswith(_NO_STATEMENT):
        return None
    if _ASSEMBLY.match(text):
        stop = next((end + 1 for end in range(number, len(lines)) if lines[end].rstrip().endswith(");")), own.stop)
        return _Mark((_CALL, _kind_of_call("".join(lines[number:stop]))), range(number, stop))
    if value := _C_VALUE.match(text):
        return _Mark(key, own) if (key := (_VALUE, stem(value[1]))) in known else None
    if " = " in text and (mma := re.search(r"\b__builtin_amdgcn_(?:mfma|wmma)\w++", text)):
        return _Mark((_CALL, "mma"), own, mma[0])
    if " = " in text and (store := _C_STORE.match(text)) and not _TEMPORARY.fullmatch(store[1]):
        reduction = re.search(r" = (tl::AllReduce)<", text)
        return _Mark((_STORE, stem(store[1])), own, reduction and reduction[1])
    if wide := _C_WIDE_STORE.match(text):
        return _Mark((_STORE, stem(wide[2])), own, wide[1])
    if call := _C_CALL.match(text):
        return _Mark((_CALL, _kind_of_call(call[1] or call[2])), own, call[1])
    return None


def _chooses_value(lines: Sequence[str], number: int) -> bool:
    """Whether an `if`, or the `else` that belongs to one, is the code of an `if_then_else` inside an expression."""
    indent = lines[number][: -len(lines[number].lstrip())]
    opening = next((line for line in range(number, 0, -1) if lines[line].startswith(f"{indent}if (")), number)
    return re.search(r" condval(?:_\d++)?;$", lines[opening - 1]) is not None


def _temporaries(lines: Sequence[str], gap: range) -> range:
    """The code generator computes the parts of an expression before its statement, in variables of its own."""
    for number in gap:
        declared = re.match(r"\s*+(?:[\w:<>,*]++ )+(\w++)(?: = .*)?;$", lines[number])
        if declared and (_TEMPORARY.fullmatch(declared[1]) or declared[1] == "addr"):
            return range(number, gap.stop)
    return range(0)
