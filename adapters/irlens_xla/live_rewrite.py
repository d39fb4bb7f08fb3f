"""The gather-to-permute rewrite as a pass in JAX's compiles.

Whether a program is rewritten is settled when it is lowered, because JAX caches the executable on the lowering.
Both kinds of program come from one trace, and four things keep them apart:

- A setting, which is part of the key of JAX's cache in C++, and belongs to one thread.
- A twin of the lowering, which has an executable of its own.
- A mark on the module, which is part of the persistent cache's key.
- The pass itself, which XLA runs on every compile of the process while it is registered, looks for that mark.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import jax

from irlens.plugin import Call, HookMoved, PerThread, __version__, describe, guarded, reset_warnings, rewrite, warn
from irlens_xla import dispatch, internals
from irlens_xla.executables import tag_of
from irlens_xla.literals import with_literals_of, with_shardings_of
from irlens_xla.shared_hooks import SharedHooks

_NAME = "irlens_gather_to_permute"
_MARK = re.compile(rf'{_NAME}="(\d+) partitions')


@contextmanager
def gather_to_permute() -> Iterator[None]:
    """In what this thread lowers in the block, replace each all-gather of which a device keeps one shard.

    If anything goes wrong, the original program compiles, with an `IrlensWarning`.
    """
    reset_warnings()
    with ExitStack() as stack:
        with _falling_back("hook into JAX"):
            if _in_block is None:
                raise HookMoved(f"jax {jax.__version__} cannot keep two programs of one trace apart")
            stack.enter_context(_shared.hold("lowering", partial(dispatch.with_lowerings, _lowered)))
            stack.callback(_in_block.set_local, _in_block.swap_local(True))
        yield


def _warn(what: str, error: Exception) -> None:
    warn(
        "rewrite-failed",
        f"gather_to_permute() could not {what}: {describe(error)}. The original program is compiled.",
        about=what,
    )


_falling_back = partial(guarded, report=_warn)
_shared = SharedHooks(partial(_falling_back, "remove a hook"))
_is_rewriting = PerThread(False)
_in_block = dispatch.new_dispatch_key(_NAME)


def _lowered(lowering: Any) -> Any:
    with _falling_back("prepare a compile"):
        if _in_block and _in_block.value:
            if _NAME not in vars(lowering):
                twin = vars(lowering)[_NAME] = dispatch.uncompiled(lowering)
                twin.__class__ = _rewritten_class(lowering.__class__)
            return vars(lowering)[_NAME]
    return lowering


@cache
def _rewritten_class(plain: type[Any]) -> type[Any]:
    def compile(lowering: Any, *args: Any, **kwargs: Any) -> Any:
        return _compile_lowered(partial(plain.compile, lowering), *args, **kwargs)

    return type(plain.__name__, (plain,), {"compile": compile})


def _compile_lowered(compile: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """This can come after the block, or on another thread."""
    with ExitStack() as stack:
        with _falling_back("hook into JAX"):
            hook = partial(internals.COMPILE.hooked, _compile, "backend", "compile_options")
            stack.enter_context(_shared.hold("compile", hook))
        stack.enter_context(_is_rewriting.set_to(True))
        return compile(*args, **kwargs)


def _compile(call: Call) -> Any:
    module, platform, failure = call["computation"], call["backend"].platform, None
    with ExitStack() as stack:
        if _is_rewriting.value and (marked := _marked(module, call["compile_options"], platform, stack)):
            try:
                executable = call.proceed(computation=marked)
                tag = tag_of(executable)
                if tag.compile_plainly:
                    tag.compile_plainly = partial(_with_pass, platform, tag.compile_plainly)
                return executable
            except Exception as error:
                failure = error
    # If the original fails too, the fault is not the rewrite's, and the user gets the usual error.
    executable = call.proceed()
    if failure:
        _warn(f"compile the rewritten {internals.module_name(module)}", failure)
    return executable


def _with_pass(platform: str, compile: Callable[[], Any]) -> Any:
    with _pass_on(platform):
        return compile()


def _pass_on(platform: str) -> AbstractContextManager[None]:
    return _shared.hold(f"pass on {platform}", partial(_registered, platform))


def _marked(module: Any, options: Any, platform: str, stack: ExitStack) -> Any:
    """A copy of the module that the pass will rewrite while `stack` is open. None if it cannot match."""
    with _falling_back("prepare a compile"):
        build = options.executable_build_options
        if build.num_partitions > 1 and build.num_replicas == 1:
            stack.enter_context(_pass_on(platform))
            # The module that the pass receives does not say how many partitions it has.
            mark = f"{build.num_partitions} partitions, irlens {__version__}"
            return internals.with_frontend_attribute(module, _NAME, mark)
    return None


@contextmanager
def _registered(platform: str) -> Iterator[None]:
    from jax.extend import xla

    where = {"name": _NAME, "stage": xla.PipelineStage.POST_SCHEDULER, "platforms": platform}
    xla.register_hlo_module_transformation(_run_pass, **where)
    try:
        yield
    finally:
        xla.clear_hlo_module_transformation(**where)


def _run_pass(proto: bytes) -> bytes | None:
    """XLA calls this, perhaps on a thread of its own. None leaves the module as it is."""
    if _NAME.encode() not in proto:
        return None
    with _falling_back("rewrite a module"):
        text = internals.hlo_text(proto, constants=False)
        if mark := _MARK.search(text.partition("\n")[0]):
            run = partial(rewrite, origin="the module", partitions=int(mark[1]))
            result = run(text)
            # Large constants are slow to print, so that is done only where an offset needs one.
            if any(kept.elided for kept in result.kept):
                result = run(internals.hlo_text(proto, constants=True))
            if result.replaced:
                return with_shardings_of(proto, with_literals_of(proto, internals.hlo_proto(result.text)))
    return None
