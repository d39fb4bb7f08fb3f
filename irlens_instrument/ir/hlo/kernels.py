"""Fusions that only compute, as XLA prints them. They are most of an optimized module's skeleton.

One regex reads all that the skeleton needs of such a line. Any other line goes through the full parser.
"""

from __future__ import annotations

import re
from collections.abc import Container
from typing import NamedTuple

_KERNEL = re.compile(
    r"  (?:ROOT )?%?([\w.-]++) = (\S++) fusion\([^()]*+\), kind=(\w++), calls=%?([\w.-]++)"
    r'(?:, metadata=(\{(?:[^"{}\\]++|"[^"\\]*+")*+\}))?(?:, backend_config=(\{.*\}))?'
)


class Kernel(NamedTuple):
    name: str
    shape: str
    kind: str
    callee: str
    metadata: str
    backend_config: str


def read_kernel(text: str, silent: Container[str]) -> Kernel | None:
    """`silent` names the computations that neither call nor communicate."""
    match = _KERNEL.fullmatch(text)
    return Kernel._make(match.groups("")) if match and match[4] in silent else None
