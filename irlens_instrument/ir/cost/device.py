"""A device's peak rates, and the least time that they allow an op."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from irlens_instrument.ir.cost.work import Product, Work
from irlens_instrument.ir.memory.targets import architecture

Bound = Literal["compute", "memory"]

IN_F32: Mapping[str, str] = {"default": "f32", "high": "f32", "highest": "f32"}
IN_TF32: Mapping[str, str] = {"default": "tf32", "high": "tf32", "highest": "f32"}
IN_BF16: Mapping[str, str] = {"default": "bf16", "high": "bf16x3", "highest": "bf16x6"}
F8 = "f8e5m2 f8e4m3 f8e4m3fn f8e4m3b11fnuz f8e3m4 f8e5m2fnuz f8e4m3fnuz"
# The dense multiply-adds of one core in one clock, by the makers' tables of peak rates.
_MATRIX_UNITS: Mapping[str, Mapping[str, int]] = {
    "sm_70": {"f16": 512},
    "sm_75": {"f16": 512, "s8 u8": 1024},
    "sm_80": {"f16 bf16": 1024, "tf32": 512, "f64": 64, "s8 u8": 2048},
    "sm_8[69]|sm_12[01]": {"f16 bf16": 512, "tf32": 256, f"s8 u8 {F8}": 1024},
    "sm_90": {"f16 bf16": 2048, "tf32": 1024, "f64": 128, f"s8 u8 {F8}": 4096},
    "sm_10[03]": {"f16 bf16": 4096, "tf32": 2048, f"s8 u8 {F8}": 8192, "f4e2m1fn": 16384},
    "gfx90a": {"f16 bf16 s8 u8": 512, "f32 f64": 128},
    "gfx942": {"f16 bf16": 1024, "tf32": 512, "f32 f64": 128, f"s8 u8 {F8}": 2048},
    "gfx950": {"f16 bf16": 2048, "f32": 128, "f64": 64, f"s8 u8 {F8}": 4096, "f4e2m1fn": 8192},
}


class Floor(NamedTuple):
    """The seconds for which each is busy. The two kinds of unit and the memory all work at once."""

    scalar: float
    matrix: float
    memory: float
    is_whole: bool
    """False if a rate or an op that is not known may set a higher floor."""

    @property
    def seconds(self) -> float:
        return max(self.scalar, self.matrix, self.memory)

    @property
    def bound(self) -> Bound | None:
        seconds = self.seconds
        if not self.is_whole or not seconds:
            return None
        return "compute" if seconds > self.memory else "memory"

    def times(self, count: float) -> Floor:
        return Floor(self.scalar * count, self.matrix * count, self.memory * count, self.is_whole)


class Device(NamedTuple):
    """A rate is for each second, and None or missing where it is unknown."""

    name: str | None = None
    matrix_flops: Mapping[str, float] = {}
    """By precision, of the units that only multiply matrices."""
    flops: float | None = None
    """Of the units that do all else."""
    bandwidth: float | None = None
    l2_bytes: int | None = None
    f32_modes: Mapping[str, str] = IN_F32
    """What a matmul of f32 multiplies in, by the precision that the program asks for."""
    has_one_rate: bool = False
    """Whether `flops` also holds for the matmuls that `matrix_flops` lacks."""
    without_tf32: Collection[str] = ()
    """The libraries that have been told not to use it."""
    memory_bytes: int | None = None

    @property
    def has_rates(self) -> bool:
        return bool(self.matrix_flops or self.flops or self.bandwidth)

    def under(self, runner: str) -> Device:
        return self._replace(f32_modes=IN_F32) if runner in self.without_tf32 else self

    def precision(self, product: Product) -> str:
        return self.f32_modes.get(product.precision, product.precision)

    def lacks_rate(self, product: Product) -> bool:
        return self._unit(product) is None

    def floor(self, work: Work) -> Floor | None:
        """For one execution. None if no rate that it needs is known."""
        others = max(work.flops - work.product_flops - work.spared_flops, 0)
        busy = {"scalar": others / self.flops if self.flops else 0, "matrix": 0.0}
        is_whole = bool(self.flops or not others) and bool(self.bandwidth or not work.bytes) and not work.unknown
        for product in work.products:
            if unit := self._unit(product):
                busy[unit[0]] += product.flops / unit[1]
            is_whole &= unit is not None
        floor = Floor(busy["scalar"], busy["matrix"], work.bytes / self.bandwidth if self.bandwidth else 0, is_whole)
        return floor if floor.seconds or (is_whole and self.has_rates) else None

    def _unit(self, product: Product) -> tuple[str, float] | None:
        """Which one runs it, and at what rate. `bf16x3` is three matmuls of bf16."""
        precision, _, passes = self.precision(product).partition("x")
        if rate := self.matrix_flops.get(precision):
            return "matrix", rate / (int(passes) if passes.isdecimal() and int(passes) else 1)
        is_scalar = precision in ("f32", "f64", "s32", "u32", "s64", "u64", "c128")
        return ("scalar", self.flops) if self.flops and (is_scalar or self.has_one_rate) else None


def matrix_rates(architecture: str, ticks: float) -> dict[str, float]:
    """The flops of each second, by precision. `ticks` are the clock's in a second, on all cores together."""
    units = next((units for pattern, units in _MATRIX_UNITS.items() if re.fullmatch(pattern, architecture)), {})
    return {precision: 2 * ticks * count for names, count in units.items() for precision in names.split()}


def named(target: str | None) -> Device | None:
    """What the name of a compile's target tells, which is no rate. NVIDIA's GPUs have had TF32 since sm_80."""
    if target is None:
        return None
    kind = re.search(r'"kind": ?"(\w++)', target)
    name = architecture(target) or (kind[1] if kind else re.sub(r"^\w++: (?:\d++ x )?", "", target))
    if target.startswith("tpu"):
        return Device(name, f32_modes=IN_BF16)
    has_tf32 = re.search(r"sm_(?:[89]\d|1\d\d)|NVIDIA (?!.*(?:V100|T4|RTX 20|GTX|TITAN))", target)
    return Device(name, f32_modes=IN_TF32 if has_tf32 else IN_F32)
