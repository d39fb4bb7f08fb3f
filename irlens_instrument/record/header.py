"""What a manifest says about a compile, besides its passes. `docs/dump-format.md` describes each key."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from irlens_instrument.dumps.passes import CompileStatus, Level, Role


@dataclass(kw_only=True, eq=False)
class Header:
    """An adapter sets what it knows, at any time before `CompileWriter.finish`."""

    name: str
    compiler: str
    level: Level
    """The level that applied, which can be lower than the one that was asked for."""
    lists_no_ops: bool
    label: str | None
    process: int
    cache_bypassed: bool = False
    versions: dict[str, str] = field(default_factory=dict)
    target: str | None = None
    options: dict[str, Any] | None = None
    device_flags: list[str] = field(default_factory=list)
    device_includes: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    seconds: float | None = None
    codegen_seconds: float | None = None
    assembler_seconds: float | None = None
    site: str | None = None
    signature: dict[str, Any] | None = None
    config: dict[str, Any] | None = None
    grid: tuple[int, ...] | None = None
    """For a kernel, that of the launch which it was compiled for."""
    breaks: list[dict[str, str | None]] = field(default_factory=list)
    guards: list[dict[str, str | None]] = field(default_factory=list)
    """Both have the keys `reason`, `source` and `advice`."""
    warnings: list[str] = field(default_factory=list)
    """The compiler's warnings that no pass is known to have written."""
    notes: list[str] = field(default_factory=list)
    replay_of: dict[str, Any] | None = None
    source_digests: dict[str, str | None] | None = None
    """The writer takes them from the frontend, unless they are set when it opens."""

    # The writer keeps the rest.
    status: CompileStatus = "incomplete"
    error: str | None = None
    frontend: str = ""
    parent: dict[str, Any] | None = None
    trial: dict[str, Any] | None = None
    reproducer: dict[str, Any] | None = None
    tuning: list[dict[str, Any]] = field(default_factory=list)
    code: list[str] = field(default_factory=list)
    roles: dict[str, Role] = field(default_factory=dict)
    """Of the artifacts that are not code."""
    languages: dict[str, str] = field(default_factory=dict)
    """By the suffix of their snapshots."""
