"""The private interfaces of JAX's compiles. Checked on 0.6.2 to 0.12.2.

Those of a call are in `dispatch.py`, and `signature.py`, `calls.py` and `eager.py` read JAX's frames.
"""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import dropwhile, takewhile
from types import FrameType
from typing import Any

import jax
import jaxlib.version
import numpy

from irlens.plugin import Hook, HookMoved, HookPoint, find, frames, hooked, patched

CACHE_MISS = (None, None)
DUMPS_CODE_ON_REQUEST = jaxlib.version.__version_info__ >= (0, 11, 1)
HIDES_TUPLE_ELEMENTS = jaxlib.version.__version_info__ >= (0, 11)
DISABLES_SINGLE_RUNS = jaxlib.version.__version_info__ >= (0, 12, 1)
HAS_RENAMED_AUTOTUNE_FLAGS = jaxlib.version.__version_info__ >= (0, 12)
NEEDS_GPU_TO_CHOOSE = jaxlib.version.__version_info__ < (0, 9)
"""With no GPU, later releases give an op that has no autotuning result a default config."""
HAS_USABLE_PROFILER = jaxlib.version.__version_info__ >= (0, 8)
"""In older releases the profiler prints errors about TensorFlow, and in the oldest it cannot return its data."""
JAX_DIRECTORY = os.path.join(os.path.dirname(jax.__file__), "")

_CALLS_INTO_PYTHON = {"CustomSPMDPartitioning": "custom_partitioning", "InspectSharding": "inspect_array_sharding"}
"""The custom calls that XLA makes while it compiles, at an address that the module holds."""
_COMPILER = "jax._src.compiler"

COMPILE = HookPoint(_COMPILER, "compile_or_get_cached", "computation")
"""Every compile passes through it before the persistent cache."""
CACHE_READ = HookPoint(_COMPILER, "_cache_read", "module_name")
"""Of the persistent cache. It returns the executable and its compile time, or `CACHE_MISS`."""
CACHE_WRITE = HookPoint(_COMPILER, "_cache_write")
BACKEND_START = HookPoint("jax._src.xla_bridge", "_init_backend")
"""XLA reads `XLA_FLAGS` when the first backend starts."""


def around_backend_compile(hook: Hook) -> AbstractContextManager[None]:
    """Hook the call of XLA itself, which comes after the cache's key is made."""
    compiler, name = find(_COMPILER), "backend_compile_and_load"
    # JAX has before now left a function in place, unused, after it moved on to another.
    functions = (inspect.unwrap(each) for each in vars(compiler).values() if inspect.isfunction(each))
    if hasattr(compiler, name) and not any(name in each.__code__.co_names for each in functions):
        raise HookMoved(f"{_COMPILER}.{name} is no longer called")
    return hooked(compiler, name, hook, "module", "options")


@contextmanager
def around_serializing(around: Callable[..., bytes]) -> Iterator[None]:
    """`around` takes the original, and then its arguments, of which the executable is the last."""
    jaxlib = find("jax._src.lib:_jax")
    with ExitStack() as hooks:
        hooks.enter_context(patched(jaxlib.Client, "serialize_executable", around))
        for kind in (jaxlib.LoadedExecutable, jaxlib.Executable):
            if hasattr(kind, "serialize"):
                hooks.enter_context(patched(kind, "serialize", around))
        yield


def is_caching() -> bool:
    """Whether the caller is JAX's persistent cache, or its sharing of an executable between hosts."""
    caller = next(frames(with_irlens=False))
    return caller.f_globals.get("__name__") in (_COMPILER, "jax._src.compilation_cache")


# The imports below are local, so that recording still works on a JAX that has moved one of them.


def start_profiler() -> Any:
    """A session for XLA's own events alone. Whether another had the profiler shows only when it is stopped."""
    from jax._src.lib import _profiler

    options = _profiler.ProfileOptions()
    options.python_tracer_level, options.host_tracer_level, options.enable_hlo_proto = 0, 1, False
    return _profiler.ProfilerSession(options)


