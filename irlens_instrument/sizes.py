"""Sizes as people type them: `4096`, `2MB`, `1.5 GiB`, `1e9`."""

from __future__ import annotations

import re
from decimal import Decimal

_SIZE = re.compile(r"(\d[\d_]{0,25}(?:\.\d{1,20})?(?:e\d{1,2})?)\s*+(?:([kmgt])(i?))?b?")


def parse_size(text: str) -> int | None:
    """In bytes. None if `text` is no size."""
    if match := _SIZE.fullmatch(text.strip().lower()):
        number, prefix, binary = match.groups()
        return int(Decimal(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " "))
    return None
