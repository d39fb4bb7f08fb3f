"""What the page's graph says of each op of a snapshot. Its edges are the definitions and uses of the symbols."""

from __future__ import annotations

import json
from contextlib import suppress
from functools import lru_cache
from itertools import count

from irlens_instrument.errors import InputError
from irlens_instrument.ir.core.ops import Outline
from irlens_instrument.ir.module import Module
from irlens_instrument.report.viewer.store import differences, packed


def outlines_data(module: Module) -> bytes:
    """Each `Outline` is a line of JSON, so that all snapshots share it."""
    outlines = {}
    with suppress(InputError):
        outlines = module.ops.outlines()
    numbers = dict(zip(dict.fromkeys(outlines.values()), count()))
    lines = sorted(outlines)
    texts = [_as_line(outline) for outline in numbers]
    return packed({"texts": texts, "lines": differences(lines), "of": [numbers[outlines[line]] for line in lines]})


@lru_cache(maxsize=4096)
def _as_line(outline: Outline) -> str:
    return json.dumps(outline, separators=(",", ":"))
