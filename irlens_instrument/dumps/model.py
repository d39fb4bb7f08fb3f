"""What every reader produces: compiles, their passes and their texts. `analysis` derives the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from irlens_instrument.dumps.conventions import Conventions
from irlens_instrument.dumps.passes import CompileStatus, Level, Pass, Role
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.dumps.unrecorded import Unrecorded, losses

UNKNOWN = "unknown"
"""The compiler of a dump that does not name one."""
_SUCCEEDED = ("complete", "cached")


@dataclass(frozen=True)
class Configuration:
    """What could explain a difference between two compiles of one program."""

    versions: Mapping[str, str] = field(default_factory=dict)
    target: str | None = None
    options: Mapping[str, str] | None = None
    """None if the dump does not say."""
    device_flags: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    device_includes: Sequence[str] = ()
    """The directories of the headers that the generated code needs."""
    some_options: Mapping[str, str] = field(default_factory=dict)
    """Those that a dump shows which does not have them all."""

    @property
    def known_options(self) -> dict[str, str]:
        return {**self.some_options, **(self.options or {})}

    @property
    def platform(self) -> dict[str, str]:
        """The target, versions, device flags and variables, in one table."""
        return {
            **({"target": self.target} if self.target else {}),
            **{f"version.{name}": version for name, version in self.versions.items()},
            **({"device_flags": " ".join(self.device_flags)} if self.device_flags else {}),
            **{f"env.{name}": value for name, value in self.environment.items()},
        }


@dataclass(frozen=True)
class Measurement:
    """How one config fared in one run of an autotuner."""

    id: str
    """That of the run, which its other configs share."""
    key: str | None
    """The arguments that it tuned for."""
    config: Mapping[str, Any] | None
    seconds: float | None
    chosen: bool | None
    """None if the run did not end."""
    error: str | None

    @property
    def place(self) -> tuple[bool, bool, float]:
        """Sorts the winner first, then the others by their time, and last those that have none."""
        return not self.chosen, self.seconds is None, self.seconds or 0.0


class Reason(NamedTuple):
    """Something that a compiler says of a line of the program."""

    reason: str
    source: str | None
    advice: str | None = None


@dataclass(frozen=True)
class Invocation:
    """Who asked for a compile, with what, and how long it took. None where the dump does not say."""

    seconds: float | None = None
    codegen_seconds: float | None = None
    assembler_seconds: float | None = None
    """A part of `codegen_seconds`."""
    site: str | None = None
    signature: Mapping[str, Any] | None = None
    config: Mapping[str, Any] | None = None
    """The parameters that an autotuner compiled it with."""
    measurements: tuple[Measurement, ...] = ()
    """Several if one kernel served several keys, or several configs."""
    grid: tuple[int, ...] | None = None
    """For a kernel, the programs along each axis of the launch that it was compiled for. Later ones may differ."""
    breaks: tuple[Reason, ...] = ()
    """Where the compiler stopped capturing the function, and left the rest to another compile."""
    guards: tuple[Reason, ...] = ()
    """Why it could not reuse its earlier compile of the function."""

    @property
    def argument_names(self) -> dict[str, str]:
        """The user's, by the name that a wrapper around the function gave the argument in the IR."""
        arguments = (self.signature or {}).get("arguments") or ()
        return {
            str(argument["ir_name"]): str(argument.get("name")) for argument in arguments if argument.get("ir_name")
        }

    @property
    def definition(self) -> str | None:
        """The `file:line` of the function that was compiled."""
        source = str((self.signature or {}).get("function")).partition(" at ")[2]
        return source if source.rpartition(":")[2].isdecimal() else None

    @property
    def is_eager(self) -> bool:
        """Whether it is for one of the framework's own operations, which ran outside any function of the user's."""
        return bool((self.signature or {}).get("eager"))

    @property
    def tuning(self) -> Measurement | None:
        """The first measurement that it won with, or else its best for the first key."""
        wins = [measurement for measurement in self.measurements if measurement.chosen]
        first = [measurement for measurement in self.measurements if measurement.id == self.measurements[0].id]
        return wins[0] if wins else min(first, key=lambda measurement: measurement.place, default=None)


class Reproducer(NamedTuple):
    """What an adapter kept in order to compile again."""

    adapter: str
    """The name of its entry point."""
    facts: Mapping[str, Any]
    files: Mapping[str, Path]


class Parent(NamedTuple):
    """Another compile of the recording, and the op of it that this one is the code of."""

    path: Path
    name: str
    op: str | None = None


