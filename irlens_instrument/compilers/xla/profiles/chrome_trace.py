"""The events of the `*.trace.json.gz` that `jax.profiler` writes, read a piece at a time."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from irlens_instrument.compilers.xla.profiles.events import RUN_EVENT, Census, Event, Events, is_mark, mark_label
from irlens_instrument.dumps.text import read_in_pieces, read_text
from irlens_instrument.errors import InputError

_LONGEST_LINE = 1 << 16
_MOST_PENDING = 1 << 26
"""The characters that may go by with no end of an event."""
_OPENING = re.compile(r'\A\s*\[|"traceEvents"\s*:\s*\[')
_LAST_SEAM = re.compile(r".*\}(\s*,)\s*\{", re.DOTALL)

_Scalar = str | int | float | None


class _Arguments(msgspec.Struct, gc=False):
    hlo_module: _Scalar = None
    hlo_op: _Scalar = None
    program_id: _Scalar = None
    run_id: _Scalar = None
    device_ordinal: _Scalar = None
    correlation_id: _Scalar = None
    scope_range_id: _Scalar = None
    cuda_graph_node_id: _Scalar = None
    kernel_details: _Scalar = None
    device_id: _Scalar = None
    """Only the host's calls of the driver have it."""
    module_name: _Scalar = None


_NO_ARGUMENTS = _Arguments()


class _Event(msgspec.Struct, gc=False):
    ph: _Scalar = None
    pid: _Scalar = None
    tid: _Scalar = None
    name: _Scalar = None
    ts: float | None = None
    dur: Any = None
    args: _Arguments | None = None


class _Trace(msgspec.Struct, rename="camel"):
    trace_events: list[_Event]


def trace_events(path: Path) -> Events:
    if path.is_file():
        return Events(lambda census: _ops(read_in_pieces(path, _LONGEST_LINE), path, census), path.name)
    # A pipe can be read only once.
    text = read_text(path)
    return Events(lambda census: _ops([text], path, census), path.name)


def _ops(pieces: Iterable[str], path: Path, census: Census) -> Iterator[Event]:
    for event in chain.from_iterable(_batches(iter(pieces), path)):
        if event.ph != "X":
            continue
        census.events += 1
        args = event.args or _NO_ARGUMENTS
        is_on_gpu = args.correlation_id is not None or args.kernel_details is not None
        if args.hlo_op is not None or (is_on_gpu and args.hlo_module is not None):
            if is_on_gpu and args.device_id is not None:
                continue
            census.ops += 1
            node = args.cuda_graph_node_id
            label = (
                event.pid,
                args.device_ordinal,
                args.hlo_module,
                args.program_id,
                args.hlo_op,
                event.name,
                node,
                args.kernel_details,
                is_on_gpu,
            )
            call = args.scope_range_id if node is None else args.correlation_id
            yield label, event.ts, event.dur, call, args.run_id, event.tid
        elif is_mark(event.name):
            mark = mark_label(event.pid, args.device_ordinal, event.name)
            yield mark, event.ts, event.dur, None, args.run_id, event.tid
        elif args.module_name is not None and str(event.name).endswith(RUN_EVENT):
            census.starts[str(args.module_name)] += 1


def _batches(pieces: Iterator[str], path: Path) -> Iterator[list[_Event]]:
    """A piece is cut where one event seems to end. If that is inside an event, it does not parse, and waits."""
    pending, is_bare = _after_opening(pieces, path)
    decoder = msgspec.json.Decoder(list[_Event])
    for piece in pieces:
        pending += piece
        seam = _LAST_SEAM.match(pending)
        try:
            batch = decoder.decode(f"[{pending[: seam.start(1)]}]") if seam else None
        except (ValueError, RecursionError, msgspec.DecodeError):
            batch = None
        if seam and batch is not None:
            pending = pending[seam.end(1) :]
            yield batch
        elif len(pending) > _MOST_PENDING:
            break
    try:
        if is_bare:
            yield decoder.decode(f"[{pending}")
        else:
            yield msgspec.json.decode(f'{{"traceEvents":[{pending}', type=_Trace).trace_events
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        # Its position counts from the start of a piece.
        reason = re.sub(r" \(byte \d+\)|(?<=`\$)(?:\.traceEvents)?\[\d+\]", "", str(error))
        raise InputError(f"{path}: this is not a whole trace in JSON: {reason}.") from error


def _after_opening(pieces: Iterator[str], path: Path) -> tuple[str, bool]:
    """What has been read of the list of events, and whether that list is the whole file."""
    head = ""
    for piece in pieces:
        head += piece
        if opening := _OPENING.search(head):
            return head[opening.end() :], "traceEvents" not in opening[0]
        if len(head) > _MOST_PENDING:
            break
    if head.lstrip().startswith("{") and head.rstrip().endswith("}"):
        raise InputError(f"{path}: this JSON has no traceEvents, so it is no trace.")
    raise InputError(f"{path}: this is not a whole trace in JSON: it has no list of events.")
