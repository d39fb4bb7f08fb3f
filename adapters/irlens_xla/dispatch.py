"""The private parts of JAX between a call and its compile. Checked on 0.6.2 to 0.12.2.

A warm call stays in C++. Emptying that cache would give every function a new executable, which on a GPU may be tuned
in another way. So the call is left alone, and afterwards followed in Python up to its executable.
"""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

import jax

from irlens.plugin import Call, Hook, HookMoved, HookPoint, PerThread, find, hooked, patched
from irlens_xla import internals

_API, _CONFIG = "jax._src.api", "jax._src.config"
_PJIT, _PXLA = "jax._src.pjit", "jax._src.interpreters.pxla"

LOWERING_COMPILE = HookPoint(f"{_PXLA}:MeshComputation", "compile", "self")

Observer = Callable[[Any, tuple[Any, ...], Mapping[str, Any]], None]
"""Takes a jitted function and the arguments of a call."""


class TraceDropped(Exception):
    """JAX still has the function's executable, but to get its module would run the program's code again."""


class _Arrived(BaseException):
    """Ends a followed call before it runs anything."""


_is_following = PerThread(False)
_find_once = cache(find)
"""For what every warm call needs."""


@contextmanager
def after_warm_calls(observer: Observer) -> Iterator[None]:
    """JAX has one place for such a hook, and uses it for `jax_debug_nans` and `jax_debug_infs`."""
    check_nans, reset = find(f"{_API}:_nan_check_posthook"), find(f"{_API}:_update_debug_special_global")
    reset_thread = find(f"{_API}:_update_debug_special_thread_local")
    options = [find(f"{_CONFIG}:debug_nans"), find(f"{_CONFIG}:debug_infs")]
    is_active = True

    def hook(function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any], outputs: Any) -> None:
        if is_active:
            observer(function, args, kwargs)
        if any(option.value for option in options):
            check_nans(function, args, kwargs, outputs)

    def keep_hook(update: Callable[[Any], None], value: Any) -> None:
        update(value)
        _set_hook(hook)

    with ExitStack() as stack:
        for option in options:
            stack.enter_context(patched(option, "_update_global_hook", keep_hook))
            stack.enter_context(patched(option, "_update_thread_local_hook", keep_hook))
        _set_hook(hook)
        try:
            yield
        finally:
            is_active = False
            _set_hook(None)
            reset(None)
            if any(option.get_local() is True for option in options):
                reset_thread(None)


def _set_hook(hook: Callable[..., None] | None) -> None:
    """A thread's own value hides the global one, even if it is None."""
    if state := getattr(find(_API), "_post_hook_state", None):
        state.set_local(find(f"{_CONFIG}:config_ext.unset"))
        state.set_global(hook)
    else:
        find("jax._src.lib:jax_jit.thread_local_state")().post_hook = None
        find("jax._src.lib:jax_jit.global_state")().post_hook = hook


