"""The facts that would widen an access, in the words of the kernel's author."""

from __future__ import annotations

import re
from collections.abc import Iterator

from irlens_instrument.ir.kernels.advice import Advice, together
from irlens_instrument.ir.mlir.syntax.tree import Operation
from irlens_instrument.ir.mlir.triton.alignment import RESHAPING, SAME, SPECIALIZED
from irlens_instrument.ir.mlir.triton.kernel import Kernel
from irlens_instrument.ir.mlir.triton.limits import Fact, Limits
from irlens_instrument.ir.mlir.triton.values import verb
from irlens_instrument.ir.structure import reach

_LOST = "a buffer load loses its tl.multiple_of"
_SPECIALIZING = "and not in do_not_specialize"


def advice_on(kernel: Kernel, found: Limits) -> Advice | None:
    parts = [_of_fact(kernel, fact, is_of_mask=False) for fact in found.of_address]
    said = {part.cause for part in parts}
    bounds = (_of_fact(kernel, fact, is_of_mask=True) for fact in found.of_mask if fact.lack != "uniform")
    of_bounds = together([part for part in bounds if part.cause not in said])
    if of_bounds:
        parts.append(of_bounds._replace(cause=f"{_mask(kernel, found)} is not aligned, since {of_bounds.cause}"))
    parts += (_varying(kernel, fact) for fact in found.of_mask if fact.lack == "uniform")
    return together(parts)


def _mask(kernel: Kernel, found: Limits) -> str:
    spelled = dict.fromkeys(kernel.program.expression(node.operation) for node in found.comparisons)
    return f'the mask "{" & ".join(filter(None, spelled))}"' if spelled and all(spelled) else "the mask"


def _varying(kernel: Kernel, fact: Fact) -> Advice:
    spelled = kernel.program.expression(fact.node.operation)
    mask = f'the mask "{spelled}"' if spelled else f"the mask{_at(kernel, fact)}"
    cause = f"{mask} may differ between neighbouring elements"
    if re.search(r"cmpi [su](?:le|gt),", fact.node.text):
        return Advice(cause, "Write a bound as `i < n`, with an n that is a multiple of 16")
    return Advice(cause, "Where all the addresses are valid, leave that out of the mask and apply it with tl.where")


def _of_fact(kernel: Kernel, fact: Fact, *, is_of_mask: bool) -> Advice:
    if fact.lack == "stride":
        return _stride(kernel, fact)
    if fact.lack == "order":
        how = "loaded" if fact.node.verb in ("load", "buffer_load", "local_load") else "computed"
        cause = f"{_named(kernel, fact, f'the {how} indices')} may not be consecutive"
        runs = _for_each_axis(fact, 1)
        hint = f"tl.max_contiguous(tl.multiple_of(i, {runs}), {runs})"
        hint += f", and set AMDGCN_USE_BUFFER_OPS=0, since {_LOST}" if fact.node.verb == "buffer_load" else ""
        return Advice(cause, f"If they are, in aligned runs of {SPECIALIZED}, say so: {hint}")
    if fact.node.verb == "parameter":
        name = _parameter(kernel, fact)
        if "!tt.ptr" in fact.node.text:
            cause = f"{name} is not known to be aligned to {SPECIALIZED} bytes"
            return Advice(cause, f"Pass an aligned tensor for {name}: a slice such as t[1:] is not", True)
        cause = f"{name} is not known to be a multiple of {SPECIALIZED}"
        return Advice(cause, f"Make {name} a multiple of {SPECIALIZED}, by padding if need be, {_SPECIALIZING}", True)
    if fact.node.verb in ("constant", "make_range"):
        return _constant(kernel, fact)
    is_pointer = "!tt.ptr" in fact.node.text.rpartition("->")[2] and fact.node.verb != "load"
    name = _named(kernel, fact, "the pointer" if is_pointer else "the value")
    wish = f"aligned to {SPECIALIZED} bytes" if is_pointer else f"a multiple of {SPECIALIZED}"
    # A length that is read from memory is seldom a multiple of anything.
    is_gain = not is_of_mask and fact.node.verb in ("load", "int_to_ptr") and not fact.node.sizes
    fix = f"If it is, say so there with tl.multiple_of(..., {_for_each_axis(fact, SPECIALIZED)})"
    if fact.node.verb == "buffer_load":
        fix = f"If it is, write it as `... // {SPECIALIZED} * {SPECIALIZED}`, since {_LOST}"
    return Advice(f"{name} is not known to be {wish}", fix, is_gain)


def _for_each_axis(fact: Fact, outer: int) -> str:
    """A hint on a tensor takes a number for each of its dimensions."""
    rank = len(fact.node.sizes or ())
    return str([*[outer] * (rank - 1), SPECIALIZED] if rank > 1 else SPECIALIZED)


def _stride(kernel: Kernel, fact: Fact) -> Advice:
    if fact.value is not None:
        cause = f"its elements lie {fact.value} apart{_at(kernel, fact)}"
        return Advice(cause, "Access consecutive elements, and pick from them in registers")
    name = _parameter(kernel, fact) if fact.node.verb == "parameter" else _named(kernel, fact, "a factor")
    cause = f"the stride {name} is not known to be 1"
    if fact.node.verb != "parameter":
        return Advice(cause, "If it is 1, leave it out")
    return Advice(cause, f"Pass a tensor that is contiguous there, with {name} equal to 1 {_SPECIALIZING}", True)


def _constant(kernel: Kernel, fact: Fact) -> Advice:
    role = "step" if fact.user and fact.user.verb == "counter" else "constant"
    what = "the start of the range" if fact.value is None else f"the {role} {fact.value}"
    cause = f"{what}{_at(kernel, fact)} is not a multiple of {SPECIALIZED}"
    return Advice(cause, f"Pad or shift the data, so that it is a multiple of {SPECIALIZED}")


def _parameter(kernel: Kernel, fact: Fact) -> str:
    name = kernel.program.parameter(fact.ref.value)
    unnamed = re.fullmatch(r"arg(\d++)", name)
    return f"the kernel's argument {int(unnamed[1]) + 1} (not counting constants)" if unnamed else name


def _named(kernel: Kernel, fact: Fact, otherwise: str) -> str:
    operation = fact.node.operation
    spelled = kernel.program.expression(operation)
    is_result = operation is not None and verb(operation) in ("load", "buffer_load", "int_to_ptr")
    variable = _variable(kernel, operation) if operation and is_result else None
    if spelled:
        otherwise = f'"{spelled}"'
    elif variable:
        otherwise = f"{otherwise} in {variable}"
    elif is_result and otherwise == "the value":
        otherwise = "the loaded value"
    elif operation and verb(operation) == "get_program_id":
        otherwise = "the program's id"
    return otherwise + _at(kernel, fact)


def _variable(kernel: Kernel, operation: Operation) -> str | None:
    """Each op of an assignment has its variable's name, and only the last gives that its value."""
    place = kernel.values.place(operation)

    def following(own: Operation) -> Iterator[Operation]:
        return (user for user in kernel.users(own) if kernel.values.place(user).sources == place.sources)

    later = (verb(user) for user in reach([operation], following) if user is not operation)
    return place.name if all(name in SAME or name in RESHAPING for name in later) else None


def _at(kernel: Kernel, fact: Fact) -> str:
    """A constant has no line of its own."""
    return kernel.program.at((fact.user if fact.user and fact.value is not None else fact.node).operation)