def with_frontend_attribute(module: Any, key: str, value: str) -> Any:
    """A copy of a StableHLO module. XLA carries the attribute along, and JAX's persistent cache hashes it."""
    from jaxlib.mlir import ir

    attributes = module.operation.attributes
    known = attributes["mhlo.frontend_attributes"] if "mhlo.frontend_attributes" in attributes else ()  # noqa: SIM401
    with module.context:
        entries = {each.name: each.attr for each in known} | {key: ir.StringAttr.get(value)}
        return copied(module, {"mhlo.frontend_attributes": ir.DictAttr.get(entries)})


def raise_precision(module: Any) -> None:
    """Give a StableHLO module the precision that it would have had under `jax_default_matmul_precision=highest`."""
    from jaxlib.mlir import ir

    def edit(op: Any) -> Any:
        if op.name in ("stablehlo.dot_general", "stablehlo.convolution") and "algorithm" not in op.attributes:
            given = str(op.attributes["precision_config"]) if "precision_config" in op.attributes else ""
            if "HIGH" not in given:
                op.attributes["precision_config"] = highest
        return ir.WalkResult.ADVANCE

    highest = ir.Attribute.parse("[#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]", module.context)
    module.operation.walk(edit)


def renamed(module: Any, name: str) -> Any:
    """A copy of a StableHLO module."""
    from jaxlib.mlir import ir

    return copied(module, {"sym_name": ir.StringAttr.get(name, module.context)})


def copied(module: Any, changed: Mapping[str, Any] | None = None) -> Any:
    """A copy of a StableHLO module, which shares its constants. `changed` has attributes to set."""
    from jaxlib.mlir import ir

    with module.context, ir.Location.unknown():
        copy = ir.Module.create()
        for operation in module.body.operations:
            operation.operation.clone(ir.InsertionPoint(copy.body))
        attributes = module.operation.attributes
        for position in range(len(attributes)):
            copy.operation.attributes[attributes[position].name] = attributes[position].attr
        for key, value in (changed or {}).items():
            copy.operation.attributes[key] = value
    return copy


def parse_module(content: str | bytes) -> Any:
    from jax._src.interpreters.mlir import make_ir_context
    from jaxlib.mlir import ir

    return ir.Module.parse(content, make_ir_context())


def call_into_python(module: Any) -> str | None:
    """The feature of JAX for which XLA calls the program's code as it compiles this module, if there is one."""
    # In the printed module each has one spelling, whatever op and escapes the source had.
    text = module.operation.get_asm(print_generic_op_form=True, large_elements_limit=1)
    return next((feature for name, feature in _CALLS_INTO_PYTHON.items() if f'target_name = "{name}"' in text), None)


def parse_options(serialized: bytes) -> Any:
    return find("jax._src.lib:xla_client.CompileOptions").ParseFromString(serialized)


def compile_module(module: Any, options: Any, devices: Sequence[Any]) -> Any:
    """Compile for these devices, in the order of the options' own. No cache is read or written."""
    client = find("jax._src.lib:xla_client")
    numbers = numpy.reshape([each.id for each in devices], (options.num_replicas, options.num_partitions))
    options.device_assignment = client.DeviceAssignment.create(numbers)
    if cuda := find("jax._src.lib:cuda_path"):
        options.executable_build_options.debug_options.xla_gpu_cuda_data_dir = cuda
    return find(f"{_COMPILER}:backend_compile_and_load")(
        backend=devices[0].client,
        module=module,
        executable_devices=client.DeviceList(tuple(devices)),
        options=options,
        host_callbacks=[],
    )


def only_compiles(backend: Any) -> bool:
    """Whether its devices are only described, and not there."""
    return type(backend).__name__ == "CompileOnlyPyClient"


def gpu_description(devices: Sequence[Any]) -> str:
    """What XLA dumps as `gpu_target_config.pbtxt`, but only once the passes have ended."""
    return str(find("jax._src.lib:xla_client.get_topology_for_devices")(list(devices)).target_config)


def compile_text(module: str, flags: Mapping[str, Any], device: Any) -> None:
    options = find("jax._src.lib:xla_client.CompileOptions")()
    options.env_option_overrides = list(flags.items())
    compile_module(parse_module(module), options, [device])


def compile_nothing(flags: Mapping[str, Any], device: Any) -> None:
    identity = "module @nothing { func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> } }"
    compile_text(identity, flags, device)