@dataclass(frozen=True, eq=False)
class Compile:
    name: str
    path: Path
    compiler: str
    frontend: Snapshot
    passes: tuple[Pass, ...] = ()
    status: CompileStatus = "complete"
    level: Level = "all"
    lists_no_ops: bool = True
    label: str | None = None
    process: int = 0
    cache_bypassed: bool = False
    error: str | None = None
    configuration: Configuration = field(default_factory=Configuration)
    artifacts: Mapping[str, Path] = field(default_factory=dict)
    roles: Mapping[str, Role] = field(default_factory=dict)
    """For the artifacts whose role is known."""
    notes: tuple[str, ...] = ()
    """What the dump lacks, and how to get it."""
    warnings: tuple[str, ...] = ()
    """The compiler's warnings that no pass is known to have written."""
    invocation: Invocation = Invocation()
    conventions: Conventions = field(default_factory=Conventions)
    marks_end: bool = True
    """False if the dump's format cannot show whether more passes were to come."""
    missing: tuple[str, ...] = ()
    """What is known not to be among its passes. Each sentence becomes part of the scope of an answer about them."""
    reproducer: Reproducer | None = None
    replay_of: Mapping[str, Any] | None = None
    """For a replay, the `path` of the original and the `flags` that were tried."""
    trial: Mapping[str, Any] | None = None
    """Under `irlens bisect`, what the adapter could switch off, and what it did."""
    parent: Parent | None = None
    source_digests: Mapping[str, str | None] = field(default_factory=dict)
    """By the path of a source file. None for one that was not, or may not have been, what the program ran."""

    @property
    def has_succeeded(self) -> bool:
        return self.status in _SUCCEEDED

    @property
    def is_cut_short(self) -> bool:
        """Whether the dump stops for a reason that has nothing to do with the program."""
        is_interrupted = (self.error or "").startswith(("KeyboardInterrupt", "SystemExit"))
        return self.status == "incomplete" or (self.status == "failed" and is_interrupted)

    @property
    def has_known_compiler(self) -> bool:
        return self.compiler != UNKNOWN

    @property
    def code(self) -> list[str]:
        """The artifacts that are the generated code."""
        return self.artifacts_with("code")

    def artifacts_with(self, role: Role) -> list[str]:
        return [name for name, own in self.roles.items() if own == role]

    @property
    def translation(self) -> Pass | None:
        """The first pass, if it only translates the frontend."""
        return next((step for step in self.passes[:1] if step.kind == "translation"), None)

    @property
    def start(self) -> Snapshot:
        """The first IR in the language of the passes: the frontend, or what it was translated to."""
        return (self.translation and self.translation.after) or self.frontend

    def walk(self) -> Iterator[Pass]:
        return (inner for top in self.passes for inner in top.walk())


@dataclass(frozen=True, eq=False)
class Listing:
    """A compile as `irlens list` shows it. `open` reads the rest."""

    name: str
    path: Path
    compiler: str
    status: CompileStatus
    process: int
    size: int
    """The bytes of its frontend, by which the largest compile is chosen."""
    open: Callable[[], Compile]
    invocation: Invocation = Invocation()
    label: str | None = None
    parent: Parent | None = None
    may_have_warned: bool = True

    @property
    def has_succeeded(self) -> bool:
        return self.status in _SUCCEEDED

    @property
    def program(self) -> str:
        """Its name without the label of its block."""
        return self.name.removesuffix(f"_{self.label}") if self.label else self.name

    @staticmethod
    def of(compile: Compile) -> Listing:
        frontend = compile.frontend
        # A module that was cut from a file starts with empty lines, which keep its line numbers.
        size = frontend.path.stat().st_size if frontend.path else len(frontend.text().lstrip())
        header = compile.name, compile.path, compile.compiler, compile.status, compile.process
        return Listing(*header, size, lambda: compile, compile.invocation, compile.label, compile.parent)


@dataclass(frozen=True, eq=False)
class Recording:
    path: Path
    listings: tuple[Listing, ...]
    notes: tuple[str, ...] = ()
    """One for each compile that could not be read."""
    unrecorded: tuple[Unrecorded, ...] = ()

    @property
    def missing(self) -> tuple[str, ...]:
        """Sentences on the compiles that it lacks because recording stopped."""
        return tuple(losses(self.path, self.unrecorded))

    def parent_of(self, child: Listing) -> Listing | None:
        """None also if the parent is not among these compiles."""
        if child.parent is None:
            return None
        wanted = child.parent.path, child.parent.name
        return next(
            (other for other in self.listings if other is not child and (other.path, other.name) == wanted), None
        )
