"""The names by which an operation is shown and asked for."""

from __future__ import annotations

import re
from functools import lru_cache

from irlens_instrument.ir.hlo.spmd import collectives
from irlens_instrument.ir.mlir.dialects import hlo, mosaic, role_of
from irlens_instrument.ir.mlir.syntax.tree import Operation
from irlens_instrument.ir.structure import COLLECTIVES, synchronous

_TARGET = re.compile(r'custom_call @"?([\w.$-]++)|call_target_name = "([^"]*+)"')


def collective_of(operation: Operation) -> str | None:
    """The name that HLO gives it: `stablehlo.all_reduce` is `all-reduce`."""
    name = operation.name
    if role_of(name) == "collective":
        return None if "is_host_transfer = true" in operation.text else _as_in_hlo(name)
    if name.endswith("custom_call") and (target := _TARGET.search(operation.text)):
        called = collectives.called_collective(target[1] or target[2])
        return called if called and synchronous(called) in COLLECTIVES else None
    return "send" if name.endswith("enqueue_dma") and re.search(mosaic.REMOTE_COPY, operation.text) else None


@lru_cache(maxsize=4096)
def is_op(name: str, wanted: str) -> bool:
    """`load` is that of any dialect, and `tt.load` only Triton's."""
    return f".{_plain(name)}".endswith(f".{_plain(wanted)}")


def _plain(name: str) -> str:
    dialect, _, rest = name.partition(".")
    plain = f"hlo.{_as_in_hlo(rest)}" if dialect in hlo.PREFIXES and rest else name.replace("_", "-")
    return synchronous(plain) if synchronous(plain).rpartition(".")[2] in COLLECTIVES else plain


def _as_in_hlo(name: str) -> str:
    return re.sub(r"_v\d$", "", name.rpartition(".")[2]).replace("_", "-")
