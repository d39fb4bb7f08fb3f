"""The communication of an HLO module that its skeleton does not count."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from irlens_instrument.ir.hlo.execution.calls import callee_names
from irlens_instrument.ir.hlo.spmd import collectives
from irlens_instrument.ir.hlo.syntax.instruction import CALLEE_WORDS, Instruction
from irlens_instrument.ir.hlo.syntax.module import Computation, HloModule
from irlens_instrument.ir.structure import COLLECTIVES, reach, synchronous
from irlens_instrument.ir.traits.sharding import Uncounted

# A target has no fixed spelling: `mpi_allreduce_ffi`, `te_all_gather_gemm`, `NcclAllToAll`.
_IN_TARGET = {
    "allgather": "all-gather",
    "allreduce": "all-reduce",
    "alltoall": "all-to-all",
    "reducescatter": "reduce-scatter",
    "collectivepermute": "collective-permute",
}
_LIBRARY = re.compile(r"(?<![a-z])mpi(?![a-z])|[nr]ccl|shmem|deep_?ep|collective", re.IGNORECASE)
# What JAX writes into the config of a Pallas kernel that reaches other devices, on a TPU and on a GPU.
_REACHES_OUT = re.compile(r'(?:has_communication|uses_xla_collective_metadata)\\?"?\s*+[:=]\s*+true|nvshmem')
_TRANSFERS = frozenset({"send", "recv"})
_PREFIXES = ("all-", "collective-", "cross-replica-")


def uncounted(module: HloModule, programs: Iterable[Computation]) -> Iterator[Uncounted]:
    """`programs` are the computations that the skeleton enters."""
    for program in programs:
        for _, instruction in program.holding("custom-call", *_PREFIXES, *CALLEE_WORDS):
            if found := _of_itself(instruction):
                yield found
            if ops := _collectives_in(module, _applied(module, instruction)):
                yield Uncounted(ops, f"%{instruction.name} runs a collective an unknown number of times")


def _of_itself(instruction: Instruction) -> Uncounted | None:
    opcode = re.sub("-(?:start|update|done)$", "", collectives.opcode_of(instruction))
    if opcode.startswith(_PREFIXES) and opcode not in COLLECTIVES:
        return Uncounted(COLLECTIVES, f"%{instruction.name} is {opcode}, a collective that irlens does not know")
    if opcode != "custom-call":
        return None
    target = instruction.target
    letters = re.sub("[^a-z]", "", target.lower())
    reason = f"%{instruction.name} calls {target}, whose communication is not in the IR"
    if named := frozenset(op for word, op in _IN_TARGET.items() if word in letters):
        return Uncounted(named, reason)
    if _LIBRARY.search(target):
        return Uncounted(COLLECTIVES, reason)
    if _REACHES_OUT.search(instruction.attributes.get("backend_config", "")):
        return Uncounted(_TRANSFERS, reason)
    return None


def _applied(module: HloModule, instruction: Instruction) -> list[Computation]:
    """What an instruction runs as often as it likes, as a sort, a scan or a custom call does."""
    if instruction.opcode.endswith(("-done", "-update")):
        return []
    counted = [] if instruction.opcode == "scan" else [module.callee(name) for name in callee_names(instruction)]
    return [callee for callee in module.callees(instruction) if callee not in counted]


def _collectives_in(module: HloModule, computations: Iterable[Computation]) -> frozenset[str]:
    def inside(callees: Iterable[Computation]) -> Iterator[Instruction]:
        return (inner for callee in callees if not callee.extent.is_plain for inner in callee.instructions)

    ops: set[str] = set()
    for instruction in reach(inside(computations), lambda caller: inside(module.callees(caller))):
        if collectives.is_collective(instruction):
            ops.add(synchronous(collectives.opcode_of(instruction)))
        elif found := _of_itself(instruction):
            ops |= found.ops
    return frozenset(ops)
