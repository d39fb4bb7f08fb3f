"""What tells the compiles of a page apart, and the runs of autotuners that they were in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress

from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.recompiles import arguments_of
from irlens_instrument.credentials import concealed
from irlens_instrument.dumps.model import Compile, Measurement
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.errors import InputError
from irlens_instrument.phrases import listed, shortened
from irlens_instrument.report.listing import measured_time, outcome
from irlens_instrument.report.viewer.store import Json

_MOST_ARGUMENTS = 4
_LONGEST_ARGUMENT = 60


def distinctions(compiles: Sequence[Compile]) -> dict[Compile, Json]:
    """Of compiles that share a name, the arguments that differ between them. Of the others, their first arguments."""
    found = {}
    numbers = {(compile.path, compile.name): number for number, compile in enumerate(compiles)}
    for namesakes in grouped(compiles, lambda compile: compile.name).values():
        arguments = [_arguments(compile, has_namesake=len(namesakes) > 1) for compile in namesakes]
        names = dict.fromkeys(name for own in arguments for name in own)
        differing = [name for name in names if len({own.get(name) for own in arguments}) > 1]
        for compile, own in zip(namesakes, arguments, strict=True):
            shown = [f"{name}: {own[name]}" for name in differing or own if name in own]
            parent = compile.parent
            found[compile] = {
                "arguments": listed([shortened(text, _LONGEST_ARGUMENT) for text in shown], _MOST_ARGUMENTS),
                "argumentsDiffer": bool(differing),
                "config": _config(compile.invocation.config),
                "parent": parent and {"compile": numbers.get((parent.path, parent.name)), "op": parent.op},
                "seconds": compile.invocation.seconds,
                "measured": compile.invocation.tuning and compile.invocation.tuning.seconds,
            }
    return found


def _arguments(compile: Compile, *, has_namesake: bool) -> Mapping[str, str]:
    """A compiler's own dump has no signature, but its IR has the types of the arguments."""
    found: Mapping[str, str] = arguments_of(compile)
    if not found and has_namesake:
        with suppress(InputError):
            found = module_of(compile.frontend).specialization()
    return {name: value for name, value in found.items() if name not in (compile.invocation.config or {})}


def _config(config: Mapping[str, object] | None) -> str:
    return " ".join(f"{key}={value}" for key, value in concealed(config or {}).items())


def tuning_entries(compiles: Sequence[Compile]) -> list[Json]:
    """The configs of each run, the winner first. Those of a kernel that no autotuner is known to have timed are one."""
    runs: dict[object, list[tuple[int, Measurement | None]]] = {}
    for number, compile in enumerate(compiles):
        for measurement in compile.invocation.measurements:
            runs.setdefault(measurement.id, []).append((number, measurement))
        if compile.invocation.config is not None and not compile.invocation.measurements:
            runs.setdefault((compile.name, compile.process), []).append((number, None))
    entries = []
    # A lone config that was not timed has nothing to stand against.
    for run in (run for run in runs.values() if run[1:] or run[0][1]):
        run.sort(key=lambda member: member[1].place if member[1] else ())
        configs = [_tried(compiles[number], measurement) | {"compile": number} for number, measurement in run]
        entries.append({"key": run[0][1] and run[0][1].key, "configs": configs})
    return entries


def _tried(compile: Compile, measurement: Measurement | None) -> Json:
    return {
        "config": _config((measurement and measurement.config) or compile.invocation.config),
        "seconds": measurement and measurement.seconds,
        "time": measured_time(measurement) if measurement else "",
        "outcome": outcome(measurement) if measurement else "",
        "error": measurement and measurement.error,
    }
