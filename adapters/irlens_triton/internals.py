"""Every use of Triton's private interfaces. Checked on Triton 3.6 to 3.9."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from traceback import walk_tb
from types import ModuleType, TracebackType
from typing import Any, NamedTuple

from irlens.plugin import Hook, HookPoint, find, frames, hooked, patched, rerouted

Around = Callable[..., Any]

_COMPILER = "triton.compiler.compiler"
_LIBRARY = "triton._C.libtriton"
_TUNER = "triton.runtime.autotuner:Autotuner"

SOURCE = HookPoint(f"{_COMPILER}:ASTSource", "__init__", "self")
"""The making of a compile's input, which is on the caller's thread even if the compile is not."""
LAUNCH = HookPoint("triton.runtime.jit:JITFunction", "run")
"""What a launch and a warm-up of a jitted function both call."""
TUNED_LAUNCH = HookPoint(_TUNER, "run")
"""It finds the config for its arguments, by tuning if it must, and then launches with it."""
BENCHMARK = HookPoint(_TUNER, "_bench")
"""The measuring of one `config`, which is given by keyword."""


def around_compile(hook: Hook) -> AbstractContextManager[None]:
    """Each jitted function, and many a program, holds `compile` under a name of its own."""
    return rerouted(find(_COMPILER), "compile", hook, "src", "options")


@contextmanager
def around_add_stages(hook: Hook) -> Iterator[None]:
    """Hook the method with which each backend fills in its stages, and lets the user's hook edit them."""
    with ExitStack() as hooks:
        for backend in find("triton.backends:backends").values():
            hooks.enter_context(hooked(backend.compiler, "add_stages", hook, "stages", "options"))
        yield


def is_compiled(kernel: Any) -> bool:
    """A launch may also give None, or the promise of a kernel."""
    return isinstance(kernel, find(f"{_COMPILER}:CompiledKernel"))


def kernel_of_failed_launch(traceback: TracebackType | None) -> Any:
    """The kernel that a launch had found when it raised, as it does for one that needs too much memory."""
    for frame, _ in walk_tb(traceback):
        if frame.f_code.co_qualname == "JITFunction.run":
            return frame.f_locals.get("kernel")
    return None


def is_compiling_to_launch() -> bool:
    """Whether the running compile is that of a launch on this thread, and not of a warm-up."""
    launch = next((frame for frame in frames() if frame.f_code.co_qualname == "JITFunction.run"), None)
    return launch is not None and launch.f_locals.get("warmup") is False


def on_next_launch(kernel: Any, take_grid: Callable[[object], None]) -> None:
    """Only this kernel is hooked, and only once, so that a launch which is timed runs nothing of irlens's."""

    def launch_metadata(*args: Any, **kwargs: Any) -> Any:
        if vars(kernel).pop("launch_metadata", None) and args:
            take_grid(args[0])
        return kernel.launch_metadata(*args, **kwargs)

    if hasattr(kernel, "launch_metadata"):
        kernel.launch_metadata = launch_metadata


@contextmanager
def caching_in(directory: Path) -> Iterator[None]:
    """Move the cache on disk, and turn off a remote one, whatever the program sets later."""
    knobs = type(find("triton.knobs:cache"))
    with ExitStack() as restoring:
        for name, value in {"dir": str(directory), "manager_class": None}.items():
            restoring.callback(setattr, knobs, name, vars(knobs)[name])
            setattr(knobs, name, property(partial(lambda value, _: value, value), lambda *_: None))
        yield


def variables() -> dict[str, str]:
    """Those that are set, of the variables that Triton puts into its cache's key."""
    return dict(find(f"{_LIBRARY}:get_cache_invalidating_env_vars")())


# A compiled kernel.


def first_ir(kernel: Any) -> str | None:
    """What its frontend made, or what the file held that it was compiled from."""
    text: str | None = kernel.asm.get("source" if _is_from_python(kernel) else kernel.src.ext)
    return text


