"""The memory of a compile that has no buffer assignment, estimated from its last HLO."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from irlens_instrument.compilers.xla.autotuning import BEFORE_TUNING, NO_AUTOTUNING, is_for_gpu
from irlens_instrument.compilers.xla.files import PROTO
from irlens_instrument.compilers.xla.plan import HOST_SPACE, with_provenance
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.hlo.language import HLO
from irlens_instrument.ir.hlo.liveness import Array, liveness
from irlens_instrument.ir.hlo.module import Hlo
from irlens_instrument.ir.hlo.provenance import Provenances
from irlens_instrument.ir.hlo.syntax.shapes import without_layouts
from irlens_instrument.ir.memory.model import Buffer, Estimate, Plan
from irlens_instrument.ir.memory.sweep import estimated_space
from irlens_instrument.phrases import command

LEFTOVERS = (BEFORE_TUNING, "after_spmd_partitioner.txt", "before_optimizations.txt")
"""The HLO among the artifacts of a compile that failed at level `final`, the latest first."""
_ON_CPU = re.compile(r"__ynn_fusion|__xnn_fusion|outer_dimension_partitions")
_CAUSES = {
    "failed": "the compile failed before XLA assigned its buffers",
    "cached": "the compile came from a cache, which keeps no buffer assignment",
    "incomplete": "the dump stops before XLA assigned the buffers",
    "complete": "the input has no buffer assignment",
}
_OF_PROTO = "irlens reads no buffer assignment from a proto"
_DUMP_AS_TEXT = "For exact figures, dump with --xla_dump_hlo_as_text in XLA_FLAGS too, and pass the directory."
_HOW_TO_RECORD = (
    "For exact figures, record the program with `irlens run`, or set XLA_FLAGS=--xla_dump_to=DIR with JAX's "
    "persistent cache off, and pass the directory."
)


def estimate(compile: Compile, last: Snapshot, is_final: bool) -> Plan | None:
    """None if there is no whole HLO module. `is_final` is false for the IR after a pass that the user chose."""
    leftovers = (compile.artifacts[name] for name in LEFTOVERS if name in compile.artifacts)
    if is_final and last.language is not HLO and (path := next(leftovers, None)):
        last = Snapshot(str(path), path, language=HLO)
    parsed = module_of(last)
    if not isinstance(parsed, Hlo) or not parsed.is_whole:
        return None
    target = compile.configuration.target or ""
    is_for_cpu = target.startswith("cpu") or _ON_CPU.search(parsed.text) is not None
    schedule, arrays = liveness(parsed.module, parsed.module.donated_parameters, is_for_cpu=is_for_cpu)
    ranges = {(array.instruction, _spelled(array)): (array.first, array.last) for array in arrays}
    provenances = Provenances(parsed.module, schedule, ranges)
    buffers: dict[bool, list[Buffer]] = {False: []}
    for array, buffer in zip(arrays, _buffers(arrays), strict=True):
        described = with_provenance(buffer, array.instruction, _spelled(array), provenances, schedule)
        buffers.setdefault(f"S({HOST_SPACE})" in array.shape, []).append(described)
    cause = _CAUSES[compile.status] if is_final else "buffers are assigned after the last pass"
    advice = _advice(compile) if is_final else ""
    if is_final and compile.status == "complete" and re.search(PROTO, last.origin):
        cause, advice = _OF_PROTO, _DUMP_AS_TEXT
    is_partitioned = not parsed.may_gain_collectives() or ": 1 x " in target
    return Plan(
        [estimated_space(own, schedule, is_host=is_host) for is_host, own in buffers.items()],
        name=None if compile.artifacts else parsed.module.name,
        estimate=Estimate(cause, advice, last.origin, is_partitioned),
    )


def _buffers(arrays: Sequence[Array]) -> Iterator[Buffer]:
    """Each lies in an allocation of its own. A computation that is called twice gives each of its names twice."""
    seen: Counter[str] = Counter()
    for array in arrays:
        name = f"{array.instruction}{{{_spelled(array)}}}" if array.element else array.instruction
        seen[name] += 1
        name += f" ({seen[name]})" if seen[name] > 1 else ""
        yield Buffer(name, array.bytes, name, 0, without_layouts(array.shape), (array.first, array.last), array.kind)


def _spelled(array: Array) -> str:
    return ",".join(map(str, array.element))


def _advice(compile: Compile) -> str:
    if compile.reproducer is None:
        return _HOW_TO_RECORD
    # The autotuner runs each op on the GPU, and so fails if one does not fit.
    flags = ["--flag", NO_AUTOTUNING] if compile.status == "failed" and is_for_gpu(compile) else []
    if compile.status == "failed" and not flags:
        return ""
    replay = command("irlens", "replay", compile.path, *flags)
    where = " on such a GPU" if is_for_gpu(compile) else ""
    return f"For exact figures, compile it again{where} with `{replay}`, and ask `irlens memory` about that."
