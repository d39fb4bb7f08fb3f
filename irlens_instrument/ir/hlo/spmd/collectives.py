"""Which instructions communicate, between whom, and how much."""

from __future__ import annotations

import re

from irlens_instrument.ir.hlo.spmd import groups
from irlens_instrument.ir.hlo.syntax import shapes
from irlens_instrument.ir.hlo.syntax.instruction import Instruction
from irlens_instrument.ir.hlo.syntax.module import Computation
from irlens_instrument.ir.structure import COLLECTIVES, synchronous

_IS_SYNC = re.compile(r'is_sync\\?"?\s*+[:=]\s*+true')
_LISTED = re.compile(r"(replica_groups|permutation|source_target_pairs)[\\\"]*+\s*+[:=]\s*+(?:dense<)?(\[[\d\[\], ]*+)")


def opcode_of(instruction: Instruction) -> str:
    """Its opcode, or that of the collective that a custom call stands for until a pass rewrites it."""
    if instruction.opcode != "custom-call":
        return instruction.opcode
    return called_collective(instruction.target) or instruction.opcode


def called_collective(target: str) -> str | None:
    """JAX writes `ragged_all_to_all`, and asynchronous pairs such as `all-gather-start`, as custom calls."""
    if target == "ragged_all_to_all":
        return "ragged-all-to-all"
    op, _, half = target.rpartition("-")
    return target if op in COLLECTIVES and half in ("start", "done") else None


def is_collective(instruction: Instruction) -> bool:
    """A transfer to or from the host is none."""
    is_one = synchronous(opcode_of(instruction)) in COLLECTIVES
    return is_one and instruction.attributes.get("is_host_transfer") != "true"


def is_marked_synchronous(instruction: Instruction) -> bool:
    """XLA's GPU scheduler marks a start that it could overlap with nothing, and the runtime then waits for it."""
    return _IS_SYNC.search(instruction.attributes.get("backend_config", "")) is not None


def topology(instruction: Instruction) -> str | None:
    attributes = instruction.attributes
    if "source_target_pairs" in attributes:
        return "".join(attributes["source_target_pairs"].split())
    if "replica_groups" in attributes:
        return groups.describe(attributes["replica_groups"])
    return listed_topology(attributes.get("frontend_attributes", "") + attributes.get("backend_config", ""))


def listed_topology(attributes: str) -> str | None:
    """From the nested lists in which JSON and MLIR write groups and pairs."""
    found = {key: value.rstrip(", ") for key, value in _LISTED.findall(attributes) if re.search(r"\d", value)}
    pairs = found.get("permutation") or found.get("source_target_pairs")
    braced = (pairs or found.get("replica_groups", "")).translate(str.maketrans("[]", "{}", " "))
    return braced if pairs else groups.describe(braced) or None


def axes(instruction: Instruction) -> str | None:
    return groups.axis_names(instruction.attributes.get("replica_groups", ""))


def byte_count(computation: Computation, instruction: Instruction) -> int | None:
    """The bytes of one execution on one device: the operands or the result, whichever is larger."""
    sizes = [shapes.byte_size(side) for side in _sides(computation, instruction)]
    return None if None in sizes else max(size or 0 for size in sizes)


def _sides(computation: Computation, instruction: Instruction) -> list[str]:
    """The shapes of what is sent and of what arrives, as far as they can differ."""
    shape = instruction.shape
    op = synchronous(opcode_of(instruction))
    parts = shapes.elements(shape) or [shape]
    if op in ("send", "recv"):
        return [parts[0]]
    if instruction.result_path and len(parts) > 1:
        operands, result = shapes.elements(parts[0]) or [parts[0]], parts[1]
    elif op in ("reduce-scatter", "ragged-all-to-all"):
        operands, result = [computation.shape_of(operand) for operand in instruction.operands], shape
    else:
        return [shape]
    # Their other operands are the buffer for the result, and offsets.
    if op == "ragged-all-to-all" or (op == "collective-permute" and "slice_sizes" in instruction.attributes):
        operands = operands[:1]
    return [f"({','.join(operands)})" if all(operands) else "", result]
