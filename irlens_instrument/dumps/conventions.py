"""The record that declares what a compiler's passes, files and options mean."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from irlens_instrument.dumps.device_code import DeviceCode
    from irlens_instrument.dumps.model import Compile, Pass, PassKind, Role
    from irlens_instrument.dumps.snapshot import Snapshot
    from irlens_instrument.ir.choices import Choice, Contest
    from irlens_instrument.ir.memory.model import Kernel, Plan
    from irlens_instrument.ir.traits.lineage import Mesh, Resharding

_NOTHING = "(?!)"


class Conventions(NamedTuple):
    """They fill in what a dump does not say itself. Every string here is a regex."""

    namespace: str = _NOTHING
    """The start of a pass's name that is not shown."""
    run_suffix: str = _NOTHING
    """The end of a pass's name that differs from run to run."""
    pipeline_prefix: str = _NOTHING
    """The start of a pipeline's name that a table leaves out."""
    kinds: Mapping[str, PassKind] = {}
    """By a pass's name."""
    lumped: str = _NOTHING
    """The name of a step that stands for any number of passes which were not dumped."""
    roles: Mapping[str, Role] = {}
    """By an artifact's name."""
    forks: Mapping[tuple[str, ...], tuple[str, ...]] = {}
    """The names of a fork's branches, by the exact names of their first passes."""
    stages: Callable[[Sequence[Pass]], Sequence[str]] | None = None
    """The stage of each top-level pass. Without this, it is the pass's branch or pipeline."""
    nested_passes_edit_module: bool = False
    """False if a pass may run others on a module of its own, such as a macro that it is about to inline."""
    incidental_setting: str = _NOTHING
    """An option, or a word in a variable, that does not affect what is compiled."""
    reserved: Callable[[Compile, Snapshot], int | None] = lambda compile, final: None
    """The bytes that the compiled program reserves on one device."""
    memory: Callable[[Compile, Snapshot], Plan | None] = lambda compile, final: None
    """Reads the memory that the artifacts describe. Without this, it is what the final IR says."""
    estimate: Callable[[Compile, Snapshot, bool], Plan | None] = lambda compile, snapshot, is_final: None
    """Estimates the memory from the IR alone. The flag is false for the IR after a pass that the user chose."""
    how_to_get_memory: str = ""
    """For a dump that lacks those artifacts. This is a sentence, and no regex."""
    kernels: Callable[[Compile, bool], tuple[Sequence[Kernel], Sequence[str]]] | None = None
    """The registers of each kernel, with notes on what is unknown. The flag lets it run the device's compiler."""
    renumbering: str = _NOTHING
    """The name of a pass that may give one instruction's name to another."""
    partitioner: str = _NOTHING
    """The name of the pass that turns shardings into collectives."""
    meshes: Callable[[Compile], Sequence[Mesh]] = lambda compile: ()
    """The device meshes that the program names."""
    partitioner_warnings: Callable[[Compile, Pass, Resharding, Sequence[Mesh]], Iterable[str]] = lambda *_: ()
    """What a pass said of one collective that it made."""
    logged_fusion: str = _NOTHING
    """The name of the pass that writes the `fusion-log`."""
    fusion_verdict: Callable[[Compile, str], str | None] = lambda compile, name: None
    """Why that pass did not fuse an instruction of its output into its users."""
    autotuner: str = _NOTHING
    """The name of a pass that times several ways to run an op, and so may choose another in each compile."""
    choices: Callable[[Compile, Snapshot], Sequence[Choice]] = lambda compile, snapshot: ()
    """The instructions that have such a way."""
    contest: Callable[[Compile, tuple[Snapshot, str] | None, tuple[Snapshot, str]], Contest | None] = lambda *_: None
    """What that pass tried for an instruction, which is named as it was before the pass, if known, and after."""
    before_tuning: Callable[[Compile], Snapshot | None] = lambda compile: None
    """The IR that that pass got, for a dump without passes."""
    passes_named: Callable[[Mapping[str, object]], Sequence[str]] = lambda options: ()
    """The passes and pipelines that options switch on or off by name."""
    recover: Callable[[Compile, Mapping[str, Path], str], Compile] | None = None
    """Reads the passes of a compile whose process died, from the compiler's raw files and its stderr."""
    device_code: Callable[[Compile], DeviceCode | None] = lambda compile: None
    """Reads which kernels the instructions launch, for a profile."""