def call_key(function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[object, Hashable] | None:
    """Who was called, and what sets apart the calls that may have other executables. None if it cannot be followed."""
    miss = function._cache_miss
    if info := getattr(function, "_jit_info", None):
        statics = info.static_argnums, info.static_argnames
        parse = _find_once("jax._src.lib:jax_jit.parse_arguments")
        signature, leaves = parse(args, tuple(kwargs.values()), tuple(kwargs), *statics, jax.tree_util.default_registry)
        owner = function
    elif miss.__name__ == "call_impl_cache_miss":
        # The function is made anew for each call under `grad` or `vmap`, and its jaxpr is not.
        enclosed = dict(zip(miss.__code__.co_freevars, (cell.cell_contents for cell in miss.__closure__), strict=True))
        owner, leaves = enclosed.pop("jaxpr"), enclosed.pop("args")
        signature = tuple(enclosed.values())
    elif hasattr(function, "_prepare_pmap") or type(function).__name__ == "PmapFunction":
        leaves, signature = jax.tree.flatten((args, kwargs))
        # Its static arguments are not told from the others.
        signature = signature, *(leaf for leaf in leaves if not hasattr(leaf, "shape") and isinstance(leaf, Hashable))
        owner = function
    else:
        return None
    return owner, (signature, _find_once(f"{_CONFIG}:trace_context")(), *map(_kind, leaves))


def _kind(leaf: Any) -> tuple[object, ...]:
    if hasattr(leaf, "_committed"):
        return leaf.aval, leaf.sharding, leaf._committed
    return type(leaf), getattr(leaf, "shape", None), getattr(leaf, "dtype", None)


def call_in_python(function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
    """Call a jitted function past the cache in C++."""
    (function if jax.config.jax_disable_jit else getattr(function, "_cache_miss", function))(*args, **kwargs)


def follow(function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
    """Take a call's way through Python up to a hook of `around_executables`. Nothing is traced, and nothing runs."""
    with _is_following.set_to(True), suppress(_Arrived), find(f"{_CONFIG}:no_tracing")(False):
        function._cache_miss(*args, **kwargs)


@contextmanager
def around_executables(of_lowering: Hook, of_pmap: Hook) -> Iterator[None]:
    """Hook the places where Python gets a function's executable, from a cache or from a compile.

    `of_pmap` is for the older `pmap`, which is no `jit`, and keeps nothing but its executable.
    """

    def arriving(hook: Hook) -> Hook:
        def run(call: Call) -> Any:
            is_following, _is_following.value = _is_following.value, False
            executable = hook(call)
            if is_following:
                raise _Arrived
            return executable

        return run

    _hide_own_frames()
    pxla = find(_PXLA)
    with ExitStack() as stack:
        stack.enter_context(LOWERING_COMPILE.hooked(arriving(of_lowering)))
        stack.enter_context(hooked(find(_PJIT), "_infer_params", _without_tracing))
        mlir = find("jax._src.interpreters.mlir")
        stack.enter_context(hooked(mlir, "lower_jaxpr_to_module", _without_users_lowering, "jaxpr"))
        if hasattr(pxla, "xla_pmap_impl_lazy"):
            stack.enter_context(hooked(pxla, "xla_pmap_impl_lazy", arriving(of_pmap)))
            stack.enter_context(hooked(pxla, "get_pmap_jaxpr", _unless_following))
        yield


@cache
def _hide_own_frames() -> None:
    """JAX traces below these hooks, and would put them in each op's call stack, in place of frames of the user's."""
    for path in (__file__, Call.proceed.__code__.co_filename):
        find("jax._src.source_info_util:register_exclusion")(path)


def _without_tracing(call: Call) -> Any:
    if not _is_following.value:
        return call.proceed()
    try:
        with find(f"{_CONFIG}:no_tracing")(True):
            return call.proceed()
    except RuntimeError as error:
        if "no_tracing" not in str(error):
            raise
        raise TraceDropped from error


def _unless_following(call: Call) -> Any:
    if _is_following.value:
        raise TraceDropped
    return call.proceed()


def _without_users_lowering(call: Call) -> Any:
    """JAX keeps every trace, but only so many modules. To lower one again may run the program's own rules."""
    if _is_following.value:
        modules = [module for name, module in list(sys.modules.items()) if name.startswith("jax.")]
        kind = find("jax._src.core:Primitive")
        own = {value for module in modules for value in vars(module).values() if issubclass(type(value), kind)}
        for primitive in primitives(call["jaxpr"]):
            if primitive not in own or primitive.name == "custom_partitioning":
                raise TraceDropped
    return call.proceed()


def primitives(jaxpr: Any) -> Iterator[Any]:
    """Also those of the jaxprs inside it."""
    pending, visited = [jaxpr], {id(jaxpr)}
    for current in pending:
        for equation in current.eqns:
            yield equation.primitive
            for value in equation.params.values():
                for inner in value if isinstance(value, tuple) else [value]:
                    if hasattr(inner, "eqns") and id(inner) not in visited:
                        visited.add(id(inner))
                        pending.append(inner)


def before_compiled_runs(observer: Callable[[Any | None], None]) -> AbstractContextManager[None]:
    """Show the executable of each `Compiled` object that is called."""

    def call(original: Callable[..., Any], compiled: Any, /, *args: Any, **kwargs: Any) -> Any:
        observer(getattr(getattr(compiled, "_executable", None), "xla_executable", None))
        return original(compiled, *args, **kwargs)

    return patched(find("jax._src.stages:Compiled"), "__call__", call)


def with_lowerings(change: Callable[[Any], Any]) -> AbstractContextManager[None]:
    """Change the lowering that a call or `lower()` gets, be it new or from a cache."""
    return patched(find(_PJIT), "_pjit_lower", lambda lower, /, *args, **kwargs: change(lower(*args, **kwargs)))


def device_count(compiled: Any) -> int:
    """Of what a lowering compiles to."""
    unloaded = compiled._unloaded_executable
    return len(getattr(unloaded, "device_list", None) or unloaded.device_assignment)


def executable_of_pmap(run: Any) -> Any | None:
    """From jax 0.7 on, what runs it comes with its constants. Under `jax_disable_jit` there is no executable."""
    return getattr(run[0] if isinstance(run, tuple) else run, "xla_executable", None)


def uncompiled(lowering: Any) -> Any:
    """A copy that no cache in memory knows."""
    twin = copy.copy(lowering)
    twin._hlo, twin._executable = internals.copied(lowering.stablehlo()), None
    return twin


def new_dispatch_key(name: str) -> Any | None:
    """A setting for each thread, which JAX's cache in C++ has in its key, and its caches of traces have not."""
    with suppress(HookMoved, TypeError):
        return find(f"{_CONFIG}:config_ext.Config")(name, False, include_in_jit_key=True)
    return None
