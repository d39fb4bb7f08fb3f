"""What XLA dumps into `raw/` during one compile: asking for it, and tidying it into passes afterwards."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jaxlib

from irlens.plugin import CompileWriter, DumpGuard, Level, Pass, Snapshot, counted, describe, log_entry, warn, xla_dump
from irlens_xla import caches, dump_options, emitters, internals, links, names
from irlens_xla.autotuning import AutotunerFiles, without_empty_choices
from irlens_xla.messages import Messages
from irlens_xla.withholding import withhold_constants

if TYPE_CHECKING:
    from irlens_xla.profile import Profile
    from irlens_xla.user_dump import UserDump

_UNASKED = ("ir-no-opt.ll", ".o")
"""No question reads them, and on a CPU they are two files in three."""


class RawDump:
    def __init__(
        self,
        writer: CompileWriter,
        user: UserDump | None,
        name: str,
        compiled_name: str,
        harmless: str,
        autotuner: AutotunerFiles | None,
    ) -> None:
        """`user` is the user's own dump, which is served from this one. `compiled_name` is `name`, or its stand-in.

        `harmless` is as `harmless_files` gives it. `autotuner` is for a compile for a GPU.
        """
        self._harmless, self._autotuner = harmless, autotuner
        self._writer, self._user, self._name, self._compiled_name = writer, user, name, compiled_name
        self._directory = writer.raw_directory
        is_utf_8 = not any("\ud800" <= each <= "\udfff" for each in str(self._directory))
        self._link = links.link_to(self._directory) if user or not is_utf_8 else None
        self._profile = self._start_profile() if writer.level == "timed" else None
        self._logs_kernels = False
        self.kernel_logs: dict[str, list[Path]] = {}
        """By kernel, once it is stored."""
        self._pipelines: Sequence[xla_dump.TimedPipeline] = ()
        self._pass_regex = dump_options.PASS_REGEX[writer.level]
        if user and user.pass_regex not in ("", self._pass_regex):
            # The user's own dump needs more passes than this level does.
            self._pass_regex = ".+"

    def options(self, users: Any, *, constants: bool, kernels: bool) -> Any:
        """A copy of the compile options that makes XLA dump here. `kernels` asks for the logs of its emitters."""
        self._logs_kernels = kernels
        snapshots = self._user is not None
        more = self._autotuner.options(self._dump_to) if self._autotuner else {}
        return dump_options.dumping(
            users, self._dump_to, self._pass_regex, more, constants=constants, snapshots=snapshots, kernels=kernels
        )

    @property
    def guard(self) -> DumpGuard:
        return DumpGuard(self._dump_to, self._harmless, os.path.abspath(self._user.directory) if self._user else "")

    def stop_profile(self) -> None:
        if self._profile:
            self._pipelines = self._profile.stop(self._compiled_name)

    def store(self, frontend: Snapshot, error: BaseException | None, messages: Messages) -> None:
        if self._autotuner:
            self._autotuner.collect(self._directory)
        writer, files = self._writer, xla_dump.files_below(self._directory)
        self._serve_user({name: path for name, path in files.items() if name not in (xla_dump.CHOICES, xla_dump.TIMES)})
        writer.check_files()
        if self._harmless:
            self._withhold_constants(files)
        if self._logs_kernels:
            self.kernel_logs = emitters.by_kernel(files, self._compiled_name)
            files = {name: path for name, path in files.items() if not emitters.pipeline_of(name)}
        if self._compiled_name != self._name:
            names.restore(files.values(), self._name)
        recorded = xla_dump.read_recorded(files, frontend, writer.level, xla_dump.read_fresh, self._pipelines)
        logs, writer.header.warnings = messages.assign(recorded.spans, is_exact=writer.level == "all")
        writer.header.options = recorded.options
        if self._profile and recorded.is_timed:
            writer.header.lists_no_ops, writer.header.codegen_seconds = True, self._profile.seconds_after_passes
        elif self._profile and recorded.is_whole:
            self._go_untimed("changed", f"XLA's profile {recorded.fault_of_profile}")
        self._add_passes(xla_dump.with_logs(recorded.passes, logs), error)
        is_brief = writer.level == "final" and error is None
        for name, path in without_empty_choices(recorded.artifacts, self._directory).items():
            if not (is_brief and name.endswith(_UNASKED)):
                writer.artifact(name, path, is_code=name in recorded.code)
        if writer.stopped:
            return
        if cause := messages.write_error(self._dump_to):
            writer.lose(f"XLA could not write all of its dump: {cause}")
        elif error is None and not recorded.is_whole:
            writer.lose("files of XLA's dump are missing or cut short, and XLA gave no reason")

    @property
    def _dump_to(self) -> str:
        return str(self._link or self._directory)

    def _start_profile(self) -> Profile | None:
        from irlens_xla.profile import Profile

        if not internals.HAS_USABLE_PROFILER:
            obstacle = f"the profiler of jaxlib {jaxlib.__version__} cannot be used"
        elif caches.follows_profiles():
            obstacle = "profile-guided compilation needs the profiler"
        elif self._user and self._user.pass_regex not in ("", ".*"):
            obstacle = "your own xla_dump_hlo_pass_re makes XLA print every pass"
        elif profile := Profile.start():
            return profile
        else:
            obstacle = "the profiler is in use"
        self._go_untimed("all", obstacle)
        return None

    def _go_untimed(self, level: Level, reason: str) -> None:
        self._writer.fall_back(level)
        warn("not-timed", f"{reason}, so {self._name} is recorded at level {level}, with no durations.")

    def _serve_user(self, files: dict[str, Path]) -> None:
        if self._user and self._link:
            try:
                links.redirect(self._link, Path(self._user.directory))
                self._user.serve(files, self._pass_regex)
            except OSError as failure:
                warn("write-failed", f"cannot copy XLA's dump to {self._user.directory}: {failure}.", about="user")

    def _withhold_constants(self, files: dict[str, Path]) -> None:
        try:
            withheld = withhold_constants(files.values(), self._harmless)
        except OSError as failure:
            self._writer.lose(f"a write failed: {failure.strerror}")
            return
        if code := [path for path in withheld if path.suffix in (".ll", ".ptx")]:
            self._writer.note(
                f"Of {counted(len(code), 'file')} of optimized code only a digest is kept, since a large constant is "
                "built into it. To keep it all, record with --constants."
            )

    def _add_passes(self, passes: Sequence[Pass], error: BaseException | None) -> None:
        """A pass with no output failed only if the compile did. Otherwise its file is lost."""
        for step in passes:
            if step.after is not None:
                self._writer.add(step)
            elif error is not None:
                self._writer.add(replace(step, log=log_entry("error", describe(error))))
