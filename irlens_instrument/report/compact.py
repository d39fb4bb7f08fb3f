"""`irlens skeleton --compact`: short lines, and one line for a run of equal ops."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import groupby

from irlens_instrument.analysis.skeleton.totals import Row, Skeleton
from irlens_instrument.phrases import counted, shortened, size
from irlens_instrument.report.skeleton import Columns, label_and_source, topology

_LONGEST_LABEL = 100
_LONGEST_FIELD = 36
_LAYOUT = re.compile(r"\{[^{}]*+\}")


def as_text(skeleton: Skeleton, columns: Columns) -> Iterator[str]:
    """The lines are not yet safe for a terminal."""
    rows = [row for row in skeleton.rows() if columns.shows(row.node.kind)]
    if columns.op != "all":
        rows = _leading_to(columns.op, rows)
    lines = ((row.depth, _line(row, columns), bool(row.node.children) and id(row)) for row in rows)
    for (depth, line, _), run in groupby(lines):
        count = sum(1 for _ in run)
        yield "  " * depth + (f"{count} x " if count > 1 else "") + line
    yield from _totals(skeleton, columns)


def _leading_to(kind: str, rows: list[Row]) -> list[Row]:
    """The ops of one kind, and what encloses them."""
    kept: list[Row] = []
    below = 0
    for row in reversed(rows):
        if row.node.kind == kind or row.repeated or not row.depth or row.depth < below:
            kept.append(row)
            # An `else` needs the branch before it, at its own depth.
            below = row.depth + (row.node.kind == "branch" and row.node.op in ("else", "elif"))
    return kept[::-1]


def _line(row: Row, columns: Columns) -> str:
    node = row.node
    if node.kind not in ("communication", "computation") or node.label is not None:
        label, source = label_and_source(row, columns)
        label = shortened(label.removesuffix("  # "), _LONGEST_LABEL)
        return f"{label}  # {os.path.basename(source)}" if source else label
    fields = [
        shortened(node.op, _LONGEST_FIELD) + (" (blocking)" if node.blocking and node.op.endswith("-start") else ""),
        f"%{node.name}" if columns.name else "",
        shortened(_LAYOUT.sub("", node.payload or ""), _LONGEST_FIELD),
        shortened(topology(node), _LONGEST_FIELD + len(node.axes or "")) if columns.topology else "",
        size(node.bytes) + (f" x {row.executions}" if row.executions != 1 else "")
        if node.kind == "communication" or node.bytes is not None
        else "",
        shortened((node.op_name or "").rpartition("/")[2], _LONGEST_FIELD),
        os.path.basename(node.source or ""),
    ]
    return " | ".join(filter(None, fields)).replace("\n", "\\n")


def _totals(skeleton: Skeleton, columns: Columns) -> Iterator[str]:
    if "communication" in skeleton.totals and columns.shows("communication"):
        total = counted(sum(skeleton.communication.values()), "execution")
        yield from ("", f"# Communication: {total}, {skeleton.blocking} blocking, {size(skeleton.total_bytes)}")
        for op, count in skeleton.communication.items():
            yield f"#   {op:<32} {count:>8} {size(skeleton.communication_bytes[op]):>12}"
    if "computation" in skeleton.totals and columns.shows("computation"):
        counts, written = skeleton.computation, skeleton.written_bytes
        yield from ("", f"# Computation: {counted(sum(counts.values()), 'execution')}")
        for op, count in counts.items():
            yield f"#   {op:<32} {count:>8}" + (f" {size(written[op]):>12}" if op in written else "")
    if skeleton.totals and skeleton.lower_bound:
        yield "# A loop with an unknown trip count is counted once, so these totals are a lower bound."
    if skeleton.totals and skeleton.has_branches:
        yield "# Every branch of a conditional is counted, though only one runs."
