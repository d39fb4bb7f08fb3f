"""The hooks in Triton. Each passes its call on untouched unless this thread's compile is being recorded."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from irlens.plugin import Block, Call, PerThread, attach_optional, block_for, cache_directory, guarded, patched
from irlens_triton import description, internals, lowering, switches
from irlens_triton.autotuner import Autotuners
from irlens_triton.description import Request
from irlens_triton.grids import WatchedGrid, keep_coming_grid
from irlens_triton.pipelines import Addition
from irlens_triton.session import Session


class TritonAdapter:
    def __init__(self) -> None:
        self._session: PerThread[Session | None] = PerThread(None)
        self._requests: WeakKeyDictionary[Any, Request] = WeakKeyDictionary()
        self._autotuners = Autotuners()

    def attach(self, hooks: ExitStack) -> None:
        if caches := cache_directory():
            hooks.enter_context(internals.caching_in(caches / "triton"))
            # `torch.compile` keeps copies of the kernels, and looks for them where these variables say.
            os.environ.update(TRITON_CACHE_DIR=str(caches / "triton"), TORCHINDUCTOR_CACHE_DIR=str(caches / "inductor"))
        hooks.enter_context(internals.around_compile(self._compile))
        hooks.enter_context(internals.around_add_stages(self._add_stages))
        hooks.enter_context(patched(internals.pass_manager(), "run", self._run_passes))
        hooks.enter_context(patched(internals.pass_manager(), "enable_debug", self._enable_debug))
        optional = partial(attach_optional, hooks, "triton")
        optional(partial(internals.around_additions, self._add_pass), "Only whole stages are recorded")
        hooks.enter_context(patched(subprocess, "run", self._run_tool))
        hooks.enter_context(patched(subprocess.Popen, "communicate", self._wait_for_tool))
        optional(partial(internals.SOURCE.hooked, self._source), "An asynchronous compile has no site and no config")
        optional(self._autotuners.attached, "The autotuner's times and its choice are not recorded")

    def bypass_caches(self, block: Block) -> None:
        # `irlens bisect` has seen each kernel's first compile.
        if not block.settings.bypasses_caches() or cache_directory():
            return

        def launch(original: Callable[..., Any], jitted: Any, /, *args: Any, **kwargs: Any) -> Any:
            if self._autotuners.is_repeating_a_launch:
                return original(jitted, *args, **kwargs)
            grid = WatchedGrid(kwargs)
            try:
                kernel = original(jitted, *args, **kwargs)
            except Exception as error:
                self._record_warm(block, internals.kernel_of_failed_launch(error.__traceback__), kwargs, grid)
                raise
            self._record_warm(block, kernel, kwargs, grid)
            return kernel

        loss = "A kernel that was launched before the block is not recorded"
        attach_optional(block.cleanup, "triton", partial(internals.LAUNCH.patched, launch), loss)

    def _source(self, call: Call) -> None:
        call.proceed()
        with guarded("describe a compile"):
            self._requests[call["self"]] = description.request()

    def _record_warm(self, block: Block, kernel: Any, options: dict[str, Any], grid: WatchedGrid) -> None:
        """A kernel that was launched, unless the block already has it."""
        if not internals.is_compiled(kernel) or kernel in block.dumps:
            return
        with guarded("record a kernel that was compiled earlier"):
            if block_for(description.name_of(kernel.src)) is block:
                session = self._session_for(block, kernel.src)
                self._autotuners.note_dump(block, kernel, session.writer)
                session.writer.header.grid = grid.sizes
                self._autotuners.outside_measuring(partial(self._record_cached, session, kernel, options))

    def _compile(self, call: Call) -> Any:
        session = None
        with guarded("start recording a compile"):
            block = block_for(description.name_of(call["src"]))
            session = self._session_for(block, call["src"]) if block else None
            if session and (trial := session.writer.offer(switches.SWITCHES)) and trial.options:
                call = call.replacing(options={**(call["options"] or {}), **trial.options})
                trial.applied(switches.how_to_set(trial.options))
        try:
            with self._session.set_to(session):
                kernel = call.proceed()
        except BaseException as error:
            if session:
                with guarded("finish recording a compile"):
                    self._autotuners.note_dump(session.block, None, session.writer)
                    session.finish(error)
            raise
        if session:
            with guarded("finish recording a compile"):
                self._autotuners.note_dump(session.block, kernel, session.writer)
                keep_coming_grid(kernel, session.writer)
                if session.has_stages:
                    session.finish(None)
                else:
                    options = call["options"] or {}
                    self._autotuners.outside_measuring(partial(self._record_cached, session, kernel, options))
        return kernel

    def _record_cached(self, session: Session, kernel: Any, options: dict[str, Any]) -> None:
        """The cache is left to answer, since its key misses some of what the frontend reads."""
        session.restart_clock()
        obstacle = lowering.obstacle(kernel) if session.bypasses_cache else None
        if obstacle or not session.bypasses_cache:
            session.writer.note(obstacle and f"The passes of this cached kernel are not recorded, since {obstacle}.")
            description.describe_backend(session.writer.header, *internals.backend_and_options(kernel, options))
            session.finish_hit(kernel)
            return
        try:
            with self._session.set_to(session):
                lowering.lower_again(session, kernel, options)
        except Exception as error:
            # The program's own compile did not fail.
            session.writer.lose(
                f"the cached kernel could not be lowered again ({type(error).__name__}: {str(error)[:100]})"
            )
        except BaseException:
            session.writer.stop("the program was interrupted")
            raise
        finally:
            session.finish(None)

    def _session_for(self, block: Block, source: Any) -> Session:
        session, asked = Session(block, description.name_of(source), source), description.request()
        with guarded("describe a compile"):
            is_on_a_pool = asked.site is None and not isinstance(source, str)
            asked = self._requests.get(source, asked) if is_on_a_pool else asked
            description.describe_source(session.writer.header, source, asked)
        return session

    def _add_stages(self, call: Call) -> Any:
        result = call.proceed()
        # A backend may extend another, and call its method.
        if (session := self._session.value) and not session.has_stages:
            session.has_stages, stages = True, call["stages"]
            with guarded("describe a compile"):
                description.describe_backend(session.writer.header, call["self"], call["options"])
            stages |= {name: partial(session.run_stage, name, stage) for name, stage in stages.items()}
        return result

    def _add_pass(self, path: str, add: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = add(*args, **kwargs)
        session = self._session.value
        if session and session.splits and args and isinstance(args[0], internals.pass_manager()):
            session.pipelines.note(args[0], Addition(path, lambda manager: add(manager, *args[1:], **kwargs)))
        return result

    def _enable_debug(self, enable: Callable[[Any], bool], manager: Any) -> bool:
        if (is_logging := enable(manager)) and (session := self._session.value):
            session.pipelines.note_logging(manager)
        return is_logging

    def _run_passes(self, run: Callable[..., Any], /, *args: Any) -> Any:
        session = self._session.value
        return session.run_passes(run, *args) if session and session.stage else run(*args)

    def _run_tool(self, run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Triton has ptxas write its registers and spills to a file, which it then deletes unread."""
        session, log = self._session.value, getattr(kwargs.get("stderr"), "name", None)
        try:
            result = run(*args, **kwargs)
        except subprocess.CalledProcessError as error:
            # As on a full disk. Triton would catch this one, and print the whole PTX into the job's output.
            if session and session.is_repetition:
                raise ChildProcessError(f"the assembler exited with {error.returncode}") from error
            raise
        if session and session.stage == "cubin" and isinstance(log, str) and os.path.isfile(log):
            with guarded("keep the assembler's log"):
                session.keep_log("ptxas.log", Path(log).read_text(errors="replace"))
        return result

    def _wait_for_tool(self, wait: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Printing the final IR costs no time while ptxas runs."""
        if (session := self._session.value) and session.stage == "cubin":
            with guarded("record the final IR"):
                session.add_final()
        return wait(*args, **kwargs)
