"""A kernel line by line: what its IR does there, and which instructions that takes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.kernel.survey import surveys
from irlens_instrument.analysis.selection import names_kernel, no_such_function
from irlens_instrument.compilers.assemblers.toolkit import Unavailable
from irlens_instrument.compilers.generated import GeneratedCode
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.errors import InputError
from irlens_instrument.ir.kernels.activity import Activity, Survey
from irlens_instrument.ir.kernels.occupancy import Occupancy, occupancy
from irlens_instrument.ir.memory.model import Kernel
from irlens_instrument.ir.memory.targets import architecture
from irlens_instrument.ir.traits.assembly import Instruction

_MOST_KERNELS = 2


@dataclass(frozen=True)
class Line:
    source: str | None
    activities: Sequence[Activity]
    instructions: Mapping[str, int] | None = None
    """How often each opcode stands in the PTX or AMDGCN. None if that has no source lines, or is not at hand."""
    spills: int | None = None
    """The instructions that spill or reload a register."""


@dataclass(frozen=True)
class Table:
    compile: Compile
    survey: Survey
    usage: Kernel
    notes: Sequence[str] = ()

    @property
    def name(self) -> str:
        return self.survey.name

    @property
    def architecture(self) -> str | None:
        return self.survey.architecture or architecture(self.compile.configuration.target or "")

    @property
    def occupancy(self) -> Occupancy | None:
        return occupancy(self.architecture, self.survey, self.usage)

    @cached_property
    def instructions(self) -> Sequence[Instruction] | None:
        found = GeneratedCode(self.compile).instructions(self.name)
        return found if any(instruction.positions for instruction in found) else None

    @property
    def registers_unknown_because(self) -> str:
        """For a kernel whose `usage` has none."""
        return self.usage.unknown_because or "the dump has no report of the assembler"

    @property
    def spills(self) -> Sequence[Instruction] | None:
        return None if isinstance(self._spills, str) else self._spills

    @property
    def spills_unknown_because(self) -> str | None:
        """For a kernel that is known to spill."""
        return self._spills if isinstance(self._spills, str) and self.usage.spills else None

    @cached_property
    def _spills(self) -> Sequence[Instruction] | str:
        """Or why they are unknown."""
        if self.usage.registers is not None and not self.usage.spills:
            return ()
        if self.usage.registers is None or self.instructions is None:
            return "the code has no source lines"
        try:
            return GeneratedCode(self.compile).spills(self.usage)
        except Unavailable as reason:
            return str(reason)

    @cached_property
    def lines(self) -> Sequence[Line]:
        """In the order of the source."""
        activities = grouped(self.survey.activities, lambda activity: activity.source)
        code = grouped(self.instructions or (), lambda instruction: instruction.source)
        spills = Counter(instruction.source for instruction in self.spills or ())
        return [
            Line(
                source,
                activities.get(source, ()),
                None if self.instructions is None else _opcodes(code.get(source, ())),
                None if self.spills is None else spills[source],
            )
            for source in sorted({*activities, *code, *spills}, key=in_order)
        ]


def _opcodes(instructions: Sequence[Instruction]) -> dict[str, int]:
    return dict(Counter(instruction.opcode for instruction in instructions).most_common())


def in_order(source: str | None) -> tuple[bool, str, int]:
    file, _, line = (source or "").rpartition(":")
    return source is None, file, int(line) if line.isdecimal() and len(line) < 10 else 0


@lru_cache(maxsize=8)
def tables(compile: Compile, may_compile: bool = False) -> Sequence[Table]:
    """With `may_compile`, nvcc counts the registers of CUDA code."""
    found = surveys(compile)
    kernels, notes = compiler_of(compile).kernels(compile, may_compile) if found else ((), ())
    usages = {kernel.function: kernel for kernel in kernels}
    return [Table(compile, survey, usages.get(survey.name, Kernel(survey.name)), notes) for survey in found]


def tables_named(compile: Compile, pattern: str | None, *, may_compile: bool) -> Sequence[Table]:
    """Without a pattern, none for a program with many kernels, which is better told as a graph."""
    names = [survey.name for survey in surveys(compile)]
    if pattern is None:
        return tables(compile, may_compile) if len(names) <= _MOST_KERNELS else []
    if not any(names_kernel(pattern, name) for name in names):
        error = no_such_function(compile.path, pattern, names)
        raise InputError(str(error).replace("there is no function", "there is no table of a GPU kernel"))
    return [table for table in tables(compile, may_compile) if names_kernel(pattern, table.name)]
