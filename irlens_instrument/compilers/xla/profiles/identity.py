"""Which runs in a profile are of this module, and which of a twin: a program whose ops have the same names.

A function that leaves runs out adds a sentence about them to `doubts`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache

from irlens_instrument.compilers.xla.profiles.attribution import BUFFER, Attribution
from irlens_instrument.compilers.xla.profiles.command_buffers import DeviceCode
from irlens_instrument.compilers.xla.profiles.events import Dimensions, Kernel, Launch, Tally
from irlens_instrument.compilers.xla.profiles.sessions import Profile
from irlens_instrument.compilers.xla.profiles.xplane import Program, arrays_in
from irlens_instrument.errors import InputError
from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.traits.schedule import schedule_of
from irlens_instrument.phrases import listed

_PICK_ANOTHER = "Pick the compile that ran with --module, and leave out --at."
_UNVERIFIED = (
    "the profile could be of a program with the same names and other shapes, "
    "since no *.xplane.pb beside the trace has the HLO of what ran"
)

_Parts = dict[Launch, Attribution]


def with_known_ops(profile: Profile, known: Collection[str], doubts: list[str]) -> dict[Launch, Tally]:
    """A function that was compiled again keeps its name, so a run is this program's only if all its ops are."""
    if not profile.modules:
        raise InputError(
            f"{profile.path}: it has no event of an op. Run the compiled function inside the trace, "
            "and wait for its result there. Old versions of JAX write no such events on CPU."
        )
    if not profile.launches:
        others = listed(sorted(profile.modules))
        raise InputError(
            f"{profile.path}: this is the profile of another program. It has {others}, not {profile.name}."
        )
    own = {}
    strangers: dict[str, None] = {}
    for launch, tally in profile.launches.items():
        ops = (kernel.op for kernel in tally.counts if kernel.op and not kernel.op.startswith(BUFFER))
        if unknown_ops := [f"%{op}" for op in ops if op not in known]:
            strangers |= dict.fromkeys(unknown_ops)
        else:
            own[launch] = tally
    other, unknown = f"another program named {profile.name}", listed(list(strangers), 3)
    if not own:
        is_mixed = any(tally.is_on_gpu and not profile.programs[launch] for launch, tally in profile.launches.items())
        advice = " If both ran, pass the profile with its *.xplane.pb, which keeps them apart." if is_mixed else ""
        raise InputError(
            f"{profile.path}: this is the profile of {other}: this one has no {unknown}. {_PICK_ANOTHER}{advice}"
        )
    if strangers:
        doubts.append(f"some runs in the profile are of {other}, which has {unknown}. They are left out.")
    return own


def without_twins(
    profile: Profile, launches: Mapping[Launch, Tally], module: Module, doubts: list[str]
) -> dict[Launch, Tally]:
    """Raises `InputError` if all are a twin's."""
    own_arrays = schedule_of(module).arrays()
    difference_of = cache(lambda program: _difference(program, own_arrays))
    kept: dict[Launch, Tally] = {}
    left_out = mixed_in = None
    for launch, tally in launches.items():
        differences = [difference_of(program) for program in profile.programs[launch]]
        if differences and all(differences):
            left_out = differences[0]
        else:
            kept[launch] = tally
            mixed_in = next(filter(None, differences), mixed_in)
    other = f"another program named {profile.name}"
    if not kept:
        raise InputError(f"{profile.path}: this is the profile of {other}: {left_out}. {_PICK_ANOTHER}")
    if left_out:
        doubts.append(f"some runs in the profile are of {other}: {left_out}. They are left out.")
    if mixed_in:
        doubts.append(f"the times may include runs of {other}, which the profile does not keep apart: {mixed_in}.")
    return kept


def without_foreign_graphs(profile: Profile, parts: _Parts, doubts: list[str]) -> _Parts:
    """Without those whose CUDA graphs another compile made. Raises `InputError` if none is left."""
    kept = {launch: part for launch, part in parts.items() if part.fitted.issuperset(part.foreign)}
    reasons = [f"in {buffer}, {why}" for part in parts.values() for buffer, why in part.foreign.items()]
    other = f"another compile of {profile.name}"
    if not kept:
        raise InputError(f"{profile.path}: this is the profile of {other}: {reasons[0]}. {_PICK_ANOTHER}")
    if any(part.foreign for part in kept.values()):
        doubts.append(
            f"some runs in the profile are of {other}: {reasons[0]}. Those CUDA graphs are left out, "
            "but only the *.xplane.pb keeps their other kernels apart."
        )
    elif reasons:
        doubts.append(f"some runs in the profile are of {other}: {reasons[0]}. They are left out.")
    return kept


def without_cut_runs(profile: Profile, parts: _Parts, certain: Iterable[str], doubts: list[str]) -> _Parts:
    """Keeps those that have each of the `certain` ops, which must run, that others have."""
    wanted = [op for op in certain if any(op in part.calls for part in parts.values())]
    lacking = {
        launch: [op for op in wanted if op not in part.calls and op not in part.obscured]
        for launch, part in parts.items()
    }
    whole = {launch: part for launch, part in parts.items() if not lacking[launch]}
    if not whole or len(whole) == len(parts):
        return parts
    examples = dict.fromkeys(f"%{op}" for ops in lacking.values() for op in ops)
    doubts.append(
        f"some runs lack {listed(list(examples), 3)}, and are left out: the profile was cut short in them, "
        f"or they are of another program named {profile.name}."
    )
    return whole


def doubt_without_hlo(kernels: Iterable[tuple[str, Kernel]], code: DeviceCode | None) -> str | None:
    """None if the kernels ran as the compile launches them, since their grids and blocks follow from the shapes."""
    is_checked = False
    for instruction, kernel in sorted(kernels, key=lambda pair: (pair[0], pair[1].name)):
        own = code.kernels.get(instruction) if code else None
        # A kernel in C++ has a signature, and another name than the compile gives it.
        if not own or kernel.dimensions is None or "(" in kernel.name:
            continue
        other = f"the profile seems to be of another compile: %{instruction}"
        if kernel.name not in own:
            return f"{other} ran the kernel {kernel.name}, which it does not have here"
        if (dimensions := own[kernel.name]) and dimensions != kernel.dimensions:
            return f"{other} ran with {_launch(kernel.dimensions)}, and has {_launch(dimensions)} here"
        is_checked |= dimensions is not None
    return None if is_checked else _UNVERIFIED


def _launch(dimensions: Dimensions) -> str:
    grid, block = ("x".join(map(str, sizes)) for sizes in dimensions)
    return f"{grid} blocks of {block} threads"


def _difference(program: Program, own: Mapping[str, Sequence[ArrayType]]) -> str | None:
    try:
        shapes = program.shapes()
        for name, arrays in own.items():
            if name not in shapes:
                return f"that one has no %{name}"
            theirs = arrays_in(shapes[name])
            if len(theirs) != len(arrays):
                return f"%{name} has another shape there"
            for mine, other in zip(arrays, theirs, strict=True):
                if (mine.dimensions or ()) != other.dimensions or other.element not in ("", mine.element):
                    return f"%{name} is {other} there, and {mine} here"
    except (ValueError, RecursionError):
        return "its HLO in the *.xplane.pb cannot be read"
    return None
