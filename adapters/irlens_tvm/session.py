"""The recording of one TVM compile."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from types import FrameType
from typing import Any, NamedTuple

from irlens.plugin import (
    ALL_PASSES,
    FRONTEND,
    PYTHON,
    TVM,
    Block,
    CompileWriter,
    Header,
    Pass,
    Snapshot,
    Stderr,
    Switches,
    describe,
    environment,
    guarded,
    is_bisecting,
    log_entry,
)
from irlens_tvm import switches
from irlens_tvm.code import source_of, suffix_for
from irlens_tvm.entry import function_names, options_of, signature, target_of
from irlens_tvm.internals import address, ffi, tvm
from irlens_tvm.messages import PassLog
from irlens_tvm.printer import Printer
from irlens_tvm.tables import without_tables, without_tables_in_code
from irlens_tvm.tracker import PassTracker

_VARIABLES = ("NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS", "TVM_CUDA_COMPILE_MODE", "TILELANG_DEFAULT_TARGET")
_OTHER_CODE = (
    "The program ran a cached kernel, and lowering it again gave other code: a callback or a setting has changed. "
    "The device code is the cached kernel's, and the passes may differ from those that made it."
)


class Compiler(NamedTuple):
    """What differs between TVM itself and a compiler that is built on it."""

    name: str = "tvm"
    phase: Callable[[], str] = str
    """Gives the pipeline's name for a pass that runs in no named pipeline."""
    describe: Callable[[Header], None] = lambda header: None
    """Adds to the manifest, once that has the target and the options."""
    identify: Callable[[CompileWriter], None] = lambda writer: None
    """Adds to the manifest what the stack tells, as the compile begins."""
    users_name: Callable[[str], str] = str
    """A function's name without what the compiler has added to it."""
    groups_kernels: bool = False
    """Whether one build can lower several kernels, each of which is a compile."""
    offer: Callable[[], Switches] = switches.switches
    """What `irlens bisect` may switch off."""
    how_to_configure: str | None = None
    """For a compiler that opens its own `PassContext`: how its user sets the configs `{}`."""
    running_code: str | None = None
    """If this compile only repeats that of a cached kernel, the device code of that kernel."""


class _Output(NamedTuple):
    pass_id: str
    name: str
    address: int
    digest: str
    functions: frozenset[str]


