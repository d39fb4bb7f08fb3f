"""The calls with which TIR allocates or declares a buffer, and the size that they give it."""

from __future__ import annotations

import re
from typing import NamedTuple

from irlens_instrument.ir.brackets import split_commas
from irlens_instrument.ir.core.types import ArrayType, element_bits
from irlens_instrument.ir.script.loops import plain_integers
from irlens_instrument.ir.script.syntax import CallSyntax

ALLOCATES = re.compile(r"T\.(?:\w+\.)*(?:(?:sblock_)?alloc_\w+|allocate(?:_const)?|[st]mem|(?:local|shared)_scalar)")
DECLARES = ("T.Buffer", "T.decl_buffer", "T.match_buffer")
# Where none is given. An allocation that is not listed has a scope that is not known.
_SCOPES = {
    **dict.fromkeys(("alloc_buffer", "sblock_alloc_buffer", "allocate", "alloc_scalar", "alloc_global"), "global"),
    **dict.fromkeys(("alloc_shared", "smem", "shared_scalar"), "shared"),
    **dict.fromkeys(("alloc_local", "local_scalar"), "local"),
    "alloc_fragment": "local.fragment",
    "alloc_var": "local.var",
    "alloc_barrier": "shared.barrier",
    "alloc_tmem": "shared.tmem",
    "tmem": "tmem",
}
_INTEGER = re.compile(r"(?:(?>(?:\w++\.)+)(?:const|prim_value)\()?(-?\d{1,18})(?:(?:, ?[\w.]++)?\))?")


class Array(NamedTuple):
    dimensions: tuple[str, ...]
    dtype: str

    @staticmethod
    def parse(shape: str, dtype: str) -> Array:
        """`shape` is a tuple or a list."""
        return Array(tuple(split_commas(plain_integers(shape)[1:-1])), dtype)

    @property
    def type(self) -> ArrayType:
        """TVM packs what is narrower than a byte."""
        sizes = [size for size in map(integer, self.dimensions) if size is not None]
        return ArrayType(self.dtype, tuple(sizes) if len(sizes) == len(self.dimensions) else None, "", self.bits)

    @property
    def bits(self) -> int | None:
        return element_bits(self.dtype)

    @property
    def bytes(self) -> int | None:
        return self.type.bytes

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(self.dimensions)}]"


class Declaration(NamedTuple):
    shape: str
    dtype: str
    scope: str
    """Empty for a view whose scope, which is its owner's, the printer did not repeat."""
    settings: dict[str, str]
    """The other keywords."""


def declaration(call: CallSyntax) -> Declaration:
    arguments, settings = list(call.arguments), dict(call.keywords)
    if call.name == "match_buffer" and arguments:
        settings = {"of": arguments.pop(0), **settings}
    function = call.name.rpartition(".")[2]
    if function.endswith(("_scalar", "alloc_var")):
        arguments.insert(0, "()")
    given = dict(zip(("shape", "dtype", "scope"), arguments, strict=False))
    if not given.get("scope", '"').startswith('"'):
        del given["scope"]
    shape = given.get("shape") or settings.pop("shape", "")
    dtype = (given.get("dtype") or settings.pop("dtype", "float32")).strip('"')
    scope = (given.get("scope") or settings.pop("scope", _SCOPES.get(function, ""))).strip('"')
    return Declaration(shape, dtype, scope, settings)


def integer(text: str) -> int | None:
    """`64`, also as `T.int64(64)`, `R.prim_value(64)` or `pl.const(64, pl.INT64)`."""
    match = _INTEGER.fullmatch(plain_integers(text))
    return int(match[1]) if match else None
