"""Fusions that only compute, as XLA prints them. They are most of an optimized module's skeleton.

One regex reads all that the skeleton needs of such a line. Any other line goes through the full parser.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

_KERNEL = re.compile(
    r"  (?:ROOT |)%?([A-Za-z0-9_.-]++) = ([!-~]++) fusion\([^)]*+\), kind=(\w++), calls=%?([A-Za-z0-9_.-]++)"
    r'(?:, metadata=(\{(?>(?:[^"{}\\]++|"[^"]*+(?<!\\)")*)\}))?(?:, backend_config=(\{.*\}))?'
)


class Kernel(NamedTuple):
    name: str
    shape: str
    kind: str
    callee: str
    metadata: str
    backend_config: str


def read_kernels(texts: Sequence[str], plain: Collection[str]) -> dict[int, Kernel]:
    """By position. `plain` names the computations that neither call nor communicate."""
    matches = enumerate(map(_KERNEL.fullmatch, texts) if plain else ())
    return {at: Kernel._make(match.groups("")) for at, match in matches if match and match[4] in plain}
