"""The calls with which TIR allocates or declares a buffer."""

from __future__ import annotations

import re
from typing import NamedTuple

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
