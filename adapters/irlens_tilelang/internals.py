"""Every use of TileLang's private interfaces. Checked on tilelang 0.1.13 to 0.1.16."""

from __future__ import annotations

import inspect
import re
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from irlens.plugin import Hook, HookMoved, HookPoint, find, frames, hooked, patched, run_detached

_KERNEL_CACHE = "tilelang.cache.kernel_cache:KernelCache"
_KERNEL = "tilelang.jit.kernel:JITKernel"
_TUNER = "tilelang.autotuner.tuner"
_PASS_CONFIGS = "__pass_configs__"

JitCall = tuple[str | None, dict[str, Any]]
"""Where a `@tilelang.jit` function is defined, and its arguments by name."""

CACHED_COMPILE = HookPoint(_KERNEL_CACHE, "cached", "func")
"""It returns a kernel from the cache, in memory or on disk, or else compiles it."""
JIT_CALL = HookPoint("tilelang.jit:JITImpl", "__call__")


def caching_in(directory: Path) -> AbstractContextManager[None]:
    """Move all of TileLang's caches, whatever the program sets later."""
    variable = vars(type(find("tilelang.env:env"))).get("TILELANG_CACHE_DIR")
    return patched(variable, "get", lambda original: str(directory))


def with_tuned_parameters(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of a call of a `@tilelang.jit` function, with those that an autotuner passes in one."""
    merged = dict(kwargs)
    merged.update(merged.pop("__tune_params", {}))
    return merged


def warm_kernel(jitted: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
    """The kernel that a `@tilelang.jit` function holds for these arguments, or None. This never traces it."""
    function, kernels = jitted.func, jitted._kernel_cache
    parse_template_key, parse_key = function._parse_phase1_key, function.parse_args
    # Arguments that do not fit are for the call itself to refuse.
    with suppress(Exception):
        # To parse the key of a template that is not there would trace the function.
        if kernels and (not function.tensor_args or parse_template_key(*args, **kwargs)[0] in function.p1_cache):
            return kernels.get(parse_key(*args, **kwargs)[0])
    return None


def is_kernel(value: object) -> bool:
    return isinstance(value, find(_KERNEL))


# The autotuner.

TUNING = HookPoint(f"{_TUNER}:AutoTuner", "run", "self")
"""It returns the best `kernel` and its `config`, from a cache if it can."""
COMPILING_CONFIGS = HookPoint(f"{_TUNER}:AutoTuner", "_prepare_compile_execution", "config_args")
"""The start of the compiles on a pool. `config_args` has a dictionary of parameters for each config."""
MEASURING = HookPoint(f"{_TUNER}:AutoTuner", "_benchmark_worker_loop", "result_queue", "timeout")
"""A thread that measures one kernel after another, and puts each result into `result_queue`."""
AUTOTUNED_CALL = HookPoint(f"{_TUNER}:AutoTuneImpl", "__call__")


def compile_jobs(started: tuple[Any, ...]) -> dict[Future[Any], list[int]]:
    """From what `COMPILING_CONFIGS` returns: each job, and the indices of the configs that it compiles."""
    return {job: [index for index, _ in items] for job, items in started[2].items()}


def compile_errors(job: Future[Any], indices: list[int]) -> dict[int, BaseException]:
    """By the index of the config. The job must have ended."""
    if error := job.exception():
        return dict.fromkeys(indices, error)
    return {index: error for index, _, _, error in job.result() if error is not None}


class Measured(NamedTuple):
    config: int
    """Its index."""
    parameters: dict[str, Any]
    kernel: Any
    seconds: float | None
    error: str | None


def measured(result: tuple[Any, ...], timeout: float) -> Measured:
    """One item of `result_queue`. An error comes as a whole traceback, of which the last exception is kept."""
    index, parameters, kernel, milliseconds, _, status, text = result
    if status is None:
        return Measured(index, parameters, kernel, seconds_in(milliseconds), None)
    raised = re.sub(r"\A(?>(?:[ \t].*\n)*)", "", text.rpartition("Traceback (most recent call last):\n")[2])
    error = f"timed out after {timeout} s" if status == "timeout" else raised or status
    return Measured(index, parameters, kernel, None, error)


def seconds_in(milliseconds: Any) -> float | None:
    return None if milliseconds is None else float(milliseconds) / 1000


def tuning_key(tuner: Any) -> dict[str, Any]:
    """The arguments of the `@tilelang.autotune` call, a tensor as its shape. `AutoTuner.from_kernel` has none."""
    args, kwargs = tuner._kernel_parameters or ((), ())
    given = dict(zip(tuner._function_parameters or (), args, strict=False)) | dict(kwargs)
    tensors = {name: value[2] for name, value in given.items() if type(value) is tuple and value[:1] == ("tensor",)}
    return given | tensors


def tuned_function(tuner: Any) -> Any:
    return getattr(tuner.fn, "orig_func", tuner.fn)


def tuned_kernel(call: Callable[..., Any], tuned: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
    """The kernel that a call of a `@tilelang.autotune` function uses. It is not launched."""
    return call(tuned, *args, **{**kwargs, "__return_kernel": True})


def config_being_tuned() -> tuple[object, dict[str, Any] | None]:
    """The autotuner's own dictionary for what it is compiling, and that config, from its frame further up the stack."""
    variables: dict[str, Any] = {}
    for frame in frames():
        if frame.f_code.co_name in ("compile_unit", "compile_grouped_unit_tvm_ffi") and _is_tilelangs(frame):
            variables = {**frame.f_locals, **variables}
    if "config_arg" not in variables:
        return None, None
    config = dict(variables["config_arg"])
    pass_configs = config.pop(_PASS_CONFIGS, None) or variables.get("per_config_pass_configs")
    return variables["config_arg"], config | {"pass_configs": pass_configs} if pass_configs else config


def jit_call() -> JitCall | None:
    """The call of the `@tilelang.jit` function that is being compiled."""
    calls = (frame for frame in frames() if frame.f_code.co_qualname == "JITImpl.compile")
    variables = next((frame.f_locals for frame in calls), {})
    if not {"self", "args", "kwargs"}.issubset(variables):
        return None
    return described_call(variables["self"], variables["args"], variables["kwargs"])


def described_call(jitted: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> JitCall | None:
    try:
        arguments = dict(jitted.signature.bind_partial(*args, **kwargs).arguments)
    except (AttributeError, TypeError):
        return None
    function = getattr(jitted, "func", None)
    return place_of(getattr(function, "orig_func", function)), arguments


def place_of(function: Any) -> str | None:
    code = getattr(function, "__code__", None)
    return code and f"{code.co_name} at {code.co_filename}:{code.co_firstlineno}"


def without_group_suffix(name: str) -> str:
    """A kernel's name without the number that the autotuner adds when it compiles several together."""
    return re.sub(r"_gc_\d+$", "", name)


def waiting_callers() -> list[FrameType]:
    """The calls that are waiting for a pool of TileLang's threads."""
    return _on_any_thread("par_compile", "AutoTuner.run")


def config_in_batch(func: Any) -> dict[str, Any] | None:
    """The config that gave `func`, if it is part of a `par_compile` of a `@tilelang.jit` function."""
    for variables in (frame.f_locals for frame in _on_any_thread("JITImpl.par_compile")):
        for config, made in zip(variables.get("configs", ()), variables.get("funcs", ()), strict=False):
            if made is func:
                by_position = zip(variables["self"].signature.parameters, config, strict=False)
                return dict(config if isinstance(config, dict) else by_position)
    return None


def _on_any_thread(*functions: str) -> list[FrameType]:
    running = (frame for innermost in sys._current_frames().values() for frame in frames(innermost))
    return [frame for frame in running if frame.f_code.co_qualname in functions and _is_tilelangs(frame)]


def lower_again(func: Any, like: Any, out_idx: Any, pass_configs: Any, compile_flags: Any) -> None:
    """For the target and the backend of `like`, which is a kernel or a backend's context. No cache has a part in it."""
    # This keeps the constructor from compiling, which it would announce on stdout.
    kernel = find(_KERNEL)(
        func,
        out_idx=out_idx,
        execution_backend=getattr(like.execution_backend, "name", like.execution_backend),
        target=like.target,
        target_host=like.target_host,
        pass_configs=pass_configs,
        compile_flags=compile_flags,
        from_database=True,
    )
    # From 0.1.14 on, this saves building a library that nobody would load.
    kernel._create_adapter_from_artifact = lambda *_, **__: None
    kernel._compile_and_create_adapter(func, out_idx)


# The process pool, from 0.1.16 on.

CACHE_LOOKUP = HookPoint(_KERNEL_CACHE, "lookup", "func")
"""It returns a key, and the kernel or None."""
LOWERING_ARGUMENTS = ("func", "backend_context", "out_idx", "pass_configs", "compile_flags")
WORKERS_COMPILE = HookPoint(_KERNEL_CACHE, "compile_to_disk", *LOWERING_ARGUMENTS)
"""It compiles only if the kernel is not yet on disk."""


def has_process_pool() -> bool:
    return "executor" in inspect.signature(find("tilelang:par_compile")).parameters


def is_filling_process_pool() -> bool:
    return any(frame.f_code.co_name == "_par_compile_process" for frame in frames())


def workers_task() -> Any:
    """The function that the pool sends to its workers. It takes a config, and a task that has a `key`."""
    return find("tilelang.jit:_compile_in_process")


@contextmanager
def as_workers_task(replacement: object) -> Iterator[None]:
    module, original = find("tilelang.jit"), workers_task()
    module._compile_in_process = replacement
    try:
        yield
    finally:
        module._compile_in_process = original


# Before 0.1.14, which has hooks of its own for these.

PIPELINE = HookPoint("tilelang.backend.pass_pipeline.pipeline:PassPipeline", "lower", "self")
DEVICE_CODEGEN = HookPoint("tilelang.backend.device_codegen:DeviceCodegen", "lower", "target")
HOST_CODEGEN = HookPoint("tilelang.backend.host_codegen:HostCodegen", "lower", "target_host")


@contextmanager
def around_lowerings(hook: Hook) -> Iterator[None]:
    """Hook the functions that lower a kernel, in every module that has imported them."""
    functions = {
        "lower": find("tilelang.engine.lower:lower"),
        "compile_grouped_unit_tvm_ffi": find("tilelang.autotuner.grouped_compile:compile_grouped_unit_tvm_ffi"),
    }
    with ExitStack() as hooks:
        hooks.enter_context(hooked(find(_KERNEL), "_compile_and_create_adapter", hook))
        for module in list(sys.modules.values()):
            for name, function in functions.items():
                if isinstance(module, ModuleType) and object.__getattribute__(module, "__dict__").get(name) is function:
                    hooks.enter_context(hooked(module, name, hook))
        yield


def is_generating_host_code() -> bool:
    """Told from the stack, since before 0.1.16 TileLang's hook for code generation does not say."""
    return any(frame.f_code.co_qualname == "HostCodegen.lower" for frame in frames())


# The device compiler.


@cache
def nvcc_version() -> str | None:
    """The version of nvcc. TileLang's own function for it would start a child of the user's program."""
    try:
        nvcc = find("tilelang.contrib.nvcc:get_nvcc_compiler")()
        with tempfile.NamedTemporaryFile("r") as output:
            run_detached(f"{shlex.quote(nvcc)} --version </dev/null >{shlex.quote(output.name)} 2>&1")
            version = re.search(r"\bV(\d+\.\d+\.\d+)\b", output.read())
    except (HookMoved, OSError, RuntimeError):  # Lowering needs no nvcc.
        return None
    return version[1] if version else None


def device_includes() -> list[str]:
    """Where TileLang's templates and CUTLASS are."""
    settings = sys.modules.get("tilelang.env")
    found = (getattr(settings, name, None) for name in ("TILELANG_TEMPLATE_PATH", "CUTLASS_INCLUDE_DIR"))
    return [str(directory) for directory in found if directory]


def device_flags(options: dict[str, Any]) -> list[str]:
    """The flags that pass configs add to the device compiler's command."""
    given = options.get("tl.device_compile_flags") or []
    flags = [given] if isinstance(given, str) else list(given)
    if options.get("tl.enable_fast_math"):
        flags.append("--use_fast_math")
    if (level := options.get("tl.ptxas_register_usage_level")) is not None:
        flags.append(f"--ptxas-options=--register-usage-level={level}")
    return flags


def _is_tilelangs(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] == "tilelang"
