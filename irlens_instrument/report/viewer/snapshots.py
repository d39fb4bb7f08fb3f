"""What the page knows about one snapshot besides its text."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from irlens_instrument.analysis.scope import Scope, of_text
from irlens_instrument.analysis.skeleton.axes import with_mesh_axes
from irlens_instrument.analysis.skeleton.totals import Skeleton, skeleton_of, with_fusions_lumped
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of, warnings_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.ir.core.symbols import SymbolTable
from irlens_instrument.ir.module import Module
from irlens_instrument.report.scope import sentences
from irlens_instrument.report.skeleton import Columns, label_and_source
from irlens_instrument.report.viewer.outlines import outlines_data
from irlens_instrument.report.viewer.store import Json, Store, differences, packed

_KINDS = {"communication": "c", "computation": "p", "loop": "l"}


@dataclass(frozen=True)
class SnapshotData:
    """Compressed, since the data of all snapshots is held until the last is done."""

    overview: Json
    functions: bytes
    symbols: bytes
    outlines: bytes
    skeleton: bytes | None
    scope: Scope

    def stored(self, snapshot: Snapshot, store: Store) -> Json:
        entry = self.overview | store.add_file(snapshot.text()) | {"symbols": store.add(self.symbols)}
        entry["outlines"] = store.add_with_texts(self.outlines, "texts")
        entry["functions"] = store.add_with_texts(self.functions, "names")
        entry["skeleton"] = self.skeleton and store.add_with_texts(self.skeleton, "labels", "sources")
        return entry


def snapshot_data(compile: Compile, snapshot: Snapshot) -> SnapshotData:
    module = module_of(snapshot)
    functions = {
        "names": [function.name for function in module.functions],
        "bounds": differences(bound for function in module.functions for bound in (function.start, function.stop)),
    }
    totals: Json = {"collectives": 0, "bytes": 0, "lowerBound": False}
    skeleton = None
    with suppress(InputError):
        totals, skeleton = _skeleton(with_mesh_axes(skeleton_of(snapshot), compile))
    scope = of_text(snapshot)
    overview = {"warnings": [*warnings_of(module), *sentences(scope)], **totals}
    return SnapshotData(overview, packed(functions), packed(_symbols(module)), outlines_data(module), skeleton, scope)


def _symbols(module: Module) -> Json:
    try:
        symbols, sources, stacks = module.symbols(), module.ops.source_lines(), module.ops.stacks()
    except InputError:
        symbols, sources, stacks = [], {}, {}
    # A place is an op's source line, with the call stack around it.
    placed = {line: (sources[line], stacks.get(line, ())) for line in sorted(sources)}
    places = dict(zip(dict.fromkeys(placed.values()), count()))
    frames = dict(zip(dict.fromkeys(frame for source, stack in places for frame in (source, *stack)), count()))
    table = symbols if isinstance(symbols, SymbolTable) else SymbolTable(symbols)
    return {
        "lines": differences(table.lines),
        "columns": table.columns,
        "lengths": list(map(len, table.names)),
        "uses": table.uses,
        "frames": list(frames),
        "places": [[frames[frame] for frame in dict.fromkeys((source, *stack))] for source, stack in places],
        "placedLines": differences(placed),
        "placeOfLine": list(map(places.__getitem__, placed.values())),
    }


def _skeleton(skeleton: Skeleton) -> tuple[Json, bytes]:
    rows = list(skeleton.rows())
    plain, with_groups = Columns(), Columns(topology=True)
    cells = [label_and_source(row, with_groups if row.node.kind == "communication" else plain) for row in rows]
    tree = {
        "labels": [label for label, _ in cells],
        "sources": [source for _, source in cells],
        "depths": differences(row.depth for row in rows),
        "functions": [(n, row.node.name) for n, row in enumerate(rows) if skeleton.is_ordered and row.depth == 0],
        "totals": skeleton.totals,
        "kinds": "".join("r" if row.repeated else _KINDS.get(row.node.kind, "-") for row in rows),
        "lines": differences(-1 if row.node.line is None else row.node.line for row in rows),
        "communication": [(op, runs, skeleton.communication_bytes[op]) for op, runs in skeleton.communication.items()],
        "computation": list(with_fusions_lumped(skeleton.computation).items()),
    }
    totals = {
        "collectives": sum(skeleton.communication.values()),
        "bytes": skeleton.total_bytes,
        "lowerBound": skeleton.lower_bound,
    }
    return totals, packed(tree)
