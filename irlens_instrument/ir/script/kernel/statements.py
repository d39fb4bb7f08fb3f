"""The questions about a lowered module that need the user's program too."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from irlens_instrument.ir.kernels.activity import Survey
from irlens_instrument.ir.memory.model import known_sum
from irlens_instrument.ir.script.kernel.generated import generated
from irlens_instrument.ir.script.kernel.places import Functions, Place, Target
from irlens_instrument.ir.script.kernel.program import Program
from irlens_instrument.ir.script.kernel.rows import Lowered
from irlens_instrument.ir.script.kernel.staging import with_staging
from irlens_instrument.ir.script.kernel.survey import Kernel
from irlens_instrument.ir.traits.memory import Memory
from irlens_instrument.ir.traits.statements import Generated, Origins, Statements

_DYNAMIC = "shared.dyn"
_DYNAMIC_ALIGNMENT = 1024
"""TileLang's CUDA asks for it, so ptxas pads the static shared memory, which comes first."""


class ScriptStatements(Statements):
    def __init__(self, functions: Functions, sources: Mapping[int, str], memory: Memory) -> None:
        self._functions, self._sources, self._memory = functions, sources, memory

    def has_threads(self) -> bool:
        return "Idx.x" in self._functions.text

    def surveys(self, origins: Origins) -> list[Survey]:
        kernels = {name: places for name, places in self._functions.places.items() if _is_lowered_kernel(places)}
        return [
            Kernel(places, lowered, origins.options).survey(name, self._shared_bytes(name, places[0].target))
            for name, places, lowered in self._lowered(origins, kernels)
        ]

    def generated(self, origins: Origins, code: str) -> list[Generated]:
        functions = self._lowered(origins, self._functions.places)
        return [line for name, places, lowered in functions for line in generated(name, places, lowered, code)]

    def _lowered(
        self, origins: Origins, functions: Mapping[str, Sequence[Place]]
    ) -> Iterator[tuple[str, Sequence[Place], Lowered]]:
        frontend = origins.program.get(ScriptStatements) or self
        written = frontend._functions.places
        for name, places in functions.items():
            if not places:
                continue
            # The device's function has the name of the one that it was split from, and a suffix.
            parent = max(
                (own for own in written if name == own or name.startswith(f"{own}_kernel")), key=len, default=None
            )
            own = written[parent] if parent else [place for function in written.values() for place in function]
            program = Program(
                [place._replace(target=places[0].target) for place in own], with_staging(own, frontend._sources)
            )
            yield name, places, Lowered(program, self._sources, with_staging(places, origins.owners))

    def _shared_bytes(self, name: str, target: Target) -> int | None:
        blocks = [(scope, size) for function, scope, size in self._memory.on_chip() if function == name]
        static = known_sum(size for scope, size in blocks if scope != _DYNAMIC)
        dynamic = known_sum(size for scope, size in blocks if scope == _DYNAMIC)
        if static and dynamic and target.is_tilelang and target.capability:
            static += -static % _DYNAMIC_ALIGNMENT
        return known_sum([static, dynamic])


def _is_lowered_kernel(places: Sequence[Place]) -> bool:
    """One that has been split from its host has the calling convention of a launch."""
    is_device = any(place.text.startswith("T.func_attr(") and '"calling_conv": 2' in place.text for place in places)
    return is_device and bool(places[0].target.kind)
