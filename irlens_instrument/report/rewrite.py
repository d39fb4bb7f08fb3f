"""What `irlens rewrite` says about its work."""

from __future__ import annotations

from collections.abc import Iterator

from irlens_instrument.analysis.finding import executions
from irlens_instrument.phrases import counted, size
from irlens_instrument.report.check import arrows
from irlens_instrument.transforms.rewrite import Rewritten


def rewrite_notes(result: Rewritten, *, verbose: bool) -> Iterator[str]:
    for each in result.replaced:
        runs = executions(each.executions, each.exact)
        yield (
            f"%{each.instruction} (line {each.line + 1}) is now a collective-permute ({arrows(each.pairs)}): "
            f"{runs} of {size(each.bytes_after)} instead of {size(each.bytes_before)}."
        )
    for kept in result.kept:
        if verbose or kept.elided:
            yield f"%{kept.instruction} (line {kept.line + 1}) is left alone: {kept.reason}."
    if result.replaced:
        least = "" if all(each.exact for each in result.replaced) else "at least "
        rounded = f" ({size(result.bytes_saved)})" if result.bytes_saved >= 1024 else ""
        yield (
            f"rewrote {len(result.replaced)} of {counted(len(result.replaced) + len(result.kept), 'all-gather')}: "
            f"{least}{counted(result.bytes_saved, 'byte')}{rounded} saved on each device in each run."
        )
    else:
        why = " --verbose says why." if result.kept and not verbose else ""
        yield f"no match in {counted(len(result.kept), 'all-gather')}, so the output is the input.{why}"
