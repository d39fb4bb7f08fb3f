"""The recording of one XLA compile, from its frontend to its manifest."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, Any

import jaxlib

from irlens.plugin import (
    ALL_PASSES,
    HLO,
    MLIR,
    Block,
    Call,
    CompileStatus,
    CompileWriter,
    Pass,
    Snapshot,
    describe,
    guarded,
    is_bisecting,
    warn,
    without_constants_in_ir,
    xla_dump,
)
from irlens_xla import caches, dump_options, executables, internals, names, reproducer, room
from irlens_xla.autotuning import AutotunerFiles
from irlens_xla.backend import describe_backend, is_gpu
from irlens_xla.frontend import print_frontend
from irlens_xla.messages import Messages
from irlens_xla.raw_dump import RawDump
from irlens_xla.signature import signature
from irlens_xla.user_dump import UserDump
from irlens_xla.user_flags import UserFlags

if TYPE_CHECKING:
    from irlens_xla.kernels import Kernels


class Session:
    def __init__(self, block: Block, name: str, *, cache_bypassed: bool = False) -> None:
        self._block, self._name = block, name
        self.writer = CompileWriter(block.settings, name, "xla", process=internals.process()[0])
        # Unlike the other compilers, XLA shows its no-ops only at level `all`.
        self.writer.set_level(self.writer.level)
        self.writer.header.cache_bypassed = cache_bypassed
        self._frontend = Snapshot("frontend", "")
        self._user: UserDump | None = None
        self._compiled_name = name
        self._gpus: Sequence[Any] = ()
        self._messages = Messages(self.writer)
        self._raw: RawDump | None = None
        """None if only the first and the last IR can be had."""
        self._kernels: Kernels | None = None

    def open(self, module: Any, options: Any, call: Call) -> bool:
        backend, constants = call["backend"], self._block.settings.constants
        try:
            frontend = print_frontend(module, constants=constants)
        except Exception:
            self._block.omit(self._name, "internal-error", self.writer.header.process)
            raise
        self._frontend = Snapshot("frontend", self._block.frontend or frontend, language=MLIR)
        if options is not None and backend is not None:
            with guarded("keep a compile's input"):
                reproducer.keep(self.writer, options, backend, constants=constants)
        return self._open(backend, call["executable_devices"])

    def _open(self, backend: Any, devices: Any) -> bool:
        self._block.agree_on_path(lambda name: internals.first_proposal("irlens/recording", name))
        with guarded("describe a compile"):
            self._gpus = list(devices) if devices and is_gpu(backend) else ()
            describe_backend(self.writer.header, backend, devices)
            self.writer.header.signature = signature()
        if "call_exported" in self._frontend.text():
            # What was exported names the lines of files as they were then.
            self.writer.header.source_digests = {}
        if not self._block.open(self.writer, self._frontend):
            return False
        with guarded("read a compile's Pallas kernels"):
            calls = list(xla_dump.kernel_calls(self._frontend.text()))
            if (calls or self._block.settings.kernels) and not is_bisecting():
                from irlens_xla.kernels import Kernels

                self._kernels = Kernels(self._block, self.writer, calls)
        return True

    def record(self, call: Call) -> Any:
        """Run XLA, and return the program's executable."""
        reason = None
        with guarded("read XLA's flags"):
            self._user = UserDump.of(UserFlags(call["options"]))
            reason = self._reason_for_second_compile()
            # The program's own code must not run twice.
            reason = None if reason and internals.call_into_python(call["module"]) else reason
        if reason:
            return self._compile_twice(call, reason)
        executable = self._compile(call, call["module"], call["options"])
        if self._raw:
            with guarded("keep the dump options out of a serialized executable"):
                executables.serialize_as(executable, _plainly(call))
        return executable

    def record_result(self, executable: Any, *, is_cached: bool) -> None:
        """Record a compile whose passes were not seen, from its executable."""
        if is_cached and caches.follows_profiles():
            self.writer.note(caches.PROFILES_NOTE)
        self._close(executable, None, "cached" if is_cached else "complete")

    def record_executable(self, executable: Any, module: Any | None, reason: str) -> None:
        """Record what is left of a compile from before the block. Without its module that is only the final IR."""
        if module is None:
            self._frontend = self._final_ir(executable)
        else:
            text = print_frontend(module, constants=self._block.settings.constants)
            self._frontend = Snapshot("frontend", text, language=MLIR)
        self.writer.note(reason)
        if self._open(executable.client, executable.local_devices()):
            self._close(executable if module else None, None, "cached")

    def dumping(self, options: Any) -> Any:
        """A copy of the compile options that makes XLA dump."""
        user = self._user
        if user and (obstacle := user.obstacle):
            if self.writer.level != "final":
                warn("foreign-dump", f"XLA_FLAGS {obstacle}, so only the first and the last IR are recorded.")
            self.writer.fall_back("final")
            return options
        flags = UserFlags(options)
        for text in dump_options.hidden_by(flags):
            self.writer.note(text)
        user = user if user and user.wants(self._name) else None
        harmless = xla_dump.harmless_files(
            self._frontend.text(), is_hlo_in_full=bool(flags.get("xla_dump_large_constants"))
        )
        autotuner = AutotunerFiles(flags, self.writer.level) if self._gpus else None
        self._raw = RawDump(self.writer, user, self._name, self._compiled_name, harmless, autotuner)
        # On a CPU, XLA now and then crashes as it writes the logs of its emitters.
        kernels = bool(self._gpus and self._kernels and self._block.settings.kernels) and self.writer.level != "final"
        return self._raw.options(options, constants=self._block.settings.constants, kernels=kernels)

    def _reason_for_second_compile(self) -> str | None:
        """Why the recording needs a compile of its own. None if the program's compile will do."""
        # The ranks of a job share their autotuning, and so must compile in step.
        if self.writer.level == "final" or internals.process()[1] > 1:
            return None
        if self._user and self._user.excludes_passes:
            return "XLA dumps none under xla_dump_hlo_unoptimized_snapshots"
        if names.is_too_long(self._name):
            return "XLA loses some of the files of a module whose name is this long"
        return None

    def _compile_twice(self, call: Call, reason: str) -> Any:
        """Compile once for the program, with its own options, and then once more for the recording."""
        level, self._user = self.writer.level, None
        self.writer.note(f"The passes are those of a second compile, made only for recording, since {reason}.")
        self.writer.fall_back("final")
        executable, failure = None, None
        try:
            executable = call.proceed()
        except Exception as error:
            failure = error
        with guarded("compile a second time"):
            module, options = call["module"], dump_options.without_users_directory(call["options"])
            if names.is_too_long(self._name):
                self._compiled_name = names.stand_in(self._name)
                module = internals.renamed(module, self._compiled_name)
            self.writer.fall_back(level)
            # A failure is in the recording, and the program gets its own.
            with suppress(Exception):
                self._compile(call, module, options)
        if failure:
            raise failure
        return executable

    def _compile(self, call: Call, module: Any, options: Any) -> Any:
        executable, error, plain = None, None, options
        try:
            with ExitStack() as listening:
                with guarded("set XLA's dump options"):
                    options = self.dumping(options)
                if self._kernels:
                    with guarded("start on the passes of a compile's kernels"):
                        self._kernels.start(self._gpus)
                with guarded("listen to XLA's warnings"):
                    listening.enter_context(self._messages.listening(self._raw.guard if self._raw else None))
                listening.callback(self._stop_profile)
                with guarded("see whether the disk has room"):
                    if self._raw and (cause := self._lack_of_room(options)):
                        options = plain
                        self._do_without_dump("write-failed", f"XLA's dump may not fit ({cause})")
                executable = self._run_xla(call, module, options)
        except BaseException as raised:
            error = raised
            raise
        finally:
            with guarded("finish recording a compile"):
                self._close(executable, error, "failed" if error else "complete")
        return executable

    def _lack_of_room(self, options: Any) -> str | None:
        frontend = self._frontend.text()
        is_sharded = options.num_partitions > 1 or "sdy." in frontend
        size = room.bytes_needed(frontend, self.writer.level, is_sharded=is_sharded, is_heard=self._messages.is_heard)
        return room.lack_of_room(self.writer.directory, size) if size else None

    def _run_xla(self, call: Call, module: Any, options: Any) -> Any:
        """If the compile fails because of its dump, it must run again without."""
        began = time.perf_counter()
        try:
            return call.proceed(module=module, options=options)
        except Exception as error:
            option = dump_options.rejected(error, options, call["options"])
            if not (option or (self._raw and self._raw.guard.directory in str(error))):
                raise
            reason = describe(error).partition("\n")[0]
        finally:
            self.writer.header.seconds = round(time.perf_counter() - began, 6)
        if option is None:
            self._do_without_dump("write-failed", f"XLA could not write its dump ({reason})")
        elif fewer := dump_options.without(options, option):
            return self._run_xla(call, module, fewer)
        else:
            self._do_without_dump("hook-moved", f"jaxlib {jaxlib.__version__} has no option {option}", about="jaxlib")
        return self._run_xla(call, module, call["options"])

    def _do_without_dump(self, slug: str, cause: str, *, about: str = "") -> None:
        self._stop_profile()
        self._raw = None
        shutil.rmtree(self.writer.raw_directory, ignore_errors=True)
        warn(slug, f"{cause}, so only the first and the last IR are recorded.", about=about)
        self.writer.note(f"Only the first and the last IR were recorded, since {cause}.")
        self.writer.fall_back("final")

    def _stop_profile(self) -> None:
        if self._raw:
            with guarded("read XLA's profile"):
                self._raw.stop_profile()

    def _close(self, executable: Any, error: BaseException | None, status: CompileStatus) -> None:
        writer, raw = self.writer, self.writer.raw_directory
        reason = "irlens failed while storing the passes"
        with guarded(f"store the passes of {self._name}"):
            if self._raw:
                self._raw.store(self._frontend, error, self._messages)
            else:
                self._store_ends(executable)
            reason = ""
        if reason:
            writer.stop(reason)
        self._describe_gpu()
        # An interrupted program must not wait for more compiles.
        self._store_kernels(status if isinstance(error, Exception | None) else "incomplete")
        if writer.stopped:
            # Make room for the manifest.
            shutil.rmtree(raw, ignore_errors=True)
        writer.finish(status, error)
        shutil.rmtree(raw, ignore_errors=True)

    def _store_kernels(self, status: CompileStatus) -> None:
        if self._kernels:
            with guarded("store a compile's kernels"), closing(self._kernels):
                if not self.writer.stopped:
                    logs = self._raw.kernel_logs if self._raw else {}
                    self._kernels.store(self.writer.latest.text(), logs, status)

    def _describe_gpu(self) -> None:
        """For a replay with no GPU. XLA writes this too, but not if the compile fails early or comes from a cache."""
        if self._gpus and not (self.writer.directory / "artifacts" / xla_dump.DESCRIPTION).exists():
            # Not every client has one.
            with suppress(Exception):
                self.writer.artifact(xla_dump.DESCRIPTION, internals.gpu_description(self._gpus))

    def _store_ends(self, executable: Any) -> None:
        self.writer.set_level("final")
        self.writer.header.warnings = self._messages.assign({}, is_exact=False)[1]
        if executable is not None:
            self.writer.add(Pass(ALL_PASSES, self._frontend, self._final_ir(executable)))

    def _final_ir(self, executable: Any) -> Snapshot:
        text = executable.hlo_modules()[0].to_string()
        if not self._block.settings.constants:
            text = without_constants_in_ir(text)
        return Snapshot("final", text, language=HLO)


def _plainly(call: Call) -> Callable[[], Any]:
    """The same compile, as it would be without irlens."""
    options = call["options"]
    if internals.process()[1] > 1:
        # The other ranks may not serialize, and this one knows what the autotuner chose.
        options = dump_options.with_overrides(options, {"xla_gpu_shard_autotuning": False})
    # JAX keeps the executable for as long as the module lives, so the executable must not keep that module alive.
    return call.replacing(module=internals.copied(call["module"]), options=options).proceed
