"""The registers and spills of kernels, from what `ptxas -v` prints or from the metadata in AMD's assembly."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from irlens_instrument.compilers.assemblers import nvcc, ptxas
from irlens_instrument.compilers.assemblers.ptxas import Entry
from irlens_instrument.compilers.assemblers.toolkit import Unavailable
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.text import read_text
from irlens_instrument.ir.memory.model import Kernel
from irlens_instrument.ir.memory.targets import architecture

_ENTRY = re.compile(r'extern "C" __global__ void (?>(?:__\w+__\([^()]*+\) )*)(\w++)\(')
_NO_LOG = "the dump has no log of ptxas"


def kernels(compile: Compile, may_compile: bool) -> tuple[Sequence[Kernel], Sequence[str]]:
    """The code says which kernels there are. Of CUDA code with no log of its own, nvcc is asked once more."""
    logs = _logs(compile)
    found: list[Kernel] = []
    notes: list[str] = []
    for name in compile.code:
        if name.endswith(".amdgcn"):
            found += list(_in_amdgcn(read_text(compile.artifacts[name]))) or [_cut_short(compile, name)]
        elif name.endswith(".ptx"):
            entries = ptxas.entries_in(read_text(compile.artifacts[name]))
            found += [_logged(entry, logs, _NO_LOG) for entry in entries] or [_cut_short(compile, name)]
        elif name.endswith((".cu", ".hip")):
            found += _of_source(compile, read_text(compile.artifacts[name]), logs, notes, may_compile=may_compile)
    if not found:
        names = dict.fromkeys(name for log in logs.values() for name in ptxas.names_in(log))
        found = [_logged(Entry(name, None), logs, None) for name in names]
    return list({kernel.function: kernel for kernel in found}.values()), notes


def _logs(compile: Compile) -> dict[str, str]:
    """By what a message calls each."""
    logs = {name: read_text(path) for name, path in compile.artifacts.items() if "ptxas" in name and path.exists()}
    printed = "\n".join([*compile.warnings, *(step.log for step in compile.passes), ""])
    return logs | ({"the compiler's output": printed} if ptxas.names_in(printed) else {})


def _logged(entry: Entry, logs: Mapping[str, str], without_log: str | None) -> Kernel:
    answers = [ptxas.kernel_in(log, origin, entry) for origin, log in logs.items()]
    known = [kernel for kernel in answers if kernel.registers is not None]
    return (known or answers or [Kernel(entry.name, unknown_because=without_log)])[-1]


def _of_source(
    compile: Compile, code: str, logs: Mapping[str, str], notes: list[str], *, may_compile: bool
) -> list[Kernel]:
    target = architecture(compile.configuration.target or "")
    entries = [Entry(name, target) for name in dict.fromkeys(_ENTRY.findall(code))]
    logged = [_logged(entry, logs, None) for entry in entries]
    if not may_compile or all(kernel.registers is not None for kernel in logged):
        return logged
    notes += (f"{kernel.unknown_because}, so it is not used." for kernel in logged if kernel.unknown_because)
    try:
        log, remarks = nvcc.verbose_log(code, compile.configuration)
    except Unavailable as reason:
        notes.append(f"the registers are unknown, since {reason}.")
        return [kernel if kernel.registers else kernel._replace(unknown_because=str(reason)) for kernel in logged]
    notes += remarks
    return [ptxas.kernel_in(log, "the output of nvcc", entry) for entry in entries]


def _cut_short(compile: Compile, artifact: str) -> Kernel:
    return Kernel(compile.name, unknown_because=f"{artifact} is cut short")


def _in_amdgcn(code: str) -> Iterator[Kernel]:
    """Its registers are the vector ones, and each that is spilled takes four bytes."""
    metadata, end, _ = code.rpartition("amdhsa.kernels:")[2].partition(".end_amdgpu_metadata")
    for entry in re.split(r"\n  - ", metadata)[1:] if end else ():
        fields = dict(re.findall(r"(?m)^ {0,4}\.(\w++): ++(\S++)$", entry))
        counts = ("vgpr_count", "vgpr_spill_count", "private_segment_fixed_size")
        registers, spilled, stack = (_number(fields.get(key, "")) for key in counts)
        if "name" in fields and registers is not None and spilled is not None and stack is not None:
            scalars = [_number(fields.get(key, "")) for key in ("sgpr_count", "sgpr_spill_count")]
            waves = re.findall(r"(?m)^; Occupancy: (\d{1,3})$", code)
            kernel = Kernel(fields["name"], registers, 4 * spilled, None, stack, waves=_number("".join(waves[-1:])))
            yield kernel._replace(scalar_registers=scalars[0], spilled_scalar_registers=scalars[1])


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"\d{1,9}", text) else None
