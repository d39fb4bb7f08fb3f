"""What the ops of each known dialect are. An op that no table has is plain work, and its regions are unknown."""

from __future__ import annotations

import re
from functools import lru_cache

from irlens_instrument.ir.core.roles import Role
from irlens_instrument.ir.mlir.dialects import hlo, mosaic, triton, upstream

_DIALECTS = (*upstream.DIALECTS, *hlo.DIALECTS, *triton.DIALECTS, *mosaic.DIALECTS)
_ROLES = {name: role for dialect in _DIALECTS for name, role in dialect.items()}
_PREFIXES = {name.partition(".")[0] for name in _ROLES}
_SERIALIZED = re.compile(r"^stable_mosaic\.|_v\d$")


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role:
    name = _SERIALIZED.sub("", name)
    own = name.rpartition(".")[2]
    if name in _ROLES:
        return _ROLES[name]
    # Dialects follow MLIR's own in these names.
    if own in ("func", "call"):
        return "function" if own == "func" else "call"
    return "terminator" if own.lower().endswith(("return", "yield", "terminator")) else "work"


def is_known(name: str) -> bool:
    return name.partition(".")[0] in _PREFIXES