def load_libraries() -> None:
    """JAX does this as it lowers a call to LAPACK. Without it, such a call jumps to address 0."""
    find("jaxlib.lapack:_lapack.initialize")()
    with suppress(HookMoved):
        find("jax._src.lib:gpu_solver.initialize_hybrid_kernels")()


def execute(executable: Any, module: Any, inputs: Sequence[Any], devices: Sequence[Any]) -> list[Any]:
    """Run a compiled module on whole NumPy arrays."""
    from jaxlib.mlir import ir

    main = next(
        each for each in module.body.operations if getattr(each, "sym_name", None) and each.sym_name.value == "main"
    )
    shapes = [tuple(ir.RankedTensorType(each).shape) for each in main.type.results]

    def shardings(known: Sequence[Any] | None, count: int) -> list[Any]:
        if len(devices) == 1:
            return [jax.sharding.SingleDeviceSharding(devices[0])] * count
        return [find("jax._src.sharding_impls:GSPMDSharding")(devices, each) for each in known or ()]

    placed = zip(inputs, shardings(executable.get_parameter_shardings(), len(inputs)), strict=True)
    shards = executable.execute_sharded([jax.device_put(*each) for each in placed])
    parts = (
        shapes,
        shardings(executable.get_output_shardings(), len(shapes)),
        shards.disassemble_into_single_device_arrays(),
    )
    return [numpy.asarray(jax.make_array_from_single_device_arrays(*each)) for each in zip(*parts, strict=True)]


def is_compiling(jitted: Any) -> bool:
    """Whether the running compile is that of a call of this function."""
    return variables_of("cache_miss").get("fun") is getattr(jitted, "_fun", jitted)


def arguments_of_module() -> list[Any]:
    """The values for the parameters of the module that a call is compiling, in the types that it has for them."""
    lowered = variables_of("from_hlo")
    constants = getattr(variables_of("compile")["self"], "const_args", ())
    values = [*constants, *variables_of("_pjit_call_impl_python")["args"]]
    kept = [values[position] for position in sorted(lowered["kept_var_idx"])]
    return [
        value if isinstance(value, jax.Array) else numpy.asarray(value, aval.dtype)
        for value, aval in zip(kept, lowered["global_in_avals"], strict=True)
    ]


def hlo_text(proto: bytes, *, constants: bool) -> str:
    from jaxlib import _hlo

    options = _hlo.HloPrintOptions()
    options.print_large_constants = constants
    return str(_hlo.HloModule.from_serialized_hlo_module_proto(proto).to_string(options))


def hlo_proto(text: str) -> bytes:
    from jaxlib import _hlo

    return bytes(_hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto())


def module_name(computation: Any) -> str:
    return str(computation.operation.attributes["sym_name"].value)


def process() -> tuple[int, int]:
    """This process's rank and the size of its job. Unlike `jax.process_index`, this starts no backend."""
    state = _job_state()
    if hasattr(state, "process_id") and hasattr(state, "num_processes"):
        return state.process_id or 0, state.num_processes or 1
    return (jax.process_index(), jax.process_count()) if jax.distributed.is_initialized() else (0, 1)


def _job_state() -> Any:
    with suppress(HookMoved):
        return find("jax._src.distributed:global_state")
    return None


def first_proposal(key: str, value: str) -> str:
    """The value of the first rank that proposed one. It never waits for another rank."""
    client = getattr(_job_state(), "client", None)
    if client is None:
        return value
    with suppress(RuntimeError):
        client.key_value_set(key, value)
    return str(client.key_value_try_get(key))


def jax_frames() -> Iterator[FrameType]:
    """JAX's frames on the stack, from the innermost up to the code that called JAX."""
    from_compiler = dropwhile(lambda frame: not _is_jax(frame), frames(with_irlens=False))
    return takewhile(_is_jax, from_compiler)


def caller_of_jax() -> FrameType | None:
    """The frame just outside these."""
    from_compiler = dropwhile(lambda frame: not _is_jax(frame), frames(with_irlens=False))
    return next(dropwhile(_is_jax, from_compiler), None)


def variables_of(function: str) -> Mapping[str, Any]:
    """Those of the innermost of these frames that has this name. Empty if none has."""
    return next((frame.f_locals for frame in jax_frames() if frame.f_code.co_name == function), {})


def _is_jax(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(JAX_DIRECTORY)
