"""Which function of the LLVM IR runs each instruction on a CPU. XLA dumps no thunks there, so the names must tell."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress

from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.text import read_text
from irlens_instrument.errors import InputError
from irlens_instrument.ir.hlo.diff.dataflow import canonical_form
from irlens_instrument.ir.hlo.lineage.likeness import outline
from irlens_instrument.ir.hlo.syntax.instruction import Instruction
from irlens_instrument.ir.hlo.syntax.module import Computation, HloModule
from irlens_instrument.ir.machine.languages import LLVM
from irlens_instrument.ir.machine.routines import functions_in

# Most kernels have a file that is named after their instruction. The others are in `part_00` and the like.
_OWN_FILE = re.compile(
    r"(?:(?P<plain>.+)_(?:elemental|computation)_kernel_module|(?P<fusion>.+)_kernel_module|__compute_module_(?P<tiled>.+))"
    r"\.ir-with-opt\.ll"
)
_SUFFIX = "_kernel"
_SMALL_CALL = 'xla_cpu_small_call="true"'
"""XLA makes one kernel of all that such a call runs."""
_EMITTER = re.compile(r'"xla_cpu_emitter__(\w+?)_emitter__')


def kernels(compile: Compile, module: HloModule) -> Mapping[str, Sequence[str]]:
    """By instruction. Several mean that it runs one of them, and that the dump does not show which."""
    started = {instruction.name: instruction for instruction in _started(module)}
    functions = set(_functions(compile, started))
    found: dict[str, Sequence[str]] = {}
    for name, instruction in started.items():
        comparator = instruction.callees("to_apply") if instruction.opcode == "sort" else ()
        if own := [function for function in (name, name + _SUFFIX, *comparator) if function in functions]:
            found[name] = own[:1]
    fusions = [instruction for instruction in started.values() if _is_emitted_fusion(instruction)]
    return found | _reused(module, fusions, found)


def emitter_of(compile: Compile, kernel: str) -> str | None:
    """`loop fusion` or `tiled`, as newer versions note in the kernel's own file."""
    for name in compile.code:
        own = _OWN_FILE.fullmatch(name)
        if own and own[own.lastgroup or 0] in (kernel, kernel.removesuffix(_SUFFIX)):
            with suppress(InputError):
                noted = _EMITTER.search(read_text(compile.artifacts[name]))
                return noted[1].removesuffix("_kernel").replace("_", " ") if noted else None
    return None


def _started(module: HloModule) -> Iterator[Instruction]:
    """Those that the runtime starts one by one, which leaves out what is inside a kernel."""
    programs = [module.entry] if module.entry else []
    seen = set(programs)
    for program in programs:
        for instruction in program.instructions:
            yield instruction
            if instruction.opcode in ("while", "conditional", "call", "async-start") and not _is_small(instruction):
                programs += (callee for callee in module.callees(instruction) if callee not in seen)
                seen.update(module.callees(instruction))


def _is_small(call: Instruction) -> bool:
    return _SMALL_CALL in call.attributes.get("frontend_attributes", "")


def _is_emitted_fusion(instruction: Instruction) -> bool:
    return instruction.opcode == "fusion" and instruction.attributes.get("kind") != "kCustom"


def _functions(compile: Compile, started: Mapping[str, Instruction]) -> Iterator[str]:
    """A file is read only if its name does not say what it defines."""
    for name in compile.code:
        own = _OWN_FILE.fullmatch(name)
        owner = started.get(own[own.lastgroup or 0]) if own else None
        if own and own["plain"]:
            yield own["plain"] + _SUFFIX
        elif owner and owner.opcode == "fusion":
            yield owner.name
        else:
            yield from functions_in(read_text(compile.artifacts[name]), LLVM)


def _reused(
    module: HloModule, fusions: Sequence[Instruction], own: Mapping[str, Sequence[str]]
) -> dict[str, Sequence[str]]:
    """A fusion reuses the kernel of an equal one, unless their buffers overlap in different ways."""
    shapes = {fusion.shape for fusion in fusions if fusion.name not in own}
    groups: dict[Hashable, list[str]] = {}
    for fusion in fusions:
        if fusion.shape in shapes:
            groups.setdefault(_fingerprint(module, fusion), []).append(fusion.name)
    reused: dict[str, Sequence[str]] = {}
    for names in groups.values():
        if candidates := [kernel for name in names for kernel in own.get(name, ())]:
            reused |= {name: candidates for name in names if name not in own}
    return reused


def _fingerprint(module: HloModule, fusion: Instruction) -> Hashable:
    repeats = tuple(map(fusion.operands.index, fusion.operands))
    return repeats, *(_body(module, callee) for callee in module.callees(fusion))


def _body(module: HloModule, fused: Computation) -> Hashable:
    """With the functions of its reductions."""
    reducers = (callee for _, reduction in fused.holding("to_apply=") for callee in module.callees(reduction))
    return tuple(
        (str(outline(computation)), *(canonical_form(instruction).key for instruction in computation.instructions))
        for computation in (fused, *reducers)
    )
