"""The record of a compiler. Every default is neutral, so a compiler declares only what it has."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from irlens_instrument.dumps.conventions import NOTHING, Conventions
from irlens_instrument.lazy import imported_on_use

if TYPE_CHECKING:
    from irlens_instrument.compilers.timing import ProfileFiles
    from irlens_instrument.dumps.model import Compile, Listing
    from irlens_instrument.dumps.passes import Pass, Role
    from irlens_instrument.dumps.snapshot import Snapshot
    from irlens_instrument.ir.choices import Choice, Contest
    from irlens_instrument.ir.cost.device import Device
    from irlens_instrument.ir.launches import Runners
    from irlens_instrument.ir.memory.model import Kernel, Plan
    from irlens_instrument.ir.traits.lineage import Mesh, Resharding
    from irlens_instrument.ir.unfused import Unfused


class Reader(NamedTuple):
    """One format of dump."""

    name: str
    read: Callable[[Path], Iterable[Compile | Listing] | None]
    """Takes a directory or a file. It gives nothing for another format, and raises `InputError` for a damaged dump."""
    marks: tuple[str, ...] = ()
    """For a built-in format of log: a file of any name, or standard input, is tried if it has one of these."""


class Options(NamedTuple):
    incidental: str = NOTHING
    """A regex for an option, or a word in a variable, that does not affect what is compiled."""
    passes_named: Callable[[Mapping[str, object]], Sequence[str]] = lambda options: ()
    """The passes and pipelines that options switch on or off by name."""


class Allocator(NamedTuple):
    """Where the IR alone does not say how memory is laid out."""

    reserved: Callable[[Compile, Snapshot], int | None] = lambda compile, final: None
    """The bytes that the compiled program reserves on one device."""
    plan: Callable[[Compile, Snapshot], Plan | None] = lambda compile, final: None
    """Reads the memory that the artifacts describe."""
    estimate: Callable[[Compile, Snapshot, bool], Plan | None] = lambda compile, snapshot, is_final: None
    """Estimates the memory from the IR alone. The flag is false for the IR after a pass that the user chose."""
    advice: str = ""
    """A sentence for a dump that lacks those artifacts."""


class Partitioner(NamedTuple):
    meshes: Callable[[Compile], Sequence[Mesh]] = lambda compile: ()
    """The device meshes that the program names."""
    warnings: Callable[[Compile, Pass, Resharding, Sequence[Mesh]], Iterable[str]] = lambda *_: ()
    """What a pass said of one collective that it made."""
    axes: Callable[[str, Mesh], str | None] = lambda topology, mesh: None
    """The axes of a mesh that a collective's groups run over."""


class Autotuner(NamedTuple):
    """One that is a pass."""

    choices: Callable[[Compile, Snapshot], Sequence[Choice]] = lambda compile, snapshot: ()
    """The instructions that can run in several ways."""
    contest: Callable[[Compile, tuple[Snapshot, str] | None, tuple[Snapshot, str]], Contest | None] = lambda *_: None
    """What it tried for an instruction, which is named as it was before the pass, if known, and after."""
    input: Callable[[Compile], Snapshot | None] = lambda compile: None
    """The IR that it got, for a dump without passes."""
    has_times: Callable[[Compile], bool] = lambda compile: False
    """Whether the dump has the time of each config that it tried."""


class Code(NamedTuple):
    """From an op to the machine code that runs it."""

    kernel_names: Callable[[Compile], Mapping[str, str]] = lambda compile: {}
    """By the name of each instruction of the final IR that launches a kernel of the compiler's own."""
    runners: Callable[[Compile, Snapshot], Runners] | None = None
    """It gets the final IR too. None for a compiler that generates code for whole functions, and not for ops."""
    symbols: Callable[[str], Sequence[str]] = lambda function: (function,)
    """The names that a function of the final IR may have in the code."""
    drafts: str = NOTHING
    """A regex for the artifacts with code that does not run as it stands there."""
    kernel_ir: Callable[[Compile, str], tuple[Snapshot, tuple[int, ...] | None] | None] = lambda compile, name: None
    """The IR and the grid of the kernel that an instruction holds, if its author wrote it in another language."""
    kernel_text: Callable[[Compile, str], str | None] = lambda compile, op: None
    """The text of such an op, and then its kernel, in a form that a person can read."""
    normalize: Callable[[str], str] = str
    """A file of its code without what differs between two builds of one program, beyond what its language drops."""
    assembler_options: str = NOTHING
    """A regex for the options that change how its code is assembled."""
    library_kernels: str = NOTHING
    """A regex for the names that a profiler gives the kernels of the libraries that it calls."""
    advice: str = ""
    """A sentence for a dump that has no code."""


