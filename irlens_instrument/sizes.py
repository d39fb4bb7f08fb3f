"""Sizes and counts of flops as people type them: `4096`, `2MB`, `1.5 GiB`, `1e9`, `989 TFLOP`."""

from __future__ import annotations

import re
from decimal import Decimal

_NUMBER = r"(\d[\d_]{0,25}(?:\.\d{1,20})?(?:e\+?\d{1,2})?)\s*+"
_SIZE = re.compile(rf"{_NUMBER}(?:([kmgt])(i?))?b?")
_FLOPS = re.compile(rf"{_NUMBER}([kmgtpe])?(?:flops?)?")


def parse_size(text: str) -> int | None:
    """In bytes. None if `text` is no size."""
    if match := _SIZE.fullmatch(text.strip().lower()):
        number, prefix, binary = match.groups()
        return int(Decimal(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " "))
    return None


def parse_flops(text: str) -> int | None:
    match = _FLOPS.fullmatch(text.strip().lower())
    return match and int(Decimal(match[1]) * 1000 ** " kmgtpe".index(match[2] or " "))
