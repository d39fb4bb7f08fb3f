"""Reading what `TORCH_TRACE=DIR` writes: one log for each process, with a line of JSON before each text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from irlens_instrument.compilers.logs import sections
from irlens_instrument.compilers.torch import messages, steps
from irlens_instrument.compilers.torch.logged import Assembly, Half, Logged
from irlens_instrument.dumps.locations import contents
from irlens_instrument.dumps.model import Compile, Invocation, Listing, Reason
from irlens_instrument.dumps.passes import CompileStatus
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.dumps.text import read_start
from irlens_instrument.ir.fx.graphs import BACKWARD, FORWARD
from irlens_instrument.ir.protocol import is_in_library

_RECORD = re.compile(r'(?m)V\d{4} [\d:.]++ ++(\d++) [^\s\]]++\] (\{"\w++": .*)$')
_START = {
    "dynamo_output_graph": "dynamo",
    "after_pre_grad_graph": "pre_grad",
    "aot_joint_graph": steps.AUTOGRAD,
    "aot_inference_graph": steps.AUTOGRAD,
    "after_joint_graph": "joint_graph",
}
_HALVES = {"before_post_grad_graph": steps.RESHAPES, "inductor_post_grad_graph": "post_grad"}
_PARTS = {"aot_forward_graph": FORWARD, "aot_backward_graph": BACKWARD}
_UNWANTED = ('{"chromium_event"', '{"describe_', '{"guard_added', '{"expression_created"', '{"dynamo_cpp_guards')
_LACKS = (
    "{}: a TORCH_TRACE log has the graph after each stage, and lacks the passes in them. `irlens run` records those"
)
_PRECISIONS = {"none": "highest", "ieee": "highest", "False": "highest", "tf32": "high", "True": "high"}


@dataclass
class _Frame:
    """One compile of one function by Dynamo."""

    rank: int = 0
    name: str = "graph"
    place: str | None = None
    """The function's `file:line`."""
    site: str | None = None
    breaks: dict[Reason, None] = field(default_factory=dict)
    recompiles: list[str] = field(default_factory=list)
    parts: list[Logged] = field(default_factory=lambda: [Logged()])
    """Several if the graph was cut up, as for DistributedDataParallel."""
    part: Logged | None = None
    half: Half | None = None
    seconds: float | None = None
    failed: Mapping[str, Any] = field(default_factory=dict)
    """The metrics of a compile that raised."""
    has_ended: bool = False
    is_cached: bool = False

    @property
    def error(self) -> str | None:
        """Under `fullgraph=True`, a break is raised and not logged."""
        return messages.failure(self.failed, forbids_breaks=not self.breaks)


def read(path: Path) -> list[Listing]:
    files = [path / name for name in sorted(contents(path)[0])] if path.is_dir() else [path]
    logs = [file for file in files if (file == path or ".log" in file.name) and _RECORD.search(read_start(file))]
    logs.sort(key=lambda log: [int(rank) for rank in re.findall(r"rank_(\d{1,9})", log.name)])
    return [listing for log in logs for listing in _Log(log).listings()]


class _Log:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._files: dict[tuple[str, int], str] = {}
        self._frames: dict[tuple[object, ...], _Frame] = {}
        self._damaged: list[str] = []
        for header, origin, text in sections(path, _RECORD):
            if not header[2].startswith(_UNWANTED):
                payload = "\n".join(line[1:] for line in text.split("\n") if line.startswith("\t"))
                try:
                    self._take(header[1], json.loads(header[2]), payload)
                except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                    self._damaged.append(f"{origin}: this record is damaged")

    def _take(self, process: str, record: Mapping[str, Any], payload: str) -> None:
        kind, fields = next(iter(record.items()))
        if kind == "str":
            self._files[process, fields[1]] = str(fields[0])
        if "frame_id" not in record and not payload.startswith(("class ", "# AOT ID")):
            return
        key = process, record.get("compiled_autograd_id"), record.get("frame_id"), record.get("frame_compile_id")
        if key not in self._frames:
            # Dynamo does not name a function that it gives up.
            first = self._frames.get((*key[:3], 0), _Frame())
            self._frames[key] = _Frame(name=first.name, place=first.place)
        frame = self._frames[key]
        frame.rank = int(record.get("rank", frame.rank))
        kind = fields["name"] if kind == "artifact" else kind
        if kind == "dynamo_start":
            *callers, own = fields["stack"]
            places = [f"{self._files.get((process, at['filename']), '?')}:{at['line']}" for at in (*callers, own)]
            frame.name, frame.place = str(own["name"]), places[-1]
            frame.site = next((place for place in reversed(places[:-1]) if not is_in_library(place)), None)
        elif kind == "dynamo_graph_break_reason":
            frame.breaks[messages.graph_break(payload)] = None
        elif kind == "recompile_reasons":
            frame.recompiles = list(map(str, json.loads(payload))) if payload.startswith("[") else [payload]
        elif kind == "create_symbol" and str(fields["val"]).isdecimal():
            frame.parts[0].facts[str(fields["symbol"])] = str(fields["val"])
        elif kind in ("compilation_metrics", "bwd_compilation_metrics"):
            _take_metrics(frame, fields)
        else:
            _take_text(frame, kind, payload)

    def listings(self) -> Iterator[Listing]:
        seen: set[tuple[int, Reason]] = set()
        for key, frame in self._frames.items():
            is_news = any((frame.rank, reason) not in seen for reason in frame.breaks)
            if not (frame.parts[0].start or frame.parts[0].halves) and messages.is_pytorchs(frame.place or ""):
                continue
            seen.update((frame.rank, reason) for reason in frame.breaks)
            for number, part in enumerate(frame.parts):
                if part.start or part.halves or is_news or frame.error:
                    yield self._listing(frame, part, f"{key[0]}", number)

    def _listing(self, frame: _Frame, part: Logged, process: str, number: int) -> Listing:
        name = frame.name.removeprefix("torch_dynamo_") + (f"_part_{number}" if number else "")
        signature = {"function": frame.place and f"{name} at {frame.place}", "run": f"{self._path.name} {process}"}
        guards = tuple(messages.failed_guard(frame.recompiles, frame.site))
        seconds, breaks = (None, ()) if number else (frame.seconds, tuple(frame.breaks))
        invocation = Invocation(seconds=seconds, site=frame.site, signature=signature, breaks=breaks, guards=guards)
        is_whole = (frame.has_ended or frame.place is None) and all(half.code for half in part.halves.values())
        status: CompileStatus = "cached" if frame.is_cached else "complete"
        status = "failed" if frame.error else status if is_whole else "incomplete"
        compile = Compile(
            name,
            self._path,
            "torch",
            Snapshot("", ""),
            status=status,
            process=frame.rank,
            error=frame.error or (None if is_whole else "the log stops before the compile ends"),
            invocation=invocation,
            missing=(_LACKS.format(self._path), *self._damaged[:1]),
        )
        part.facts = frame.parts[0].facts
        opened = cache(partial(Assembly(part, f"{self._path.name}, {name}").completed, compile))
        size = sum(len(text) for _, text in part.start[:1])
        return Listing(name, self._path, "torch", status, frame.rank, size, opened, invocation)