class Lowering(NamedTuple):
    """How a kernel's statements can be found again in what the compiler makes of them."""

    lowers: Callable[[str, str], bool] = lambda source, op: False
    """Whether a `file:line` is in one of the compiler's own macros for an op."""
    buffer_in_error: str = NOTHING
    """A regex whose group is the name of a buffer in the message of a pass that failed."""
    without_glue: Callable[[Compile], Compile] = lambda compile: compile
    """The compile up to its last IR that still speaks of the kernel's own ops. Answers describe that by default."""
    stage_output: Callable[[Compile, str], Snapshot | None] = lambda compile, name: None
    """By the name of a stage, also where the passes do not say which stage they are in."""
    laid_out: Callable[[Compile], Snapshot | None] = lambda compile: None
    """A later IR, which says where the kernel's memory lies."""


class Advice(NamedTuple):
    """What findings and hints say, where that depends on the framework or on the target."""

    fixes: Mapping[str, str] = {}
    """In the framework's terms. A key is a hint's name, and for some a case after it. A text is a format string."""
    hints: Collection[str] | None = None
    """The hints on a graph of arrays that make sense in the framework. None for all."""
    caveat: Callable[[Compile, str], str | None] = lambda compile, rule: None
    """Why what a rule found may not be there on the device that the program is meant for."""
    reorders_freely: Callable[[Compile], bool] = lambda compile: False
    """Whether the target's libraries need layouts that no program can choose, so that their copies are no hint."""


class Compiler(NamedTuple):
    name: str
    """As a manifest or a reader gives it."""
    conventions: Conventions = Conventions()
    readers: Sequence[Reader] = ()
    """For the dumps that it writes by itself."""
    recognizes: Callable[[Compile], bool] = lambda compile: False
    """Whether this record holds for a compile whose own compiler is unknown, or has no record."""
    roles: Mapping[str, Role] = {}
    """By a regex for an artifact's name."""
    notable_ops: Sequence[str] = ("dot", "copy")
    """Those that `compare` counts even where the two sides agree."""
    options: Options = Options()
    allocator: Allocator = Allocator()
    partitioner: Partitioner = Partitioner()
    autotuner: Autotuner = Autotuner()
    lowering: Lowering = Lowering()
    code: Code = Code()
    advice: Advice = Advice()
    device: Callable[[Compile], Device | None] = lambda compile: None
    """The peak rates of the device that it compiled for, if the dump has them."""
    kernels: Callable[[Compile, bool], tuple[Sequence[Kernel], Sequence[str]]] = imported_on_use(
        f"{__package__}.assemblers.registers", "kernels"
    )
    """The registers of each kernel, with notes on what is unknown. The flag lets it run the device's compiler."""
    unfused: Callable[[Compile, tuple[Snapshot, str], tuple[Snapshot, str]], Unfused | None] = lambda *_: None
    """What the `fusion-log` says of an instruction, named as it was after the pass that writes it, and as it is now."""
    profile: Callable[[Path], ProfileFiles | None] = lambda path: None
    """Opens what its profiler wrote. A profile helps to pick the compile, so the first compiler to take it reads it."""
    recover: Callable[[Compile, Mapping[str, Path], str], Compile] | None = None
    """Reads the passes of a compile whose process died, from the compiler's raw files and its stderr."""
    route: Callable[[Compile], object] = lambda compile: None
    """How a compile's IR came to be printed. Where that differs, so do the texts of one program."""
