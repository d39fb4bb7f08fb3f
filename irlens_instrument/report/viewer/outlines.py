"""What the page's graph says of each op of a snapshot. Its edges are the definitions and uses of the symbols."""

from __future__ import annotations

from contextlib import suppress
from itertools import count

from irlens_instrument.errors import InputError
from irlens_instrument.ir.module import Module
from irlens_instrument.report.viewer.store import differences, packed


def outlines_data(module: Module) -> bytes:
    """Each text is an opcode and the shape of each result, with tabs between them."""
    outlines = {}
    with suppress(InputError):
        outlines = module.ops.outlines()
    numbers = dict(zip(dict.fromkeys(outlines.values()), count()))
    lines = sorted(outlines)
    texts = ["\t".join(outline) for outline in numbers]
    return packed({"texts": texts, "lines": differences(lines), "of": [numbers[outlines[line]] for line in lines]})
