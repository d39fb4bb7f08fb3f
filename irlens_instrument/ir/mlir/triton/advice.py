"""The facts that would widen an access, in the words of the kernel's author."""

from __future__ import annotations

import re

from irlens_instrument.ir.kernels.advice import Advice, together
from irlens_instrument.ir.mlir.triton.alignment import SPECIALIZED
from irlens_instrument.ir.mlir.triton.kernel import Kernel
from irlens_instrument.ir.mlir.triton.limits import Fact, Limits
from irlens_instrument.ir.mlir.triton.values import verb

_SPECIALIZING = "and not in do_not_specialize"


def advice_on(kernel: Kernel, found: Limits) -> Advice | None:
    parts = [_of_fact(kernel, fact, is_of_mask=False) for fact in found.of_address]
    of_bounds = together([_of_fact(kernel, fact, is_of_mask=True) for fact in found.of_mask if fact.lack != "uniform"])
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
        return Advice(cause, "If they are, in aligned runs of 16, say so: tl.max_contiguous(tl.multiple_of(i, 16), 16)")
    if fact.node.verb == "parameter":
        name = _parameter(fact)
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
    return Advice(f"{name} is not known to be {wish}", "If it is, say so there with tl.multiple_of(..., 16)", is_gain)


def _stride(kernel: Kernel, fact: Fact) -> Advice:
    if fact.value is not None:
        cause = f"its elements lie {fact.value} apart{_at(kernel, fact)}"
        return Advice(cause, "Access consecutive elements, and pick from them in registers")
    name = _parameter(fact) if fact.node.verb == "parameter" else _named(kernel, fact, "a factor")
    cause = f"the stride {name} is not known to be 1"
    if fact.node.verb != "parameter":
        return Advice(cause, "If it is 1, leave it out")
    return Advice(cause, f"Pass a tensor that is contiguous there, with {name} equal to 1 {_SPECIALIZING}", True)


def _constant(kernel: Kernel, fact: Fact) -> Advice:
    role = "step" if fact.user and fact.user.verb == "counter" else "constant"
    what = "the start of the range" if fact.value is None else f"the {role} {fact.value}"
    cause = f"{what}{_at(kernel, fact)} is not a multiple of {SPECIALIZED}"
    return Advice(cause, f"Pad or shift the data, so that it is a multiple of {SPECIALIZED}")


def _parameter(fact: Fact) -> str:
    """Before Triton 3.5 the IR has no names."""
    name = fact.ref.value.name.removeprefix("%")
    unnamed = re.fullmatch(r"arg(\d++)", name)
    return f"the kernel's argument {int(unnamed[1]) + 1} (not counting constants)" if unnamed else name


def _named(kernel: Kernel, fact: Fact, otherwise: str) -> str:
    operation = fact.node.operation
    spelled = kernel.program.expression(operation)
    is_result = operation is not None and verb(operation) in ("load", "buffer_load", "int_to_ptr")
    variable = kernel.values.place(operation).name if operation and is_result else None
    if spelled:
        otherwise = f'"{spelled}"'
    elif variable:
        otherwise = f"{otherwise} in {variable}"
    elif operation and verb(operation) == "get_program_id":
        otherwise = "the program's id"
    return otherwise + _at(kernel, fact)


def _at(kernel: Kernel, fact: Fact) -> str:
    """A constant has no line of its own."""
    line = kernel.program.line((fact.user if fact.user and fact.value is not None else fact.node).operation)
    return f" ({line})" if line else ""
