"""The recording of one graph: from Dynamo's output, through autograd, to the code of its two halves."""

from __future__ import annotations

import itertools
import json
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch

from irlens.plugin import (
    ALL_PASSES,
    Block,
    CompileWriter,
    Pass,
    Snapshot,
    describe,
    environment,
    guarded,
    log_entry,
    torch_dump,
)
from irlens_torch import internals, switches
from irlens_torch.printer import Printer
from irlens_torch.scheduler import Schedule
from irlens_torch.stale import STALE, without_stale_lines

graphs, steps = torch_dump.graphs, torch_dump.steps
_VARIABLES = ("TORCHINDUCTOR_FORCE_DISABLE_CACHES", "NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "CXX")
_CACHED = "This compile came from Inductor's cache, which keeps its last graph and its code, and not its passes."


class Session:
    def __init__(self, block: Block, name: str) -> None:
        rank, processes = internals.rank_and_size()
        self.block, self.writer = block, CompileWriter(block.settings, name, "torch", process=rank)
        self.writer.set_level("final" if self.writer.level == "final" else "all")
        self.trial = self.writer.offer(switches.SWITCHES)
        header = self.writer.header
        header.cache_bypassed = block.settings.bypasses_caches(processes) or self.trial is not None
        header.versions, header.environment = {"torch": str(torch.__version__)}, environment(*_VARIABLES)
        self.printer = Printer(keeps_constants=block.settings.constants)
        self.module: Any = None
        """The graph that the passes are working on."""
        self.name = graphs.CAPTURED
        """What that graph is."""
        self.stage = ""
        self.schedule: Schedule | None = None
        self.code: str | None = None
        """Of the half that is being compiled."""
        self.running = ""
        """The name of the innermost pass."""
        self.is_claimed = False
        """Whether Inductor has got the graph."""
        self.is_in_stage = self.is_generating = self.is_cached = False
        self.parts = itertools.count(1)
        """Numbers the graphs that a backend cuts this one into."""
        self.taken: set[str] = set()
        """The names of the forward pass's kernels."""
        self._latest = Snapshot("", "")
        self._nested: list[list[Pass]] = []
        """For each pass that is running, those that ran inside it."""
        self._fork, self._branch = "", ""
        self._halves: dict[str, str] = {}
        self._is_new_branch = False

    @property
    def has_passes(self) -> bool:
        return self.writer.level == "all" and not self.writer.stopped

    def guarded(self, what: str) -> Any:
        """After a fault, the dump would lack a step and not say so."""
        return guarded(what, self._report)

    def _report(self, what: str, error: Exception) -> None:
        self.writer.stop(f"irlens could not {what}")
        with guarded(what):
            raise error

    def open(self, module: Any, name: str = graphs.CAPTURED) -> bool:
        self.module, self.name = module, name
        return self.open_with(self.printer.text(module, name))

    def open_with(self, text: str) -> bool:
        self._latest = Snapshot(self.writer.header.name, text, language=torch_dump.FX)
        return self.block.open(self.writer, self._latest)

    def describe(self, inputs: Sequence[Any]) -> None:
        """Once Inductor has begun, so that the options of its `mode` are in force."""
        header = self.writer.header
        header.options = {**(header.options or {}), **internals.options()}
        self._describe_device(value.device for value in inputs if isinstance(value, torch.Tensor))

    def _describe_device(self, devices: Iterable[Any]) -> None:
        header = self.writer.header
        device = next((own for own in devices if own.type != "cpu"), torch.device("cpu"))
        gpu = internals.gpu_properties(device.index) if device.type == "cuda" else None
        header.target = f"cuda: {gpu['name']}" if gpu else device.type
        if gpu:
            self.writer.artifact(steps.DEVICE, json.dumps(gpu, indent=2) + "\n")

    def enter(self, module: Any, name: str, stage: str, since: str = steps.UNNAMED) -> None:
        """Go on with another graph, or in another stage. `since` names what has changed the graph."""
        self.module, self.name, self.stage = module, name, stage
        if self.has_passes:
            self.catch_up(self.printer.text(module, name), since)

    def catch_up(self, text: str, name: str = steps.UNNAMED) -> None:
        if text != self._latest.text() and not self._nested:
            is_real = name not in (steps.UNNAMED, steps.RESHAPES)
            self._add(Pass(name, self._latest, self._snapshot(text), kind="real" if is_real else "synthetic"))

    def run(self, name: str, proceed: Callable[[], Any], printed: Callable[[Any], str]) -> Any:
        """Record a pass. `printed` gives the text of the IR from the pass's result, or from None before it."""
        step = None
        with self.guarded("announce a pass"):
            text = printed(None)
            self.catch_up(text)
            step = Pass(name, self._snapshot(text), None, stage=self.stage)
            if not self._nested:
                self.writer.running(self._placed(step))
        inner: list[Pass] = []
        self._nested.append(inner)
        outer, self.running = self.running, name
        began, result, log = time.perf_counter(), None, ""
        try:
            return (result := proceed())
        except BaseException as error:
            log = log_entry("error", describe(internals.cause_of(error)))
            raise
        finally:
            seconds = time.perf_counter() - began
            self._nested.pop()
            self.running = outer
            with self.guarded("record a pass"):
                if step:
                    after = None if log else self._snapshot(printed(result))
                    self._add(replace(step, after=after, nested=tuple(inner), seconds=seconds, log=log))

    def skips(self, name: str, *, is_pattern: bool = False) -> bool:
        if self.trial is None or not self.trial.skips(name):
            return False
        self.trial.applied(switches.how_to_skip(name, is_pattern=is_pattern))
        return True

    def part(self, forward: Any, backward: Any) -> None:
        self.stage, self._halves[graphs.BACKWARD] = steps.PARTITION, self.printer.text(backward, graphs.BACKWARD)
        self.writer.note(steps.NOT_COMPILED)
        if self.has_passes:
            self._halves[graphs.FORWARD] = self.printer.text(forward, graphs.FORWARD)
            both = "\n".join(self._halves[name] for name in (graphs.FORWARD, graphs.BACKWARD))
            self._fork = self._add(Pass(steps.PARTITION, self._latest, self._snapshot(both)))

    def begin_half(self, module: Any, name: str) -> None:
        self.schedule, self.code, self.is_generating = None, None, False
        if name == graphs.BACKWARD and steps.NOT_COMPILED in self.writer.header.notes:
            self.writer.header.notes.remove(steps.NOT_COMPILED)
        if self._fork:
            self._branch, self._latest, self._is_new_branch = name, self._snapshot(self._halves[name]), True
            self.module, self.name = module, name
        else:
            self.enter(module, name, "joint_graph")
        self.stage = "post_grad"

    def end_half(self, compiled: Any) -> None:
        """`compiled` is None if that failed."""
        if self.code is not None:
            printed = self.schedule.printed if self.schedule else self.printer.parsed(self.module, self.name)
            provenance = self.schedule.provenance if self.schedule else torch_dump.Provenance()
            self._add_program(self.code, printed, provenance, compiled)
        self.module = self.schedule = self.code = None
        self.is_generating = False
        self.printer.forget()

    def add_cached(self, compiled: Any, name: str, note: str = _CACHED) -> None:
        self.is_cached, self.writer.header.cache_bypassed = True, False
        self.writer.note(note)
        if self.writer.header.target is None:
            self._describe_device(map(torch.device, compiled.device_types))
        self.writer.set_level("final")
        text = without_stale_lines(compiled.inductor_post_grad_graph_str)
        self.writer.note(STALE if text != compiled.inductor_post_grad_graph_str else None)
        printed, _ = torch_dump.graphs_in(text, name, self.printer.facts)
        self._add_program(compiled.source_code, printed, torch_dump.Provenance(), compiled)

    def _add_program(
        self, code: str, printed: Sequence[graphs.Graph], provenance: torch_dump.Provenance, compiled: Any
    ) -> None:
        name, facts = printed[0].name, printed[0].facts
        facts["precision"] = internals.matmul_precision()
        facts |= {"casts": "emulated"} if internals.inductor_config().emulate_precision_casts else {}
        facts |= {"key": key} if (key := getattr(compiled, "_fx_graph_cache_key", None)) else {}
        program = torch_dump.program(code, printed, provenance, self.taken)
        for file, text in torch_dump.files_of(name, code, program).items():
            self.writer.artifact(file, text, is_code=file.endswith(".py"))
        if program is None and self.has_passes:
            self.writer.note("irlens does not read the calls of this wrapper, so the final IR is the scheduler's.")
            return
        self.writer.note(torch_dump.INFERRED if program and program.is_inferred else None)
        self.taken.update(node.name for node in (program.graphs[0].nodes if program else ()))
        self._halves[name], self.stage = program.text if program else graphs.text_of(printed), steps.CODEGEN
        halves = [name] if self._fork else sorted(self._halves, reverse=True)
        after = self._snapshot("\n".join(map(self._halves.__getitem__, halves)))
        self._add(Pass(steps.CODEGEN if self.has_passes else ALL_PASSES, self._latest, after))

    def finish(self, seconds: float, error: BaseException | None = None) -> None:
        """More may follow: the backward pass, and the breaks that Dynamo reports at its end."""
        header = self.writer.header
        header.seconds = round((header.seconds or 0) + seconds, 6)
        self.printer.forget()
        self.module = None
        if error or header.status == "failed":
            self.writer.finish("failed", internals.cause_of(error) if error else header.error)
        else:
            self.writer.finish("cached" if self.is_cached else "complete")

    def discard(self) -> None:
        self.writer.stop("Dynamo traced the function again")
        self.block.recorded -= 1
        shutil.rmtree(self.writer.directory, ignore_errors=True)

    def _placed(self, step: Pass) -> Pass:
        """The first pass of each half follows the partitioner."""
        step = replace(step, stage=step.stage or self.stage)
        return replace(step, follows=self._fork, branch=self._branch) if self._is_new_branch else step

    def _add(self, step: Pass) -> str:
        if self._nested:
            self._nested[-1].append(step)
            return ""
        number = self.writer.add(self._placed(step))
        self._latest, self._is_new_branch = step.after or self._latest, False
        return number

    def _snapshot(self, text: str) -> Snapshot:
        if text == self._latest.text():
            return self._latest
        language = torch_dump.INDUCTOR if text.startswith("schedule") or "\nschedule " in text else torch_dump.FX
        return Snapshot(self.writer.header.name, text, language=language)
