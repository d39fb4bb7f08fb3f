"""What in the user's statement limits how many neighbouring elements a thread can take at once."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from irlens_instrument.ir.script.kernel.indices import divisor, mentions, parsed, terms, variables
from irlens_instrument.ir.script.kernel.places import Buffer
from irlens_instrument.ir.script.kernel.program import ALONG, Program, Sweep, Use


class Limit(NamedTuple):
    lanes: int
    cause: str
    fix: str | None = None
    is_avoidable: bool = False
    """Whether it comes from how the data is laid out or declared, and not from what the kernel computes."""


def step_of(use: Use, variable: str) -> int | None:
    """The elements between neighbouring trips, if only the last index moves, and by a constant. 0 if none moves."""
    *outer, last = (parsed(use.place.spelled_out(index)) for index in use.indices or [""])
    if last is None or any(index is None or mentions(index, variable) for index in outer):
        return None
    moving = [term for term in terms(last) if mentions(term.rest, variable)]
    return sum(term.factor for term in moving) if all(isinstance(term.rest, ast.Name) for term in moving) else None


def repeats(use: Use, variable: str) -> bool:
    """Whether neighbouring trips take the same element, as with `A[0]` or `A[i // 4]`."""
    text = use.place.spelled_out(", ".join(use.indices))
    undivided = re.sub(rf"(?<![\w.]){re.escape(variable)}\)* // \d", "", text)
    return variable not in variables(undivided)


def limits_of(use: Use, sweep: Sweep, wanted: int, program: Program) -> Iterator[Limit]:
    """Those of one access's own index. `wanted` is the lanes of the widest access."""
    strides = _strides(use)
    if len(strides) != len(use.indices) or not strides or repeats(use, sweep.variable):
        return
    if scattered := _scattered(use, sweep, strides, program):
        yield scattered
    elif step_of(use, sweep.variable) == 1:
        yield from unaligned_rows(use, sweep, wanted, program.assumed)
        yield from _unaligned_start(use, sweep, wanted, program.assumed)


def _strides(use: Use) -> Sequence[str]:
    shape = use.buffer.shape
    return use.buffer.strides or [_product(shape[axis + 1 :]) for axis in range(len(shape))]


def _product(sizes: Sequence[str]) -> str:
    if all(re.fullmatch(r"\d{1,18}", size) for size in sizes):
        return str(math.prod(map(int, sizes)))
    return " * ".join(size if size.isalnum() or len(sizes) == 1 else f"({size})" for size in sizes)


def _scattered(use: Use, sweep: Sweep, strides: Sequence[str], program: Program) -> Limit | None:
    """If neighbouring trips do not take neighbouring elements."""
    name, variable = use.buffer.name, sweep.variable
    indices = [parsed(use.place.spelled_out(index)) for index in use.indices]
    loaded = (node for index in indices if index for node in ast.walk(index) if isinstance(node, ast.Subscript))
    if gathered := next((node for node in loaded if mentions(node.slice, variable)), None):
        indexes = use.place.as_written(ast.unparse(gathered))
        return Limit(1, f"the index of {name} is `{indexes}`, which is loaded for each element: a gather")
    moving = [(axis, term) for axis, index in enumerate(indices) if index for term in terms(index)]
    moving = [(axis, term) for axis, term in moving if mentions(term.rest, variable)]
    if len(moving) != 1:
        return None
    axis, (factor, rest) = moving[0]
    scale = _scale(rest, variable)
    if scale is None or (factor, scale, strides[axis]) == (1, "1", "1"):
        return None
    stride = _product([size for size in (str(factor), scale, strides[axis]) if size != "1"])
    mover = "the copy" if variable == ALONG else variable
    if axis < len(indices) - 1:
        cause = f"{mover} runs along dimension {axis} of {name}, so its elements are a stride of {stride} apart"
        nest = {loop.variable for _, loop in use.place.loops() if loop.kind == sweep.kind}
        along_last = nest & variables(use.place.spelled_out(use.indices[-1]))
        if dense := _in_other_order(sweep, along_last):
            return _transposed(cause, use.buffer, dense, program)
        if along_last:
            return Limit(1, cause, f"Let the innermost loop run along the last dimension of {name}", is_avoidable=True)
        return Limit(1, cause, f"Lay {name} out with that dimension last")
    if strides[axis] != "1":
        cause = f"the last dimension of {name} has the stride {strides[axis]}"
        return Limit(1, cause, f"Declare {name} with a last stride of 1", is_avoidable=True)
    cause = f"the index `{use.indices[axis]}` of {name} has a stride of {stride} in {variable}"
    return Limit(1, cause, f"Lay {name} out so that neighbouring values of {variable} take neighbouring elements")


