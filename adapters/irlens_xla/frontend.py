"""The StableHLO that JAX hands to XLA, as text."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from irlens.plugin import MOST_ELEMENTS, digest, find, xla_dump

_HAS_BUFFER = re.compile(r"x(?:i1|u?i(?:8|16|32|64)|f(?:16|32|64))>$")


def print_frontend(computation: Any, *, constants: bool) -> str:
    """Large constants are elided, unless `constants`, and a comment at the end gives the digest of each."""
    limit = None if constants else MOST_ELEMENTS
    # JAX has verified the module. That, and decoding each token apart, would take a third of the time.
    text: str = computation.operation.get_asm(
        binary=True, assume_verified=True, enable_debug_info=True, large_elements_limit=limit
    ).decode(errors="replace")
    if xla_dump.ELIDED not in text:
        return text
    elided = enumerate(_elided(computation.operation, find("jaxlib.mlir.ir:DenseElementsAttr")))
    comments = (f"{xla_dump.DIGEST} {number}: {kind} {digest(content)}" for number, (kind, content) in elided)
    return "\n".join([text.rstrip("\n"), *comments, ""])


def _elided(operation: Any, dense: type[Any]) -> Iterator[tuple[Any, bytes | memoryview]]:
    """The type and the content of each constant that the printer leaves out."""
    if operation.name.endswith(".constant") and not _HAS_BUFFER.search(str(operation.results[0].type)):
        # To touch the attribute of a complex constant, or the buffer of a bf16 one, kills some releases of jaxlib.
        yield from _elided_as_text(operation)
        return
    attributes = operation.attributes
    for position in range(len(attributes)):
        attribute = attributes[position].attr
        if isinstance(attribute, dense) and not attribute.is_splat and len(attribute) > MOST_ELEMENTS:
            yield attribute.type, _content(attribute)
    for region in operation.regions:
        for block in region.blocks:
            for inner in block.operations:
                yield from _elided(inner.operation, dense)


def _elided_as_text(constant: Any) -> Iterator[tuple[Any, bytes]]:
    kind = constant.results[0].type
    # Printing one op numbers the values of its whole function, so the small ones are not printed.
    if math.prod(getattr(kind, "shape", ())) > MOST_ELEMENTS and xla_dump.ELIDED in constant.get_asm(
        large_elements_limit=MOST_ELEMENTS, use_local_scope=True
    ):
        text = constant.get_asm(use_local_scope=True)
        yield kind, text[text.index("dense") :].strip().encode()


def _content(attribute: Any) -> bytes | memoryview:
    if _HAS_BUFFER.search(str(attribute.type)):
        # Whether booleans have one depends on the release.
        with suppress(BufferError, TypeError, ValueError):
            return memoryview(attribute)
    return str(attribute).encode()
