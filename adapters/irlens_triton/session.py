"""The recording of one Triton compile: its stages, the passes in them, and the code."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from irlens.plugin import (
    ALL_PASSES,
    MLIR,
    Block,
    CompileWriter,
    Pass,
    Snapshot,
    Stderr,
    concealer,
    guarded,
    log_entry,
    mlir_log,
    warn,
)
from irlens_triton import constants, switches
from irlens_triton.description import constants_of
from irlens_triton.pipelines import Part, Pipelines, Unsplittable

_CODE = ("llir", "ptx", "amdgcn")
_BINARY = "cubin"
_ASSEMBLERS = (_BINARY, "hsaco")
_LLVM_FUNCTION = "\n  llvm.func "


class Session:
    def __init__(self, block: Block, name: str, source: Any) -> None:
        self.block, self._name, self._source = block, name, source
        self.writer = CompileWriter(block.settings, name, "triton")
        self.writer.set_level("final" if self.writer.level == "final" else "all")
        self.bypasses_cache = self.writer.header.cache_bypassed = block.settings.bypasses_caches()
        # The name of a function that a kernel calls holds the `constexpr`s that it is called with.
        self._without_credentials = concealer(constants_of(source))
        self.pipelines = Pipelines()
        self.stage = ""
        """The one that is running, or that failed."""
        self.has_stages = False
        """False if the cache answered."""
        self.is_repetition = False
        """Whether irlens runs the stages, for a kernel that the program already has."""
        self._stderr = Stderr(self.writer)
        self._frontend: Snapshot | None = None
        self._latest = Snapshot("", "")
        self._printed = ""
        """The text of `_latest`, before anything was taken out of it."""
        self._module: Any = None
        """At level `final`, what the passes so far have made. It is printed at the end."""
        self._log = ""
        self._has_failed_pass = self._has_next = self._has_whole_ptx = False
        self._began = self._passes_ended = time.perf_counter()

    @property
    def splits(self) -> bool:
        return self.writer.level == "all" and self._frontend is not None and not self.writer.stopped

    def restart_clock(self) -> None:
        self._began = self._passes_ended = time.perf_counter()

    def begin(self, frontend: str) -> bool:
        """Start the dump, unless a stage is to do that. False if it cannot be written."""
        return self._open(self._snapshot(frontend))

    def run_stage(self, name: str, stage: Callable[..., Any], module: Any, /, *args: Any, **kwargs: Any) -> Any:
        self.stage = name
        if self._frontend is None:
            with guarded("start recording a compile"):
                self._open(self._snapshot(module))
        began = time.perf_counter()
        result = stage(module, *args, **kwargs)
        self.stage = ""
        with guarded("keep the output of a stage"):
            ended = time.perf_counter()
            self.writer.header.codegen_seconds = round(ended - self._passes_ended, 6)
            if name in _ASSEMBLERS:
                self.writer.header.assembler_seconds = round(ended - began, 6)
            if name == _BINARY:
                self._keep_binary(result)
            elif name in _CODE or (name == "ttgir" and self.writer.level == "final"):
                self._keep(name, str(result))
        return result

    def run_passes(self, run: Callable[..., Any], manager: Any, module: Any, /, *args: Any) -> None:
        """`run` is the manager's own method."""
        parts, is_known = [Part(ALL_PASSES, manager, "")], False
        with guarded("split a pipeline"):
            if is_known := self.splits:
                # Python may have edited the module, or read another from a file.
                self._snapshot(module)
                parts = self._split(manager, module) or parts
        try:
            for part in parts:
                self._has_next = part is not parts[-1] and self.writer.trial is None
                if not self._skips(part):
                    self._run_part(part, lambda manager: run(manager, module, *args), module, is_known)
        finally:
            self._module, self._passes_ended = module, time.perf_counter()

    def add_final(self) -> None:
        """At level `final`, record the one step, once no more passes will run."""
        module, self._module = self._module, None
        if self.writer.level == "final" and self._frontend and module is not None:
            final = None if self._has_failed_pass else self._snapshot(module)
            self.writer.add(Pass(ALL_PASSES, self._frontend, final, log=self._log))

    def keep_log(self, name: str, text: str) -> None:
        if self._frontend is not None:
            self.writer.artifact(name, self._conceal(text))

    def finish(self, error: BaseException | None) -> None:
        self.writer.header.seconds = round(time.perf_counter() - self._began, 6)
        has_frontend = self._frontend is not None
        if not has_frontend and not self._open(self._source_text()):
            return
        log = self._diagnostics(self._stderr.close())
        self.writer.header.warnings += Pass("", self._latest, None, log=log).warnings
        self.add_final()
        if not isinstance(error, Exception):
            self.writer.finish("failed" if error else "complete", error)
            return
        culprit = "" if self._has_failed_pass else f"{self._culprit(has_frontend)} raised "
        self.writer.finish("failed", self._conceal(f"{culprit}{type(error).__name__}: {error}"))

    def finish_hit(self, kernel: Any) -> None:
        """A cached kernel has the frontend, the output of each stage and the code, but not the last MLIR."""
        self.writer.header.seconds = round(time.perf_counter() - self._began, 6)
        self.writer.header.cache_bypassed = False
        self.writer.set_level("final")
        first = next((kernel.asm[name] for name in ("source", "ttir", "ttgir") if name in kernel.asm), None)
        self._frontend = self._snapshot(first) if first else self._source_text()
        if not self.block.open(self.writer, self._frontend):
            return
        if "ttgir" in kernel.asm:
            self.writer.note("This compile was a hit in Triton's cache, so its final IR is the TTGIR.")
            self.writer.add(Pass(ALL_PASSES, self._frontend, self._snapshot(kernel.asm["ttgir"])))
        for stage in filter(kernel.asm.__contains__, _CODE):
            self._keep(stage, kernel.asm[stage])
        self._keep_binary(kernel.asm.get(_BINARY))
        self.writer.finish("cached")

    def _open(self, frontend: Snapshot) -> bool:
        self._frontend = frontend
        if is_open := self.block.open(self.writer, frontend):
            self._stderr.listen()
        return is_open

    def _snapshot(self, module: Any) -> Snapshot:
        """Over half of the passes change nothing, and comparing texts is cheaper than hashing them."""
        if (printed := str(module)) != self._printed:
            text = self._conceal(printed)
            self._latest = Snapshot(self._name, text, language=MLIR, is_bulky=_LLVM_FUNCTION in text)
            self._printed = printed
        return self._latest

    def _split(self, manager: Any, module: Any) -> list[Part] | None:
        try:
            return self.pipelines.split(manager, module.context)
        except Unsplittable as reason:
            loss = f"The passes of the stage {self.stage} are recorded as one step, since {reason}."
            self.writer.note(loss)
            self.writer.header.lists_no_ops = False
            warn("whole-stage", f"{self._name}: {loss}", about=str(reason))
            return None

    def _skips(self, part: Part) -> bool:
        trial = self.writer.trial
        if trial is None or not trial.skips(part.name):
            return False
        trial.applied(switches.how_to_skip(part.added_by, is_once=not trial.skips_all(part.name)))
        return True

    def _run_part(self, part: Part, run: Callable[[Any], object], module: Any, is_recorded: bool) -> None:
        step = Pass(part.name, self._latest, None, stage=self.stage, kind="synthetic" if "+" in part.name else "real")
        with guarded("announce a pass"):
            if is_recorded or (self._frontend is not None and self._module is None):
                self.writer.running(step)
        began = time.perf_counter()
        try:
            run(part.manager)
        except Exception as error:
            self._has_failed_pass = True
            with guarded("record a pass that failed"):
                log = self._diagnostics(self._stderr.take(), is_failure=True)
                self._end(step, log if "error: " in log else log + log_entry("error", str(error)), is_recorded)
            raise
        seconds = time.perf_counter() - began
        with guarded("record a pass"):
            after = self._snapshot(module) if is_recorded else None
            self._end(replace(step, after=after, seconds=seconds), self._diagnostics(self._stderr.take()), is_recorded)

    def _diagnostics(self, text: str, *, is_failure: bool = False) -> str:
        return mlir_log(self._conceal(text), is_failure=is_failure, is_shared=self._stderr.is_shared)

    def _end(self, step: Pass, log: str, is_recorded: bool) -> None:
        if is_recorded:
            self.writer.add(replace(step, log=log), announces_next=self._has_next and not self._has_failed_pass)
        else:
            self._log += log

    def _keep(self, stage: str, text: str) -> None:
        if self._frontend is not None:
            libraries = (self.writer.header.options or {}).get("extern_libs", ())
            has_data = stage in _CODE and constants.has_users_library(libraries) and not self.block.settings.constants
            kept = self._conceal(constants.in_code(text) if has_data else text)
            self._has_whole_ptx |= stage == "ptx" and kept == text
            self.writer.artifact(f"kernel.{stage}", kept, is_code=stage in _CODE)

    def _keep_binary(self, binary: object) -> None:
        """It holds all that the PTX does, and nothing can be taken out of it."""
        if self._has_whole_ptx and isinstance(binary, bytes):
            self.writer.artifact(f"kernel.{_BINARY}", binary)

    def _conceal(self, text: str) -> str:
        return self._without_credentials(text if self.block.settings.constants else constants.in_ir(text))

    def _source_text(self) -> Snapshot:
        """Stands in for the IR that the frontend did not make."""
        # It imports every language, which a compile that succeeds should not pay for.
        from irlens.plugin import TEXT

        text = getattr(getattr(self._source, "fn", None), "src", None)
        return Snapshot(self._name, self._conceal(text) if text else f"{self._source}\n", language=TEXT)

    def _culprit(self, has_frontend: bool) -> str:
        if self.stage:
            tool = "the assembler" if self.stage in _ASSEMBLERS else "LLVM" if self.stage in _CODE else "Triton"
            return f"{tool}, in the stage {self.stage},"
        return "the frontend" if self.has_stages and not has_frontend else "Triton"
