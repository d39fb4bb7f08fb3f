"""Which runs in a profile are of this module, and which of a twin: a program whose ops have the same names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from irlens_instrument.compilers.xla.profiles.device_code import DeviceCode
from irlens_instrument.compilers.xla.profiles.events import Dimensions, Kernel, Launch, Tally
from irlens_instrument.compilers.xla.profiles.sessions import Profile
from irlens_instrument.compilers.xla.profiles.xplane import Array, Program, arrays_in
from irlens_instrument.errors import InputError
from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.traits.schedule import schedule_of

PICK_ANOTHER = "Pick the compile that ran with --module, and leave out --at."
_UNVERIFIED = (
    "the profile could be of a program with the same names and other shapes, "
    "since no *.xplane.pb beside the trace has the HLO of what ran"
)


class Identified(NamedTuple):
    launches: dict[Launch, Tally]
    """Without those that are known to be a twin's."""
    doubts: list[str]
    is_verified: bool


def identified(profile: Profile, launches: Mapping[Launch, Tally], module: Module, name: str) -> Identified:
    """Raises `InputError` if all are a twin's."""
    own_arrays = schedule_of(module).arrays()
    difference_of = cache(lambda program: _difference(program, own_arrays))
    kept: dict[Launch, Tally] = {}
    left_out = mixed_in = None
    is_verified = True
    for launch, tally in launches.items():
        differences = [difference_of(program) for program in profile.programs[launch]]
        if differences and all(differences):
            left_out = differences[0]
        else:
            kept[launch] = tally
            is_verified &= bool(differences)
            mixed_in = next(filter(None, differences), mixed_in)
    other = f"another program named {name}"
    if not kept:
        raise InputError(f"{profile.path}: this is the profile of {other}: {left_out}. {PICK_ANOTHER}")
    doubts = [f"some runs in the profile are of {other}: {left_out}. They are left out."] if left_out else []
    if mixed_in:
        doubts.append(f"the times may include runs of {other}, which the profile does not keep apart: {mixed_in}.")
    return Identified(kept, doubts, is_verified)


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
                if (mine.dimensions or ()) != other[1] or other[0] not in (None, mine.element):
                    return f"%{name} is {_spelled(other)} there, and {mine} here"
    except (ValueError, RecursionError):
        return "its HLO in the *.xplane.pb cannot be read"
    return None


def _spelled(array: Array) -> str:
    return f"{array[0] or ''}[{','.join(map(str, array[1]))}]"