def _in_other_order(sweep: Sweep, outer: Set[str]) -> Buffer | None:
    """A buffer in memory whose last dimension the sweep runs along, and whose rows the `outer` variables pick."""
    for use in sweep.uses:
        rows = variables(use.place.spelled_out(", ".join(use.indices[:-1])))
        if use.buffer.space in ("global", "shared") and step_of(use, sweep.variable) == 1 and outer & rows:
            return use.buffer
    return None


def _transposed(cause: str, strided: Buffer, dense: Buffer, program: Program) -> Limit:
    """Swapping the loops of a transpose only moves the stride to its other side."""
    if strided.space == dense.space == "global":
        fix = f"Copy {strided.name} and {dense.name} through a shared tile each, and transpose between those tiles"
        return Limit(1, cause, fix)
    tile, whole = (strided, dense) if strided.space == "shared" else (dense, strided)
    # For other types a gemm may lose its MMA by a transposed operand.
    if tile.name in program.operands and tile.bits == 16 and whole.space == "global":
        fix = f"Give {tile.name} the order of dimensions that {whole.name} has, and let T.gemm transpose it"
        return Limit(1, cause, fix, is_avoidable=True)
    fix = f"Transpose between {tile.name} and a second shared tile, and copy {whole.name} in its own order"
    return Limit(1, cause, fix if whole.space == "global" else None)


def _scale(term: ast.expr | None, variable: str) -> str | None:
    """What a term multiplies the variable by. None unless that is all that it does."""
    if isinstance(term, ast.BinOp) and isinstance(term.op, ast.Mult):
        for one, other in ((term.left, term.right), (term.right, term.left)):
            if isinstance(one, ast.Name) and one.id == variable and not mentions(other, variable):
                return ast.unparse(other)
    return "1" if isinstance(term, ast.Name) else None


def unaligned_rows(use: Use, sweep: Sweep, wanted: int, assumed: Mapping[str, int]) -> Iterator[Limit]:
    """A vector must start at a multiple of its length, in each row."""
    facts = {**assumed, sweep.variable: 0}
    outer = [divisor(use.place.spelled_out(index), facts) for index in use.indices[:-1]]
    # The innermost is at fault first, since the others are its multiples.
    for multiple, stride in reversed(list(zip(outer, _strides(use), strict=False))):
        if (lanes := math.gcd(multiple * divisor(stride, facts), wanted)) < wanted:
            # A shared tile is given odd rows on purpose, against bank conflicts.
            yield Limit(lanes, *_of_rows(use, stride, wanted), is_avoidable=use.buffer.space == "global")
            break


def _unaligned_start(use: Use, sweep: Sweep, wanted: int, assumed: Mapping[str, int]) -> Iterator[Limit]:
    facts = {**assumed, sweep.variable: 0}
    if (lanes := math.gcd(divisor(use.place.spelled_out(use.indices[-1]), facts), wanted)) < wanted:
        yield Limit(lanes, *_of_start(use, sweep, wanted, facts), is_avoidable=True)


def _of_rows(use: Use, stride: str, wanted: int) -> tuple[str, str]:
    name = use.buffer.name
    cause = f"the row stride of {name} is {stride}, which is {not_a_multiple(stride, wanted)}"
    if stride.isidentifier() and stride not in use.buffer.shape and use.place.target.is_tilelang:
        return cause, f"If it is one, say so in the kernel: `T.assume({stride} % {wanted} == 0)`"
    return cause, fix_for_size(stride, f"the rows of {name}", wanted)


def fix_for_size(size: str, what: str, wanted: int) -> str:
    if variables(size):
        return f"Give that size as a multiple, such as `{wanted} * m`, or as a constant"
    return f"Pad {what} to a multiple of {wanted} elements"


def _of_start(use: Use, sweep: Sweep, wanted: int, facts: Mapping[str, int]) -> tuple[str, str]:
    """Names the terms that are at fault, and not the whole index."""
    index = parsed(use.indices[-1])
    if index and isinstance(index, ast.Name) and index.id in use.place.values:
        index = parsed(use.place.spelled_out(index.id))
    parts = [_spelled(factor, rest) for factor, rest in (terms(index) if index else ())]
    faults = [part for part in parts if divisor(use.place.spelled_out(part), facts) % wanted]
    offset = " + ".join(faults).replace("+ -", "- ")
    cause = f"the index of {use.buffer.name} has the offset `{offset}`, which is {not_a_multiple(offset, wanted)}"
    if offset.isidentifier():
        return cause, f"Write the offset as a multiple of {wanted}, such as `{wanted} * m`"
    return cause, f"Start at a multiple of {wanted} elements"


def _spelled(factor: int, rest: ast.expr | None) -> str:
    if rest is None:
        return str(factor)
    text = ast.unparse(rest)
    return text if factor == 1 else f"{text if isinstance(rest, ast.Name | ast.Subscript) else f'({text})'} * {factor}"


def not_a_multiple(text: str, wanted: int) -> str:
    is_constant = re.search("[A-Za-z]", text) is None
    return f"not {'' if is_constant else 'known to be '}a multiple of {wanted}"