def _is_from_python(kernel: Any) -> bool:
    return isinstance(kernel.src, find(f"{_COMPILER}:ASTSource"))


def is_overridden(kernel: Any) -> bool:
    knobs = find("triton.knobs:compilation")
    return bool(knobs.override or knobs.use_ir_loc or getattr(kernel.metadata, "ir_override", None))


def changed_variables(kernel: Any) -> list[str]:
    """A kernel's metadata has the variables that were set when it was compiled, which alone are in capitals."""
    then = {name: value for name, value in kernel.metadata._asdict().items() if name.isupper()}
    return sorted({name for name, _ in then.items() ^ variables().items()})


def backend_and_options(kernel: Any, given: dict[str, Any]) -> tuple[Any, Any]:
    """Its metadata has the options, but as JSON, and with the warps that specialization added to `num_warps`."""
    stored = {name: _tuples(value) for name, value in kernel.metadata._asdict().items()}
    stored |= {"num_warps": given.get("num_warps"), **kernel.src.parse_options()}
    backend = find(f"{_COMPILER}:make_backend")(kernel.metadata.target)
    return backend, backend.parse_options({name: value for name, value in stored.items() if value is not None})


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def stages_of(kernel: Any, given: dict[str, Any]) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """Its backend, the stages that follow `first_ir`, and the metadata that they start with, as `compile` has them."""
    backend, options = backend_and_options(kernel, given)
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, kernel.src.language)
    first = list(stages).index(kernel.src.ext) + (not _is_from_python(kernel))
    metadata = {"hash": kernel.hash, "target": kernel.metadata.target, **vars(options), **variables()}
    return backend, dict(list(stages.items())[first:]), metadata


def parse(path: Path, backend: Any) -> tuple[Any, Any]:
    """A module, and its context, which must outlive it."""
    ir = find(f"{_LIBRARY}:ir")
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    return find(f"{_COMPILER}:parse")(str(path), "ttir", context), context


# The autotuner.


def is_tritons_own(function: Callable[..., Any]) -> bool:
    """One that a program has put in its place may do anything with the autotuner, and so must get the real one."""
    return getattr(function, "__globals__", {}).get("__name__") == _TUNER.partition(":")[0]


class Watched:
    """Stands for an autotuner while it measures one config. Only the first launch passes through irlens."""

    def __init__(self, tuner: Any, around_first_launch: Around, around_measuring: Around) -> None:
        def do_bench(*args: Any, **kwargs: Any) -> Any:
            return around_measuring(tuner.do_bench, *args, **kwargs)

        # Each launch reads these, and `__getattr__` would add to its time.
        hooks = {name: value for name, value in vars(tuner).items() if name.endswith("_hook")}
        vars(self).update(hooks, _tuner=tuner, fn=_WatchedFunction(tuner.fn, around_first_launch), do_bench=do_bench)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tuner, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._tuner, name, value)


class _WatchedFunction:
    def __init__(self, function: Any, around_first_launch: Around) -> None:
        self._function, self._around_first_launch = function, around_first_launch

    def run(self, *args: Any, **kwargs: Any) -> Any:
        vars(self)["run"] = self._function.run
        return self._around_first_launch(self._function.run, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)


class TunerState(NamedTuple):
    keys: int
    times: int
    """The identity of its last table of times."""


def state_of(tuner: Any) -> TunerState:
    """It changes when the autotuner makes a choice, or reads one from the disk."""
    cache = getattr(tuner, "cache", None)
    return TunerState(len(cache) if isinstance(cache, dict) else 0, id(getattr(tuner, "configs_timings", None)))


def function_of(tuner: Any) -> Any:
    """The Python function, inside any heuristics."""
    return tuner.base_fn


