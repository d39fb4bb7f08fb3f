"""The source lines that instructions had before a pass dropped their metadata."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from irlens_instrument.history.trails import Hop, links_across
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of


def recovered(compile: Compile, way: Sequence[Hop], lines: Iterable[int]) -> dict[int, str]:
    """For those of the lines whose lineage reaches a source. `way` leads to the snapshot that has them."""
    sources: dict[int, str] = {}
    front = {line: line for line in lines}
    for hop in reversed(way):
        if not front or hop.step is compile.translation:
            break
        links = zip(front, links_across(compile, hop, list(front.values())), strict=True)
        front = {}
        for line, link in links:
            if link.earlier and (source := module_of(hop.before).source_at(link.earlier[0])):
                sources[line] = source
            elif link.earlier:
                front[line] = link.earlier[0]
    return sources
