"""The hooks in Dynamo: each graph that it hands to a backend, its graph breaks, and the guards that failed."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch

from irlens.plugin import Call, PerThread, block_for, call_site, find, guarded, hooked, patched, this_run, torch_dump
from irlens_torch import internals, switches
from irlens_torch.session import Session

messages = torch_dump.messages
SESSION: PerThread[Session | None] = PerThread(None)
_NO_GRAPH = "Dynamo captured no op of this function before its graph break."
_OTHER_BACKEND = "The backend {} did not hand this graph to Inductor as a whole, so it has no passes."


@dataclass
class _Frame:
    """One compile of one function."""

    id: object
    began: float = field(default_factory=time.perf_counter)
    site: str | None = field(default_factory=call_site)
    code: Mapping[str, Any] | None = None
    """Its `co_name`, `co_filename` and `co_firstlineno`."""
    breaks: dict[Any, None] = field(default_factory=dict)
    guards: list[Any] = field(default_factory=list)
    session: Session | None = None
    error: str | None = None
    has_ended: bool = False


@contextmanager
def recording(session: Session | None) -> Iterator[None]:
    """Around a part of a compile. Under `irlens bisect`, the settings that it tries are in force."""
    with SESSION.set_to(session), ExitStack() as stack:
        settings = session.trial.settings if session and session.trial else ()
        if options := {name: switches.CONFIGS[name] for name in settings if name in switches.CONFIGS}:
            stack.enter_context(internals.configured(dict(options)))
        began = time.perf_counter()
        try:
            yield
        except BaseException as error:
            with guarded("finish recording a compile"):
                if session and internals.is_restart(error):
                    session.discard()
                elif session:
                    session.finish(time.perf_counter() - began, error)
            raise
        with guarded("finish recording a compile"):
            if session:
                session.finish(time.perf_counter() - began)


class Dynamo:
    def __init__(self) -> None:
        self._frames: PerThread[_Frame | None] = PerThread(None)
        self._reported: set[object] = set()
        """The breaks that some compile has."""
        self._functions: dict[object, Mapping[str, Any]] = {}
        """By Dynamo's number for them. It does not name a function that it gives up."""

    @contextmanager
    def attached(self) -> Iterator[None]:
        with (
            hooked(find("torch._dynamo.output_graph:OutputGraph"), "call_user_compiler", self._compile, "gm"),
            patched(torch._logging, "trace_structured", self._log),
        ):
            yield

    def _compile(self, call: Call) -> Any:
        session = None
        with guarded("start recording a compile"):
            frame = self._frame()
            frame.code = call["self"].co_fields
            session = frame.session = self._open(frame, call["gm"])
            if session:
                _choose_backend(session, call["self"])
        with recording(session):
            compiled = call.proceed()
            if session and not session.is_claimed:
                session.writer.note(_OTHER_BACKEND.format((session.writer.header.options or {}).get("backend")))
            return compiled

    def _log(self, log: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """A handler on the logger would make PyTorch print every graph."""
        kind = args[0] if args else kwargs.get("name")
        if kind in ("artifact", "dynamo_start", "compilation_metrics"):
            with guarded("record what Dynamo reports"):
                self._take(
                    kind, args[1] if args[1:] else kwargs.get("metadata_fn", dict), kwargs.get("payload_fn", str)
                )
        return log(*args, **kwargs)

    def _take(self, kind: str, metadata: Callable[[], Any], payload: Callable[[], Any]) -> None:
        name = metadata().get("name") if kind == "artifact" else kind
        if name == "dynamo_start":
            self._frame()
        elif name == "recompile_reasons":
            frame, reasons = self._frame(), payload()
            frame.guards = messages.failed_guard([reasons] if isinstance(reasons, str) else reasons, frame.site)
        elif name == "dynamo_graph_break_reason":
            self._frame().breaks[messages.graph_break(payload())] = None
            self._report(self._frame())
        elif name == "compilation_metrics":
            self._end(metadata())

    def _end(self, metrics: Mapping[str, Any]) -> None:
        """The metrics of a backward pass, or of an autotuner, name no function either."""
        number = str(metrics.get("compile_id")).rpartition("/")[0]
        if metrics.get("co_name"):
            self._functions[number] = {name: metrics[name] for name in ("co_name", "co_filename", "co_firstlineno")}
        code = self._functions.get(number, {"co_name": "function"})
        given_up = messages.given_up(metrics, messages.place_of(code) if number in self._functions else None)
        if metrics.get("co_name") or given_up:
            frame = self._frame()
            frame.code, frame.has_ended = frame.code or code, True
            frame.breaks |= {given_up: None} if given_up else {}
            if metrics.get("fail_type"):
                frame.error = messages.failure(metrics, forbids_breaks=internals.forbids_breaks())
            self._report(frame)

    def _frame(self) -> _Frame:
        """Dynamo reports that it gives a function up once it has left that function's compile."""
        frame, current = self._frames.value, internals.compile_id()
        if frame is None or (current is not None and current != frame.id) or (current is not None and frame.has_ended):
            frame = self._frames.value = _Frame(current)
        return frame

    def _report(self, frame: _Frame) -> None:
        if not frame.has_ended:
            return
        if frame.session is None and not frame.error and messages.is_pytorchs(messages.place_of(frame.code or {})):
            return
        if frame.session is None and (frame.error or not self._reported.issuperset(frame.breaks)):
            frame.session = self._open(frame, None)
        self._reported.update(frame.breaks)
        if (session := frame.session) and session.writer.directory.exists():
            session.writer.header.breaks = [found._asdict() for found in frame.breaks]
            session.writer.header.seconds = None
            if frame.error and session.writer.header.status != "failed":
                session.writer.header.status, session.writer.header.error = "failed", frame.error
            session.finish(time.perf_counter() - frame.began)

    def _open(self, frame: _Frame, module: Any) -> Session | None:
        code = frame.code or {}
        name = str(code.get("co_name")).removeprefix("torch_dynamo_")
        resumed = name.removeprefix("resume_in_").rpartition("_at_")[0] if name.startswith("resume_in_") else None
        if (block := block_for(name) or (block_for(resumed) if resumed else None)) is None:
            return None
        session = Session(block, name)
        header = session.writer.header
        header.site, header.guards = frame.site, [found._asdict() for found in frame.guards]
        header.breaks = [found._asdict() for found in frame.breaks]
        header.signature = {"function": f"{name} at {messages.place_of(code)}", **this_run()}
        if module is None and not frame.error:
            session.writer.note(_NO_GRAPH)
        empty = torch_dump.steps.UNFINISHED if frame.error else torch_dump.steps.NO_GRAPH
        is_open = session.open_with(empty) if module is None else session.open(module)
        return session if is_open else None


def _choose_backend(session: Session, output_graph: Any) -> None:
    for setting in session.trial.settings if session.trial else ():
        if setting in switches.BACKENDS:
            internals.use_backend(output_graph, setting)
        if session.trial:
            session.trial.applied(switches.how_to_set(setting))
    session.writer.header.options = {"backend": internals.backend_name(output_graph)}
