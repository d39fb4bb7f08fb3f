"""A compile's device, with the rates that the user gives in place of those that were recorded."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.errors import InputError
from irlens_instrument.ir.cost.device import Device, named
from irlens_instrument.sizes import parse_flops, parse_size

_PRECISION = re.compile(
    r"bf16|tf32|f(?:16|32|64)|c(?:64|128)|[su](?:2|4|8|16|32|64)|pred|f4e2m1fn|f6e(?:2m3|3m2)fn"
    r"|f8e(?:5m2(?:fnuz)?|4m3(?:fn|fnuz|b11fnuz)?|3m4)"
)
Rate = float | str
PeakFlops = Mapping[str, Rate] | Iterable[str] | Rate | None


class Rates(NamedTuple):
    flops: Mapping[str, float] = {}
    """By precision. The rate under an empty name holds for all others."""
    bandwidth: float | None = None

    @staticmethod
    def parse(peak_flops: PeakFlops, bandwidth: Rate | None) -> Rates:
        if isinstance(peak_flops, Mapping):
            peak_flops = [f"{precision}={rate}" for precision, rate in peak_flops.items()]
        given = peak_flops if isinstance(peak_flops, Iterable) and not isinstance(peak_flops, str) else [peak_flops]
        flops = {}
        for text in (str(rate) for rate in given if rate is not None):
            precision, _, rate = text.rpartition("=")
            if not (number := parse_flops(rate.strip().removesuffix("/s"))):
                raise InputError(f"--peak-flops takes a rate such as 989T or bf16=9.89e14, not {text!r}.")
            flops[_precision(precision)] = number
        moved = None if bandwidth is None else parse_size(str(bandwidth).strip().removesuffix("/s"))
        if re.search(r"[A-Z]i?b|bit|bps", str(bandwidth)):
            raise InputError(f"--peak-bandwidth takes bytes, as in 80GB/s, and {bandwidth!r} is in bits.")
        if bandwidth is not None and not moved:
            raise InputError(f"--peak-bandwidth takes a rate such as 3.35TB/s or 3.35e12, not {bandwidth!r}.")
        return Rates(flops, moved)


def _precision(given: str) -> str:
    name = given.strip().lower()
    if name and not _PRECISION.fullmatch(name):
        raise InputError(
            f"--peak-flops: {given.strip()!r} is no precision. They are spelled as in HLO: "
            "bf16, f16, tf32, f32, f64, s8, f8e4m3fn, f8e5m2, c64 and so on."
        )
    return name


def device_of(compile: Compile, rates: Rates, parent: Compile | None = None) -> Device | None:
    device = _recorded(compile)
    if parent and not (device and device.has_rates):
        device = _recorded(parent) or device
    if rates == Rates():
        return device
    device = device or Device()
    if "" in rates.flops:
        device = device._replace(matrix_flops={}, flops=rates.flops[""], has_one_rate=True)
    precisions = {precision: rate for precision, rate in rates.flops.items() if precision}
    return device._replace(
        matrix_flops={**device.matrix_flops, **precisions},
        flops=device.flops or precisions.get("f32"),
        bandwidth=rates.bandwidth or device.bandwidth,
    )


def _recorded(compile: Compile) -> Device | None:
    return compiler_of(compile).device(compile) or named(compile.configuration.target)
