"""`irlens skeleton`, as text, as a table and as JSON."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from irlens_instrument.analysis.skeleton.totals import Row, Skeleton
from irlens_instrument.ir.structure import Node
from irlens_instrument.report.terminal import Cell, Pen

_MISSING = "N/A"
_COUNTERS = "ijklmnopqrstuvwxyz"


@dataclass(frozen=True)
class Columns:
    op: str = "all"
    name: bool = False
    topology: bool = False
    bytes: bool = False
    fusion_stats: bool = False
    compact: bool = False

    def shows(self, kind: str) -> bool:
        return self.op in ("all", kind) or kind not in ("communication", "computation")


def as_text(skeleton: Skeleton, columns: Columns) -> Iterator[str]:
    """The lines are not yet safe for a terminal."""
    for row in skeleton.rows():
        if columns.shows(row.node.kind):
            label, source = label_and_source(row, columns)
            yield "  " * row.depth + label + (os.path.basename(source) if row.node.label else source)
    yield from _closing_lines(skeleton, columns)


def as_table(skeleton: Skeleton, columns: Columns, pen: Pen) -> Iterator[str]:
    headings = ["what runs", "name", "payload", "topology", ">bytes", ">executions", "source", "op_name"]
    rows = (_cells(row, columns) for row in skeleton.rows() if columns.shows(row.node.kind))
    yield from pen.table(headings, rows)
    # A table has its own margin, so one blank line is enough.
    yield from (pen(line) for line, _ in groupby(_closing_lines(skeleton, columns)))


def _cells(row: Row, columns: Columns) -> list[Cell]:
    node, indent = row.node, "  " * row.depth
    is_op = node.kind in ("communication", "computation")
    has_columns = is_op and node.label is None
    label = node.op if has_columns else node.label or label_and_source(row, columns)[0]
    return [
        (indent + label, "bold" if node.kind == "communication" else "" if is_op else "blue"),
        f"%{node.name}" if has_columns and columns.name else "",
        node.payload or "",
        topology(node) if columns.topology else "",
        str(node.bytes) if columns.bytes and node.bytes is not None else "",
        str(row.executions) if has_columns else "",
        os.path.basename(node.source or ""),
        (node.op_name or "", "dim"),
    ]


def _closing_lines(skeleton: Skeleton, columns: Columns) -> Iterator[str]:
    if "communication" in skeleton.totals and columns.shows("communication"):
        yield from _totals("communication", skeleton.communication)
        if columns.bytes:
            yield f"# Total communication bytes: {_known(skeleton.total_bytes)}"
            yield from (f"#   {op:<40} {_known(size)}" for op, size in skeleton.communication_bytes.items())
    if "computation" in skeleton.totals and columns.shows("computation"):
        yield from _totals("computation", skeleton.computation)
        if written := skeleton.written_bytes:
            yield f"# Total bytes written by copies and fusions: {sum(written.values())}"
            yield from (f"#   {op:<40} {size}" for op, size in written.items())
    if skeleton.totals and skeleton.lower_bound:
        yield from ("", "# A loop with an unknown trip count is counted once, so these totals are a lower bound.")


def label_and_source(row: Row, columns: Columns) -> tuple[str, str]:
    """A line up to its source position, and that position. It is empty if the line shows none."""
    node = row.node
    if node.kind in ("communication", "computation") and node.label is None:
        fields = [node.op]
        if columns.name:
            fields.append(f"%{node.name}")
        fields.append(node.payload or _MISSING)
        if columns.topology:
            fields.append(topology(node) or _MISSING)
        if columns.bytes:
            size, runs = node.bytes, row.executions
            fields.append(_MISSING if size is None else f"{size} B x {runs} = {size * runs} B")
        label = " | ".join([*fields, node.op_name or _MISSING, "" if node.source else _MISSING])
        return label.replace("\n", "\\n"), (node.source or "").replace("\n", "\\n")
    heading = node.label or _heading(row, columns)
    if row.repeated:
        return f"{heading}  # as above", ""
    if node.label and node.source and node.kind in ("loop", "computation", "communication"):
        return f"{heading}  # ", node.source
    return heading, ""


def as_json(skeleton: Skeleton, columns: Columns) -> dict[str, object]:
    tree: list[dict[str, Any]] = []
    open_lists = [tree]
    loops = []
    for row in skeleton.rows():
        node = row.node
        if node.kind == "loop":
            loops.append({"name": node.name, "trips": node.trips})
        if columns.shows(node.kind):
            entry: dict[str, Any] = _node(node, row.executions) | ({"repeated": True} if row.repeated else {})
            open_lists[row.depth].append(entry)
            open_lists[row.depth + 1 :] = [entry.get("children", [])]
    return {
        "loops": loops,
        "communication": {
            "total": sum(skeleton.communication.values()),
            "bytes": skeleton.total_bytes,
            "by_op": skeleton.communication,
            "bytes_by_op": skeleton.communication_bytes,
            "blocking": skeleton.blocking,
        },
        "computation": {
            "total": sum(skeleton.computation.values()),
            "by_op": skeleton.computation,
            **({"bytes_by_op": skeleton.written_bytes} if columns.bytes else {}),
        },
        "lower_bound": skeleton.lower_bound,
        "every_branch": skeleton.has_branches,
        "warnings": skeleton.warnings,
        "tree": tree,
    }


def _heading(row: Row, columns: Columns) -> str:
    node = row.node
    if node.kind == "loop":
        counter = _COUNTERS[row.loops] if row.loops < len(_COUNTERS) else f"i{row.loops}"
        name = f"  # %{node.name}" if columns.name else ""
        return f"while {counter} in range({_known(node.trips)}):{name}"
    return "else:" if node.op == "else" else f"{node.op} %{node.name}:".lstrip()


def topology(node: Node) -> str:
    return (node.topology or "") + (f" over {node.axes}" if node.axes else "")


def _known(count: int | None) -> str:
    return "<unknown>" if count is None else str(count)


def _totals(kind: str, counts: Mapping[str, int]) -> Iterator[str]:
    yield from ("", "", f"# Total {kind} ops: {sum(counts.values())}", f"# {len(counts)} {kind} op categories:")
    yield from (f"#   {op:<40} {count}" for op, count in counts.items())


def _node(node: Node, executions: int) -> dict[str, Any]:
    entry: dict[str, Any] = {"kind": node.kind, "op": node.op, "name": node.name}
    optional = ("label", "payload", "topology", "axes", "bytes", "blocking", "op_name", "source")
    entry |= {key: getattr(node, key) for key in optional if getattr(node, key) is not None}
    entry |= {"traits": dict(node.traits)} if node.traits else {}
    entry |= {"trips": node.trips} if node.kind == "loop" else {}
    if node.kind in ("communication", "computation"):
        return entry | {"executions": executions}
    return entry | {"children": []}
