"""What runs an instruction, and with how much of the device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from irlens_instrument.analysis.instructions import runners_of
from irlens_instrument.compilers.generated import GeneratedCode
from irlens_instrument.dumps.model import Compile
from irlens_instrument.ir.launches import Launch, Runner
from irlens_instrument.ir.memory.model import Kernel

_MOST_ASSEMBLED = 4
"""A long sort has dozens of kernels, and each takes a run of the assembler."""


class Started(NamedTuple):
    launch: Launch
    shared_with: Sequence[str]
    """The other instructions that start this kernel."""
    usage: Kernel | None
    """None on a CPU."""
    assembler: str | None


class Execution(NamedTuple):
    runner: Runner
    kernels: Sequence[Started]


def execution(compile: Compile, line: int) -> Execution | None:
    """For the op that begins on a line of the final IR."""
    runners = runners_of(compile)
    runner = runners.of(line) if runners else None
    if runners is None or runner is None:
        return None
    code, launches = GeneratedCode(compile), runners.launches()
    kernels = []
    for number, launch in enumerate(dict.fromkeys(runner.launches)):
        sharing = [op for op, own in launches.items() if any(other.kernel == launch.kernel for other in own)]
        if launch.grid is None:
            usage, assembler = None, None
        elif number < _MOST_ASSEMBLED:
            usage, assembler = code.usage(launch.kernel)
        else:
            usage, assembler = Kernel(launch.kernel, unknown_because="only the first kernels are assembled"), None
        kernels.append(Started(launch, [op for op in sharing if op != runner.op], usage, assembler))
    return Execution(runner, kernels)
