"""Whether two compiles differ because the compiler's own autotuner chose differently, and for which ops."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from irlens_instrument.analysis.compare.pass_alignment import Divergence
from irlens_instrument.analysis.compare.sides import Side, differs
from irlens_instrument.analysis.grouping import grouped, surplus
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.choices import Choice, Config


class Rechoice(NamedTuple):
    """Equal ops of one source line. Each pair has the first compile's, and then the second's."""

    op: str
    source: str | None
    configs: tuple[Config, Config]
    instructions: tuple[tuple[str, str], ...]


class Retuning(NamedTuple):
    rechoices: Sequence[Rechoice]
    """Those that went to another backend first."""
    is_only_cause: bool
    """Whether the two had the same IR up to the autotuner, and the same configuration."""


def retuning(sides: Sequence[Side], divergence: Divergence | None, *, is_configured_alike: bool) -> Retuning | None:
    if divergence is None or divergence.only_on is not None:
        return None
    conventions = sides[0].compile.conventions
    if re.fullmatch(conventions.autotuner, divergence.nested or divergence.pass_name):
        outputs = [
            side.compile.passes[(index or 0) - 1].after for side, index in zip(sides, divergence.indices, strict=True)
        ]
        was_same = True
    elif divergence.pass_name == "final":
        outputs = [side.snapshot for side in sides]
        first, second = (compiler_of(side.compile).autotuner.input(side.compile) for side in sides)
        if first and second and differs(first, second):
            return None
        was_same = bool(first and second)
    else:
        return None
    old, new = (_by_origin(side, output) for side, output in zip(sides, outputs, strict=True))
    rechoices = _grouped(pair for key in old if key in new for pair in _differing(old[key], new[key]))
    return Retuning(rechoices, was_same and is_configured_alike) if rechoices else None


def _by_origin(side: Side, output: Snapshot | None) -> dict[object, list[Choice]]:
    """A library call and the fusion that it replaced have their op's metadata in common, and no name."""
    choices = compiler_of(side.compile).autotuner.choices(side.compile, output) if output else ()
    return grouped(choices, attrgetter("op", "op_name", "source"))


def _differing(old: Sequence[Choice], new: Sequence[Choice]) -> list[tuple[Choice, Choice]]:
    """Instructions that kept their name pair first, and the others in their order."""
    namesakes = {choice.instruction: choice for choice in new if choice.op == "fusion"}
    pairs = [(choice, namesakes[choice.instruction]) for choice in old if choice.instruction in namesakes]
    ours, theirs = ([choice for choice in side if not any(choice in pair for pair in pairs)] for side in (old, new))
    config = attrgetter("config")
    pairs += zip(surplus(ours, theirs, config), surplus(theirs, ours, config), strict=False)
    return [(first, second) for first, second in pairs if first.config != second.config]


def _grouped(pairs: Iterable[tuple[Choice, Choice]]) -> list[Rechoice]:
    groups: dict[tuple[str, str | None, tuple[Config, Config]], list[tuple[str, str]]] = {}
    for first, second in pairs:
        key = first.op, first.source, (first.config, second.config)
        groups.setdefault(key, []).append((first.instruction, second.instruction))
    found = [Rechoice(*key, tuple(names)) for key, names in groups.items()]
    return sorted(found, key=lambda row: (row.op == "fusion", row.configs[0].backend == row.configs[1].backend))