def _take_metrics(frame: _Frame, fields: Mapping[str, Any]) -> None:
    frame.has_ended = True
    if frame.place is None and fields.get("co_name"):
        frame.name, frame.place = str(fields["co_name"]), messages.place_of(fields)
    if given_up := messages.given_up(fields, frame.place):
        frame.breaks[given_up] = None
    spent = fields.get("duration_us")
    frame.seconds = (frame.seconds or 0) + spent / 1e6 if spent else frame.seconds
    frame.failed = fields if fields.get("fail_type") else frame.failed


def _take_text(frame: _Frame, kind: str, payload: str) -> None:
    part = frame.part = frame.part or frame.parts[0]
    if kind == "dynamo_output_graph":
        frame.part, frame.half = Logged([("dynamo", payload)], facts=frame.parts[0].facts), None
        frame.parts = [frame.part]
    elif kind == "optimize_ddp_split_child":
        frame.parts.append(Logged([("dynamo", payload)]))
    elif kind == "before_pre_grad_graph" and frame.parts[1:]:
        frame.part = next((own for own in frame.parts[1:] if len(own.start) == 1 and not own.halves), part)
    elif kind in _START and (kind != "aot_inference_graph" or not part.partition):
        part.start.append((_START[kind], payload))
    elif kind in _PARTS:
        part.partition[_PARTS[kind]] = payload
    elif kind == "fx_graph_runnable":
        part.runnable = part.runnable or payload
    elif kind in _HALVES:
        _half_for(frame, kind, payload).graphs.append((_HALVES[kind], payload))
    elif kind == "inductor_output_code" and frame.half:
        frame.half.code = payload
    elif kind == "inductor_provenance_tracking_node_mappings" and frame.half:
        frame.half.mappings = payload
    elif kind.startswith("fx_graph_cache_") and frame.half:
        frame.is_cached |= kind.endswith("hit")
        with suppress(ValueError, LookupError):
            frame.half.facts["key"] = re.findall(r'"key": "(\w++)"', payload)[0]
            frame.half.facts["precision"] = _PRECISIONS[re.findall(r"cuda_matmul_settings: \('?(\w++)", payload)[0]]


def _half_for(frame: _Frame, kind: str, graph: str) -> Half:
    """The parts of a graph that was cut up compile their backward passes in the opposite order."""
    if frame.half and frame.half.code is None and kind == "inductor_post_grad_graph":
        return frame.half
    part = frame.part or frame.parts[0]
    name = FORWARD if FORWARD not in part.halves else BACKWARD
    if name == BACKWARD:
        waiting = [own for own in frame.parts if FORWARD in own.halves and BACKWARD not in own.halves]
        inputs = _inputs(graph)
        fitting = (own for own in reversed(waiting) if _inputs(own.partition.get(BACKWARD, graph)) == inputs)
        part = next(fitting, part)
    frame.half = part.halves[name] = Half()
    frame.has_ended = False
    return frame.half


def _inputs(graph: str) -> list[str]:
    return re.findall(r'(\w++): "', re.split(r"\):\n", graph, maxsplit=1)[0])
