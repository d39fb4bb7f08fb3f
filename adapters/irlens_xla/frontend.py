"""The StableHLO that JAX hands to XLA, as text."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import Any

from jaxlib.mlir import ir

from irlens_instrument.ir.mlir.elision import DIGEST, ELIDED

_LARGE = 64


def frontend_text(computation: Any, *, constants: bool) -> str:
    """Large constants are elided, unless `constants`, and a comment at the end gives the digest of each."""
    text: str = computation.operation.get_asm(
        enable_debug_info=True, large_elements_limit=None if constants else _LARGE
    )
    if ELIDED not in text:
        return text
    digests = (
        f"{DIGEST} {number}: {attribute.type} sha256={_digest(attribute)}\n"
        for number, attribute in enumerate(_elided(computation.operation))
    )
    return text.rstrip("\n") + "\n" + "".join(digests)


def _elided(operation: Any) -> Iterator[Any]:
    attributes = operation.attributes
    for position in range(len(attributes)):
        attribute = attributes[position].attr
        if isinstance(attribute, ir.DenseElementsAttr) and not attribute.is_splat and len(attribute) > _LARGE:
            yield attribute
    for region in operation.regions:
        for block in region.blocks:
            for inner in block.operations:
                yield from _elided(inner.operation)


def _digest(attribute: Any) -> str:
    try:
        content = memoryview(attribute)
    except (BufferError, TypeError, ValueError):
        # Types such as bf16 have no buffer format.
        content = memoryview(str(attribute).encode())
    return hashlib.sha256(content).hexdigest()[:32]
