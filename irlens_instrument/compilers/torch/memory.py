"""The memory of a training step, from the buffers that the generated code allocates and frees."""

from __future__ import annotations

from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.fx.ops import GraphOps
from irlens_instrument.ir.inductor.memory import Timeline
from irlens_instrument.ir.memory.model import Estimate, Plan
from irlens_instrument.ir.memory.sweep import estimated_space

_CAUSE = "PyTorch allocates as it runs"
_BESIDES = "What libraries allocate for themselves, and all that lives outside the graph, comes on top of that."


def estimate(compile: Compile, snapshot: Snapshot, is_final: bool) -> Plan | None:
    module = module_of(snapshot)
    if not (
        module.is_whole and isinstance(module.ops, GraphOps) and any(own.graph.is_schedule for own in module.ops.graphs)
    ):
        return None
    timeline = Timeline(module.ops)
    sizes = dict(size for own in module.ops.graphs for size in own.graph.sizes)
    notes = [f"Its sizes are dynamic. These figures are for {', '.join(f'{name}={n}' for name, n in sizes.items())}."]
    return Plan(
        [estimated_space(timeline.buffers, timeline.schedule)],
        notes=notes if sizes else (),
        estimate=Estimate(_CAUSE, _BESIDES, "its generated code" if is_final else snapshot.origin, is_per_device=True),
        saved=timeline.saved,
    )
