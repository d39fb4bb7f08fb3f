"""Replica groups in all their spellings."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence
from functools import lru_cache

from irlens_instrument.ir.hlo.syntax.instruction import integers
from irlens_instrument.ir.traits.lineage import Mesh

Groups = tuple[tuple[int, ...], ...]

MAX_DEVICES = 1 << 20

_IOTA = re.compile(r"\[([\d,]*+)\](?:T\(([\d,]*+)\))?")
_MESH = re.compile(r"mesh\[([^\]]*+)\](?:,device_ids=\(([^{]*)\))?\{([^{}]*+)\}")
_MESH_AXIS = re.compile(r"""['"]?([^'"=,]++)['"]?(?:=(\d{1,9}))?""")
_GROUP_AXIS = re.compile(r"""['"]?([^'":,]++)['"]?(?::\((\d{1,9})\)(\d{1,9}))?""")


@lru_cache(maxsize=256)
def expand(text: str) -> Groups | None:
    """The devices of each group. Empty for `{}`, which means all devices; None if it cannot be read."""
    text = "".join(text.split())
    if text.startswith("{"):
        return tuple(tuple(integers(group)) for group in re.findall(r"\{([\d,]++)\}", text))
    if mesh := _MESH.fullmatch(text):
        return _from_mesh(*mesh.groups())
    shape, _, order = text.partition("<=")
    sizes, devices = integers(shape), _iota(order)
    if devices is None or len(sizes) != 2 or math.prod(sizes) != len(devices):
        return None
    return _chunks(devices, sizes[1])


@lru_cache(maxsize=256)
def describe(text: str) -> str:
    """The iota form where it says exactly the same, else the groups in full. One text for each meaning."""
    groups = expand(text)
    if not groups:
        return "".join(text.split())
    return _as_iota(groups) or "{" + ",".join("{" + ",".join(map(str, g)) + "}" for g in groups) + "}"


def axis_names(text: str) -> str | None:
    """The mesh axes that the groups run over, if they are written as a mesh."""
    mesh = _MESH.fullmatch("".join(text.split()))
    return re.sub("['\"]", "", mesh[3]) if mesh else None


def axes_in(text: str, mesh: Mesh) -> str | None:
    """The axes of a mesh that the groups run over. None unless each group is all of those axes, and no more."""
    groups = expand(text)
    if not groups or sorted(itertools.chain(*groups)) != list(range(math.prod(mesh.values()))):
        return None
    coordinates = list(itertools.product(*map(range, mesh.values())))
    spanned = set()
    for group in groups:
        along = zip(mesh, zip(*(coordinates[device] for device in group), strict=True), strict=True)
        axes = tuple(name for name, values in along if len(set(values)) > 1)
        if math.prod(mesh[name] for name in axes) != len(group):
            return None
        spanned.add(axes)
    return (",".join(spanned.pop()) or None) if len(spanned) == 1 else None


def device_order(text: str) -> list[int] | None:
    """The devices of a sharding's tiles, from `<=[4,2]T(1,0)` or from a list."""
    return _iota(text[2:]) if text.startswith("<=") else integers(text)


def _iota(text: str) -> list[int] | None:
    match = _IOTA.fullmatch(text)
    if match is None:
        return None
    sizes = integers(match[1])
    return _transposed(sizes, integers(match[2]) if match[2] else range(len(sizes)))


def _transposed(sizes: Sequence[int], order: Sequence[int]) -> list[int] | None:
    """`arange(prod(sizes)).reshape(sizes).transpose(order).ravel()`."""
    if len(sizes) > 64 or sorted(order) != list(range(len(sizes))) or min(sizes, default=1) < 1:
        return None
    if math.prod(sizes) > MAX_DEVICES:
        return None
    positions = [0]
    for axis in order:
        stride = math.prod(sizes[axis + 1 :])
        positions = [start + step * stride for start in positions for step in range(sizes[axis])]
    return positions


def _chunks(devices: Sequence[int], size: int) -> Groups | None:
    return tuple(tuple(devices[i : i + size]) for i in range(0, len(devices), size)) if size > 0 else None


def _from_mesh(axes: str, device_ids: str | None, grouped: str) -> Groups | None:
    mesh = {name: int(size or 0) for name, size in _MESH_AXIS.findall(axes)}
    # A sub-axis `'x':(2)4` is the factor of 4 that follows a factor of 2 in the axis.
    spans = [
        (name, int(before), int(before) * int(size)) if size else (name, 1, mesh.get(name, 0))
        for name, before, size in _GROUP_AXIS.findall(grouped)
    ]
    factors: list[tuple[str, int, int]] = []
    for name, size in mesh.items():
        cuts = sorted({1, size, *(cut for axis, *ends in spans if axis == name for cut in ends)})
        factors += [(name, low, high) for low, high in itertools.pairwise(cuts)]
    if any(low == 0 or high % low for _, low, high in factors) or any(s[0] not in mesh for s in spans):
        return None
    sizes = [high // low for _, low, high in factors]
    within = [
        index
        for axis, start, stop in spans
        for index, (name, low, high) in enumerate(factors)
        if name == axis and start <= low and high <= stop
    ]
    positions = _transposed(sizes, [i for i in range(len(sizes)) if i not in within] + within)
    if positions is None:
        return None
    if device_ids:
        devices = _iota(device_ids) if device_ids.startswith("[") else integers(device_ids)
        if devices is None or len(devices) != len(positions):
            return None
        positions = [devices[position] for position in positions]
    return _chunks(positions, math.prod(sizes[index] for index in within))


def _as_iota(groups: Groups) -> str | None:
    devices = [device for group in groups for device in group]
    if len({len(group) for group in groups}) != 1:
        return None
    # Read off the (stride, size) of each axis, the fastest first, and then check the guess.
    axes: list[tuple[int, int]] = []
    sample = devices
    while len(sample) > 1:
        size = 2
        while size < len(sample) and sample[size] == size * sample[1]:
            size += 1
        axes.append((sample[1], size))
        sample = sample[::size]
    by_stride = sorted(axes, reverse=True)
    sizes = [size for _, size in by_stride] or [1]
    order = [by_stride.index(axis) for axis in reversed(axes)] or [0]
    if _transposed(sizes, order) != devices:
        return None
    transpose = f"T({','.join(map(str, order))})" if len(order) > 1 else ""
    return f"[{len(groups)},{len(groups[0])}]<=[{','.join(map(str, sizes))}]{transpose}"