def arguments_of(tuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    given = dict(zip(tuner.arg_names, args, strict=False)) | kwargs
    return {name: value for name, value in given.items() if name in tuner.arg_names}


def key_parts(tuner: Any, arguments: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """What the autotuner chooses anew for: the arguments that its `key` names, and the dtypes of all."""
    named = {name: arguments[name] for name in tuner.keys if name in arguments}
    return named, [str(value.dtype) for value in arguments.values() if hasattr(value, "dtype")]


def _key(tuner: Any, arguments: dict[str, Any]) -> tuple[Any, ...]:
    named, dtypes = key_parts(tuner, arguments)
    return (*(named[name] for name in tuner.keys if name in named), *dtypes)


def choice_of(tuner: Any, arguments: dict[str, Any]) -> Any:
    """The config for these arguments, or None if the tuning did not end."""
    return tuner.cache.get(_key(tuner, arguments)) if len(tuner.configs) > 1 else tuner.configs[0]


def times_of(tuner: Any, arguments: dict[str, Any], earlier: TunerState) -> dict[Any, Any]:
    """By config. The autotuner keeps only those of the last key that it measured for."""
    times: dict[Any, Any] = getattr(tuner, "configs_timings", {})
    if state_of(tuner).times != earlier.times:
        return times
    # From 3.7 on, it measures nothing for a key that is left with one config after pruning.
    measures_each_key = not (tuner.early_config_prune or tuner.perf_model)
    keys = list(tuner.cache)
    is_last = keys[-1:] == [_key(tuner, arguments)] and (measures_each_key or len(keys) == 1)
    is_choice = bool(times) and min(times, key=times.__getitem__) is choice_of(tuner, arguments)
    return times if is_last and is_choice else {}


def seconds_in(time: Any) -> float | None:
    """`do_bench` gives milliseconds: the median and two more quantiles. The user's own may give anything."""
    try:
        return float(time[0] if isinstance(time, list | tuple) else time) / 1000
    except (TypeError, ValueError, IndexError):
        return None


def is_finite(time: Any) -> bool:
    seconds = seconds_in(time)
    return seconds is not None and math.isfinite(seconds)


def message_of(error: BaseException) -> str:
    """Without the source code that an error of the frontend quotes, once for each function that it passed through."""
    frontends = find("triton.compiler.errors:CompilationError")
    while isinstance(error, frontends) and not error.error_message and error.__cause__:
        error = error.__cause__
    message = (error.error_message or "") if isinstance(error, frontends) else error
    return f"{type(error).__name__}: {message}".strip().removesuffix(":")


def kernel_in(result: Any) -> Any:
    """From what a launch gave, or None. Under `AsyncCompileMode` that is a promise, for which this never waits."""
    kind = type(result).__name__
    if kind == "FutureKernel":
        return vars(result).get("kernel")
    return result if kind == "CompiledKernel" else None


# Pass managers.


def pass_manager() -> Any:
    return find(f"{_LIBRARY}:ir.pass_manager")


@contextmanager
def around_additions(around: Around) -> Iterator[None]:
    """Hook each function that may add a pass to a manager, as `around(its_path, original, *args)`."""
    with ExitStack() as hooks:
        for module in _submodules(find(_LIBRARY)):
            is_wanted = re.search(r"\.(?:passes|proton)\b", module.__name__)
            for name, value in list(vars(module).items()) if is_wanted else ():
                if callable(value) and not isinstance(value, type):
                    hooks.enter_context(patched(module, name, partial(around, f"{module.__name__}.{name}")))
        yield


def _submodules(module: ModuleType) -> Iterator[ModuleType]:
    for each in list(vars(module).values()):
        if isinstance(each, ModuleType) and each.__name__.startswith(f"{module.__name__}."):
            yield from (each, *_submodules(each))


def pipeline_text(manager: Any) -> str:
    """Its passes with their options, and with commas between them."""
    return str(manager.get_pipeline_str()).partition("(")[2].removesuffix(")")
