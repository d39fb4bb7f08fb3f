"""What runs an instruction, as facts of `irlens why` and as JSON."""

from __future__ import annotations

import math
from collections.abc import Sequence

from irlens_instrument.analysis.why.launch import Execution, Started
from irlens_instrument.ir.memory.model import Kernel, known_sum
from irlens_instrument.phrases import counted, listed, size


def as_facts(execution: Execution) -> dict[str, str]:
    """Of several kernels, the figures are those of the first."""
    runner = execution.runner
    if runner.library:
        return {"run by": f"{runner.library}, with no generated code"}
    facts = {"emitter": str(runner.emitter or "")}
    if not execution.kernels:
        return facts | {"kernel": f"unknown, since {runner.unknown_because}"}
    first, *later = execution.kernels
    sharing = f", shared with {listed([f'%{op}' for op in first.shared_with], 2)}" if first.shared_with else ""
    facts["kernel"] = first.launch.kernel + sharing
    if first.usage:
        facts |= {"launch": _launch(first, first.usage), "registers": _registers(first.usage, first.assembler)}
    return facts | {"then": listed([started.launch.kernel for started in later], 4)}


def as_json(execution: Execution) -> dict[str, object]:
    runner = execution.runner
    return {
        "op": runner.op,
        "emitter": runner.emitter and runner.emitter._asdict(),
        "library": runner.library and runner.library._asdict(),
        "kernels": list(map(_kernel, execution.kernels)),
        "unknown_because": runner.unknown_because,
    }


def _kernel(started: Started) -> dict[str, object]:
    launch, usage = started.launch, started.usage or Kernel(started.launch.kernel)
    return {
        "name": launch.kernel,
        "shared_with": started.shared_with,
        "grid": launch.grid,
        "threads": launch.threads,
        "shared_bytes": known_sum([launch.dynamic_shared_bytes, usage.static_shared_bytes]),
        "dynamic_shared_bytes": launch.dynamic_shared_bytes,
        "static_shared_bytes": usage.static_shared_bytes,
        "registers": usage.registers,
        "spill_bytes": usage.spill_bytes,
        "assembler": started.assembler,
        "unknown_because": usage.unknown_because,
    }


def _launch(started: Started, usage: Kernel) -> str:
    launch = started.launch
    parts = [launch.dynamic_shared_bytes, usage.static_shared_bytes]
    known = sum(part or 0 for part in parts)
    if None not in parts:
        shared = f"{size(known)} of shared memory each" if known else "no shared memory"
    else:
        shared = f"at least {size(known)} of shared memory each" if known else "shared memory unknown"
    return f"{_extent(launch.grid or (), 'block')} of {_extent(launch.threads or (), 'thread')}, {shared}"


def _extent(sizes: Sequence[int], noun: str) -> str:
    is_flat = all(extent == 1 for extent in sizes[1:])
    return counted(math.prod(sizes), noun) if is_flat else f"{'x'.join(map(str, sizes))} {noun}s"


def _registers(usage: Kernel, assembler: str | None) -> str:
    if usage.registers is None:
        return f"unknown, since {usage.unknown_because}"
    spills = f"{size(usage.spill_bytes)} spilled" if usage.spill_bytes else "no spills"
    return f"{usage.registers} for each thread, {spills} (by {assembler} on this machine)"