class Session:
    """It listens to a `PassTracker`. At level `final` the tracker gets no texts, and only the ends are printed."""

    def __init__(self, block: Block, name: str, compiler: Compiler) -> None:
        self.block, self._name = block, name
        self.compiler = compiler
        self._error: BaseException | None = None
        self.writer = CompileWriter(block.settings, name, compiler.name)
        self._stderr = Stderr(self.writer)
        self._conceal: Callable[[str], str] = str if block.settings.constants else without_tables
        self._printer = Printer(with_sources=True, conceal=self._conceal)
        self.is_brief = self.writer.level == "final"
        self._frontend = Snapshot("frontend", "", language=PYTHON)
        self.tracker = PassTracker(self._snapshot, self.started, self.finished)
        self._outputs: list[_Output] = []
        self._follows = FRONTEND
        self._ends: dict[str, Any] = {}
        """By the id of a branch's last pass, its output, or the snapshot of that."""
        self._failure: Pass | None = None
        self._input: Any = None
        self._last_output: Any = None
        """At level `final`. Holding it keeps its address its own."""
        self._input_functions: frozenset[str] = frozenset()
        self._context: Any = None
        self._code: set[str] = set()
        self._running: PassLog | None = None
        self.seconds = 0.0
        self._trial = self.writer.offer(compiler.offer()) if is_bisecting() else None
        self._configured = ExitStack()

    def open(self, mod: Any, earlier: Session | None = None) -> bool:
        """`earlier` is the last compile on this thread."""
        self._frontend = self._printer.snapshot(mod)
        self._outputs.append(_Output(FRONTEND, "", address(mod), self._snapshot(mod).digest, function_names(mod)))
        self.writer.header.versions = {"tvm": tvm.__version__, "tvm-ffi": ffi.__version__}
        self.writer.header.environment = environment(*_VARIABLES)
        with guarded("describe a compile"):
            self.writer.header.signature = signature(mod, self._name)
            if self.writer.header.signature and earlier and mod.same_as(earlier._last_output):
                self.writer.header.signature["continues"] = True
            self.compiler.identify(self.writer)
        return self.block.open(self.writer, self._frontend)

    def continues_with(self, mod: Any) -> bool:
        """Whether `mod` came out of one of this compile's passes."""
        known = [output for output in self._outputs[1:] if output.address == address(mod)]
        return not self.is_brief and any(output.digest == self._snapshot(mod).digest for output in known)

    def configure(self) -> None:
        """Set the options that `irlens bisect` asks for, until the compile ends."""
        if self._trial and self._trial.options:
            self._configured.enter_context(switches.configured(self._trial.options))
            how = self.compiler.how_to_configure or "compile under tvm.transform.PassContext(config={})."
            self._trial.applied(how.format(self._trial.options))

    def skips(self, info: Any, caller: FrameType) -> bool:
        takes_context = not self.compiler.how_to_configure
        return bool(self._trial and switches.skips(self._trial, info, caller, takes_context=takes_context))

    def started(self, step: Pass, mod: Any) -> None:
        self._describe(mod)
        last = self._outputs[-1]
        # Only the texts could show an edit in place between two passes, and level `final` has none.
        self._input_functions = (
            last.functions if self.is_brief and last.address == address(mod) else function_names(mod)
        )
        self._follows = self._producer(step, mod, self._input_functions)
        self._input = mod if self.is_brief else None
        if not self.is_brief:
            self.writer.running(self._placed(step))
        elif len(self._outputs) == 1:
            self.writer.running(Pass(ALL_PASSES, self._frontend, None))
        # At level `final`, one log serves all passes.
        self._running = self._running or PassLog(self._stderr)

    def finished(self, step: Pass, mod: Any) -> None:
        log = "" if self.is_brief else self._end_log()
        if step.after is None and self._error is not None:
            log += log_entry("error", self._conceal(describe(self._error)))
        pass_id = str(len(self._outputs))
        after = step.after.digest if step.after else ""
        self._outputs.append(_Output(pass_id, step.name, address(mod) if step.after else 0, after, function_names(mod)))
        if not self.is_brief:
            self.writer.add(replace(self._placed(step), log=log))
        elif step.after is None:
            self._failure = Pass(step.qualified_name, self._printer.snapshot(self._input), None, log=log)
        else:
            earlier = self._outputs[int(self._follows)]
            if earlier.functions <= self._input_functions:
                self._ends.pop(earlier.pass_id, None)
            self._ends[pass_id] = self._last_output = mod

    def unwind(self, depth: int, error: BaseException | None) -> None:
        """Record the running passes that are nested deeper than `depth` as failed with `error`."""
        self._error = error
        self.tracker.fail_to(depth)
        self._error = None

    def print_ends(self) -> None:
        """At level `final`, print the end of each branch. It only reads, so code generation can run meanwhile."""
        for pass_id, mod in self._ends.items():
            if not isinstance(mod, Snapshot) and len(mod.functions):
                self._ends[pass_id] = self._printer.snapshot(mod)

    def generated(self, built: Any, target: Any, role: str, seconds: float) -> None:
        """Keep the source of a module that code generation built."""
        self.writer.header.codegen_seconds = round((self.writer.header.codegen_seconds or 0) + seconds, 6)
        source, running = source_of(built), self.compiler.running_code
        # A backend may wrap the device code in a launcher.
        if running and role == "device" and isinstance(source, str) and source.strip() not in running:
            self.writer.note(_OTHER_CODE)
            source = running
        self.code(source, role, target)

    def code(self, source: str | bytes, role: str, target: Any) -> None:
        if source:
            name = role + suffix_for(target)
            name = f"{len(self._code) + 1}_{name}" if name in self._code else name
            self._code.add(name)
            if not self.block.settings.constants:
                source = without_tables_in_code(source, suffix_for(target))
            self.writer.artifact(name, source, is_code=True)

    def finish(self, error: BaseException | None) -> None:
        """Write what is pending, and finish the manifest. More passes may follow."""
        self._configured.close()
        log = self._end_log()
        self.print_ends()
        for end in self._ends.values():
            if isinstance(end, Snapshot):
                self.writer.add(Pass(ALL_PASSES, self._frontend, end, log=log, follows=FRONTEND))
                log = ""
        self.writer.header.warnings += Pass(ALL_PASSES, self._frontend, None, log=log).warnings
        if self._failure:
            self.writer.add(self._failure)
        self._ends, self._failure = {}, None
        self.writer.header.seconds = round(self.seconds, 6)
        self.compiler.describe(self.writer.header)
        self.writer.finish("failed" if error else "complete", error and self._conceal(describe(error)))

    def abandon(self, reason: str) -> None:
        self._end_log()
        self.writer.stop(reason)
        self.writer.finish("incomplete")

    def _end_log(self) -> str:
        running, self._running = self._running, None
        return self._conceal(running.end()) if running else ""

    def _snapshot(self, mod: Any) -> Snapshot:
        return self._frontend if self.is_brief or self.writer.stopped else self._printer.snapshot(mod)

    def _placed(self, step: Pass) -> Pass:
        return replace(step, pipeline=step.pipeline or self.compiler.phase(), follows=self._follows)

    def _producer(self, step: Pass, mod: Any, functions: frozenset[str]) -> str:
        """The id of the pass that produced `mod`, or else of the last pass whose output shares functions with it."""
        # TileLang's checkers all read one module, yet run in a row. Two filters on one module are a fork.
        forks = (self._outputs[-1].name, step.name) in TVM.conventions.forks
        outputs = [output for output in self._outputs[: -1 if forks else None] if output.address]

        def likeness(output: _Output) -> tuple[bool, ...]:
            same = output.digest == step.before.digest and output.functions == functions
            latest = output is outputs[-1]
            return (same and (latest or output.address == address(mod)), same, bool(output.functions & functions))

        return outputs[-1].pass_id if likeness(outputs[-1])[0] else max(reversed(outputs), key=likeness).pass_id

    def _describe(self, mod: Any) -> None:
        header, context = self.writer.header, tvm.transform.PassContext.current()
        is_new = self._context is None or not context.same_as(self._context)
        if is_new:
            self._context, header.options = context, options_of(context) | (header.options or {})
        if header.target is None and (is_new or self._outputs[-1].name == "BindTarget"):
            header.target = target_of(mod)
