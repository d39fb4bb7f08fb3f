"""The recording of one XLA compile: XLA dumps into `raw/`, and that is tidied into passes afterwards."""

from __future__ import annotations

import re
import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import jaxlib

from irlens_instrument.dumps import locations, manifest, xla, xla_log
from irlens_instrument.dumps.model import ALL_PASSES, CompileStatus, Level, Pass, log_entry
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.dumps.xla_timing import TimedPipeline, skips_passes
from irlens_instrument.record.blocks import Block
from irlens_instrument.record.patching import Call
from irlens_instrument.record.problems import describe, guarded, warn
from irlens_instrument.record.writer import CompileWriter
from irlens_xla import caches, dump_options, internals, links, names
from irlens_xla.frontend import frontend_text
from irlens_xla.messages import Messages
from irlens_xla.profile import Profile
from irlens_xla.signature import signature
from irlens_xla.surroundings import surroundings
from irlens_xla.user_dump import UserDump
from irlens_xla.user_flags import UserFlags


class Session:
    def __init__(self, block: Block, name: str, *, cache_bypassed: bool) -> None:
        self._block, self._name = block, name
        self._writer = CompileWriter(block.settings, name, "xla", ".hlo", internals.process()[0])
        self._writer.fields["cache_bypassed"] = cache_bypassed
        self._set_level(self._writer.level)
        self._frontend = Snapshot("frontend", "")
        self._user: UserDump | None = None
        """The user's own dump, if it must be served from this one."""
        self._link: Path | None = None
        self._pass_regex: str | None = None
        """None unless XLA dumps into `raw/`."""
        self._profile: Profile | None = None
        self._module_name = name

    def open(self, module: Any, backend: Any, devices: Any) -> bool:
        self._block.agree_on_path(lambda name: internals.first_proposal("irlens/recording", name))
        self._frontend = Snapshot("frontend", frontend_text(module, constants=self._block.settings.constants))
        with guarded("describe a compile"):
            self._writer.fields |= surroundings(backend, devices)
            self._writer.fields["signature"] = signature()
        return self._block.open(self._writer, self._frontend, ".mlir")

    def record(self, call: Call) -> Any:
        """Run XLA, and return the program's executable."""
        obstacle = None
        with guarded("read XLA's flags"):
            self._user = UserDump.of(UserFlags(call["options"]))
            obstacle = self._reason_for_second_compile()
        return self._compile_twice(call, obstacle) if obstacle else self._compile(call, call["module"])

    def record_result(self, executable: Any, *, is_cached: bool) -> None:
        """For a compile of which only the executable was seen."""
        if is_cached and caches.follows_profiles():
            self._writer.note(caches.PROFILES_NOTE)
        self._close(executable, None, "cached" if is_cached else "complete", Messages(self._writer.directory))

    def dumping(self, options: Any) -> Any:
        """A copy of the compile options that makes XLA dump."""
        if self._user and (self._user.excludes_passes or not self._user.is_redirectable):
            self._leave_to_user(self._user)
            return options
        if self._user and not self._user.wants(self._name):
            self._user = None
        if self._writer.level == "timed":
            self._start_profile()
        regex = dump_options.PASS_REGEX[self._writer.level]
        if self._user and self._user.pass_regex not in ("", regex):
            # The user's own dump needs more passes than this level does.
            regex = ".+"
        if self._user or not _is_utf8(self._raw):
            self._link = links.link_to(self._raw)
        for text in dump_options.hidden_by(UserFlags(options)):
            self._writer.note(text)
        constants = self._block.settings.constants
        options = dump_options.dumping(options, self._dump_to, regex, constants=constants, snapshots=bool(self._user))
        self._pass_regex = regex
        return options

    @property
    def _raw(self) -> Path:
        return self._writer.directory / manifest.RAW

    @property
    def _dump_to(self) -> str:
        return str(self._link or self._raw)

    def _reason_for_second_compile(self) -> str | None:
        """What keeps one compile from serving both the program and the recording."""
        # The ranks of a job share their autotuning, and so must compile in step.
        if self._writer.level == "final" or internals.process()[1] > 1:
            return None
        if self._user and self._user.excludes_passes:
            return "XLA dumps none under xla_dump_hlo_unoptimized_snapshots"
        if names.is_too_long(self._name):
            return "XLA loses some of the files of a module whose name is this long"
        return None

    def _compile_twice(self, call: Call, reason: str) -> Any:
        """The program's compile comes first and untouched, so that its dump and its numbering are as ever."""
        level, self._user = self._writer.level, None
        self._writer.note(f"The passes are those of a second compile, made only for recording, since {reason}.")
        self._fall_back("final")
        executable, failure = None, None
        try:
            executable = call.proceed()
        except Exception as error:
            failure = error
        with guarded("compile a second time"):
            module = call["module"]
            if names.is_too_long(self._name):
                self._module_name = names.stand_in(self._name)
                module = internals.renamed(module, self._module_name)
            self._fall_back(level)
            # A failure is in the recording, and the program gets its own.
            with suppress(Exception):
                self._compile(call, module)
        if failure:
            raise failure
        return executable

    def _compile(self, call: Call, module: Any) -> Any:
        options, messages = call["options"], Messages(self._writer.directory)
        executable, error = None, None
        try:
            with ExitStack() as listening:
                with guarded("listen to XLA's warnings"):
                    listening.enter_context(messages.listening())
                with guarded("set XLA's dump options"):
                    options = self.dumping(options)
                executable = self._run_xla(call, module, options)
        except BaseException as raised:
            error = raised
            raise
        finally:
            with guarded("finish recording a compile"):
                self._close(executable, error, "failed" if error else "complete", messages)
        return executable

    def _run_xla(self, call: Call, module: Any, options: Any) -> Any:
        began = time.perf_counter()
        try:
            return call.proceed(module=module, options=options)
        except Exception as error:
            if not (option := dump_options.rejected(error, options, call["options"])):
                raise
        finally:
            self._writer.fields["seconds"] = round(time.perf_counter() - began, 6)
            if self._profile:
                self._profile.mark_end()
        if fewer := dump_options.without(options, option):
            return self._run_xla(call, module, fewer)
        self._pass_regex = self._user = None
        self._fall_back("final")
        message = f"jaxlib {jaxlib.__version__} has no option {option}, so only the first and the last IR are recorded."
        warn("hook-moved", message, about="jaxlib")
        return self._run_xla(call, module, call["options"])

    def _leave_to_user(self, user: UserDump) -> None:
        cause = f"sends XLA's dump to {'stdout' if user.directory == '-' else user.directory}"
        if user.excludes_passes:
            cause = "has xla_dump_hlo_unoptimized_snapshots, under which XLA dumps no pass"
        if self._writer.level != "final":
            warn("foreign-dump", f"XLA_FLAGS {cause}, so only the first and the last IR are recorded.")
        self._user = None
        self._fall_back("final")

    def _start_profile(self) -> None:
        if not internals.HAS_USABLE_PROFILER:
            self._go_untimed("all", f"the profiler of jaxlib {jaxlib.__version__} cannot be used")
        elif caches.follows_profiles():
            self._go_untimed("all", "profile-guided compilation needs the profiler")
        elif self._user and self._user.pass_regex not in ("", ".*"):
            self._go_untimed("all", "your own xla_dump_hlo_pass_re makes XLA print every pass")
        elif (profile := Profile.start()) is None:
            self._go_untimed("all", "the profiler is in use")
        else:
            self._profile = profile

    def _go_untimed(self, level: Level, reason: str) -> None:
        self._fall_back(level)
        warn("not-timed", f"{reason}, so {self._name} is recorded at level {level}, with no durations.")

    def _fall_back(self, level: Level) -> None:
        """On disk at once: should the process die, the level tells the reader what the raw files can show."""
        self._set_level(level)
        self._writer.finish("incomplete")

    def _set_level(self, level: Level) -> None:
        self._writer.level = level
        self._writer.fields |= {"level": level, "lists_no_ops": level == "all"}

    def _close(self, executable: Any, error: BaseException | None, status: CompileStatus, messages: Messages) -> None:
        writer = self._writer
        reason = "irlens failed while storing the passes"
        with guarded(f"store the passes of {self._name}"):
            pipelines = self._profile.stop(self._module_name) if self._profile else []
            writer.note(messages.note)
            if self._pass_regex is not None:
                files = locations.files_below(self._raw)
                self._serve_user(files, self._pass_regex)
                self._store_dump(files, error, pipelines, messages)
            else:
                self._store_ends(executable, messages)
            reason = ""
        if reason:
            writer.stop(reason)
        if writer.stopped:
            # Make room for the manifest.
            shutil.rmtree(self._raw, ignore_errors=True)
        writer.finish(status, error)
        shutil.rmtree(self._raw, ignore_errors=True)

    def _store_ends(self, executable: Any, messages: Messages) -> None:
        self._set_level("final")
        self._writer.fields["warnings"] = messages.assign({}, is_exact=False)[1]
        if executable is not None:
            final = Snapshot("final", executable.hlo_modules()[0].to_string())
            self._writer.add(Pass(ALL_PASSES, self._frontend, final))

    def _serve_user(self, files: dict[str, Path], pass_regex: str) -> None:
        if self._user and self._link:
            try:
                links.redirect(self._link, Path(self._user.directory))
                self._user.serve(files, pass_regex)
            except OSError as failure:
                warn("write-failed", f"cannot copy XLA's dump to {self._user.directory}: {failure}.", about="user")

    def _store_dump(
        self,
        files: dict[str, Path],
        error: BaseException | None,
        pipelines: Sequence[TimedPipeline],
        messages: Messages,
    ) -> None:
        writer = self._writer
        writer.check_files()
        if self._module_name != self._name:
            names.restore(files.values(), self._name)
        recorded = xla.read_recorded(files, self._frontend, writer.level, pipelines)
        logs, writer.fields["warnings"] = messages.assign(recorded.spans, is_exact=writer.level == "all")
        writer.fields["lists_no_ops"] |= recorded.is_timed
        if self._profile and recorded.is_timed:
            writer.fields["codegen_seconds"] = self._profile.seconds_after_passes
        elif writer.level == "timed" and recorded.is_whole:
            fault = "may list disabled passes" if skips_passes(recorded.options) else "does not match its dump"
            self._go_untimed("changed", f"XLA's profile {fault}")
        writer.fields["options"] = recorded.options
        for step in xla_log.with_logs(recorded.passes, logs):
            if step.after is not None:
                writer.add(step)
            elif error is not None:
                writer.add(replace(step, log=log_entry("error", describe(error))))
        for name, path in recorded.artifacts.items():
            writer.artifact(name, path, is_code=name in recorded.code)
        if writer.stopped:
            return
        if cause := messages.write_error(self._dump_to):
            writer.lose(f"XLA could not write all of its dump: {cause}")
        elif error is None and not recorded.is_whole:
            writer.lose("files of XLA's dump are missing or cut short, and XLA gave no reason")


def _is_utf8(path: Path) -> bool:
    return re.search("[\ud800-\udfff]", str(path)) is None
