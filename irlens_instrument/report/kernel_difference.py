"""How a kernel differs between two compiles, as text and as JSON."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from irlens_instrument.analysis.compare.kernels import KernelChange, LineChange
from irlens_instrument.analysis.kernel.wording import sentences
from irlens_instrument.analysis.recompiles import listed_causes
from irlens_instrument.report import kernel
from irlens_instrument.report.terminal import Pen

_MOST_CAUSES = 6


def as_text(
    change: KernelChange, settings: Sequence[str], names: Sequence[str], pen: Pen, with_files: bool
) -> Iterator[str]:
    """`settings` are the options, targets and versions that differ. `names` are those of the two sides.

    Without `with_files`, the lines of a kernel in one file are only numbered.
    """
    if causes := sorted([*change.arguments, *settings], key=lambda cause: not cause.startswith("target:")):
        yield pen("Cause: ", "bold") + pen(listed_causes(causes, _MOST_CAUSES))
    files = {os.path.basename(source).rpartition(":")[0] for line in change.lines for source in line.sources if source}
    for line in change.lines:
        yield pen(f"{_place(line, has_one_file=len(files) == 1 and not with_files)}: ", "bold") + pen(
            _how(*line.manners)
        )
        for name, missed in zip(names, line.missed, strict=True):
            for text, _ in sentences(missed):
                yield from pen.item(f"Only in {name}: {text}")
    if not change.lines:
        yield "No line loads, stores, multiplies or converts in another way."
    before, after = ({"threads": str(own.survey.threads or ""), **kernel.resources(own)} for own in change.tables)
    yield from (
        pen(f"{key}: {before[key] or 'nothing'} -> {after[key] or 'nothing'}")
        for key in before
        if before[key] != after[key]
    )


def _how(old: Sequence[str], new: Sequence[str]) -> str:
    gone, come = ("; ".join(text for text in own if text not in other) for own, other in ((old, new), (new, old)))
    if gone and come:
        return f"{gone} -> {come}"
    return f"no longer {gone}" if gone else f"now also {come}" if come else f"{'; '.join(new)}, as before"


def _place(line: LineChange, *, has_one_file: bool) -> str:
    places = dict.fromkeys(os.path.basename(source) for source in line.sources if source)
    if has_one_file and places:
        return "line " + ", now ".join(place.rpartition(":")[2] for place in places)
    return ", now ".join(places) or "no source line"


def as_json(change: KernelChange) -> dict[str, object]:
    lines = [
        {
            "sources": line.sources,
            "does": line.manners,
            "missed": [list(map(kernel.miss_as_json, own)) for own in line.missed],
        }
        for line in change.lines
    ]
    return {"kernels": list(map(kernel.as_json, change.tables)), "arguments": change.arguments, "lines": lines}
