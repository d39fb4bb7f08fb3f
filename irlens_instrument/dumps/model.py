"""What every reader produces. It knows texts and failures; statuses are for `analysis` to derive."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from irlens_instrument.dumps.snapshot import Snapshot

CompileStatus = Literal["complete", "failed", "incomplete", "cached"]
Level = Literal["all", "timed", "changed", "final"]

FRONTEND = "0"
"""The id that a first pass follows."""

ALL_PASSES = "all-passes"
"""The one step of a compile whose passes were not dumped."""

TRANSLATION = "stablehlo-to-hlo"
"""The first step of a recorded JAX compile."""

_NAMESPACE = re.compile(r"^(?:s_tir|tirx?|tl|relax)\.(?:\w+\.)*(?=\w)")


@dataclass(frozen=True, eq=False)
class Pass:
    qualified_name: str
    before: Snapshot
    after: Snapshot | None
    """None if the pass failed."""
    pipeline: str = ""
    nested: tuple[Pass, ...] = ()
    seconds: float | None = None
    log: str = ""
    id: str = ""
    """`57`, or `57.3` for the third pass nested in it."""
    follows: str | None = None
    """The top-level pass whose output this one works on. Where two follow one, the compile forks."""

    @property
    def name(self) -> str:
        """Without TVM's namespace: `VectorizeLoop` for `tirx.VectorizeLoop`."""
        return _NAMESPACE.sub("", self.qualified_name)

    @property
    def index(self) -> int:
        """The number of the top-level pass that this is, or is nested in."""
        return int(self.id.partition(".")[0])

    @property
    def warnings(self) -> list[str]:
        return [each.removeprefix("warning: ") for each in self._messages() if not each.startswith("error: ")]

    @property
    def error(self) -> str | None:
        errors = [message for message in self._messages() if message.startswith("error: ")]
        return errors[-1].removeprefix("error: ") if errors else None

    def _messages(self) -> list[str]:
        """A message goes on over the indented lines that follow it."""
        return [message.rstrip() for message in re.split(r"\n(?=\S)", self.log) if message.strip()]

    def walk(self) -> Iterator[Pass]:
        yield self
        for inner in self.nested:
            yield from inner.walk()


@dataclass(frozen=True)
class Configuration:
    """What could explain a difference between two compiles of one program."""

    versions: Mapping[str, str] = field(default_factory=dict)
    target: str | None = None
    options: Mapping[str, str] | None = None
    """None if the dump does not say."""
    device_flags: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def surroundings(self) -> dict[str, str]:
        """All but the options, in one table."""
        return {
            **({"target": self.target} if self.target else {}),
            **{f"version.{name}": version for name, version in self.versions.items()},
            **({"device_flags": " ".join(self.device_flags)} if self.device_flags else {}),
            **{f"env.{name}": value for name, value in self.environment.items()},
        }


@dataclass(frozen=True)
class Invocation:
    """Who asked for a compile, with what, and how long it took. None where the dump does not say."""

    seconds: float | None = None
    codegen_seconds: float | None = None
    site: str | None = None
    signature: Mapping[str, Any] | None = None
    config: Mapping[str, Any] | None = None
    """The autotuner's choice of parameters."""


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
    code: tuple[str, ...] = ()
    """The artifacts that are the generated code."""
    notes: tuple[str, ...] = ()
    """What the dump lacks, and how to get it."""
    warnings: tuple[str, ...] = ()
    """The compiler's warnings that no pass is known to have written."""
    invocation: Invocation = Invocation()

    @property
    def translation(self) -> Pass | None:
        return next((step for step in self.passes[:1] if step.name == TRANSLATION), None)

    @property
    def start(self) -> Snapshot:
        """The first IR in the language of the passes: the frontend, or the HLO that it was translated to."""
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


@dataclass(frozen=True, eq=False)
class Recording:
    path: Path
    listings: tuple[Listing, ...]
    notes: tuple[str, ...] = ()


def log_entry(kind: str, message: str) -> str:
    """A message in a pass's log. Its further lines are indented."""
    first, _, rest = message.strip().partition("\n")
    return f"{kind}: {first}\n" + (textwrap.indent(rest, "  ") + "\n" if rest else "")


def numbered(step: Pass, pass_id: str) -> Pass:
    """`step` with ids for itself and all that is nested in it."""
    nested = tuple(numbered(inner, f"{pass_id}.{n}") for n, inner in enumerate(step.nested, 1))
    follows = None if "." in pass_id else step.follows or str(int(pass_id) - 1)
    return replace(step, id=pass_id, nested=nested, follows=follows)


def in_sequence(steps: Sequence[Pass]) -> tuple[Pass, ...]:
    return tuple(numbered(step, str(number)) for number, step in enumerate(steps, 1))


def branch_names(passes: Sequence[Pass]) -> dict[str, str]:
    """The branch of each top-level pass, by id. It is empty before the first fork."""
    followers: dict[str | None, list[Pass]] = {}
    for step in passes:
        followers.setdefault(step.follows, []).append(step)
    names: dict[str, str] = {}
    for step in passes:
        siblings = followers[step.follows]
        if len(siblings) == 1:
            names[step.id] = names.get(step.follows or "", "")
        elif [each.name for each in siblings] == ["Filter", "Filter"]:
            # TVM and TileLang both take the host's functions first.
            names[step.id] = "host" if step is siblings[0] else "device"
        else:
            names[step.id] = f"branch-{siblings.index(step) + 1}"
    return names
