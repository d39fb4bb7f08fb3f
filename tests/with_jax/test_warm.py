"""Recording a function that is already compiled runs none of its Python again, in the block or after it."""

import contextlib
import functools
import gc
import pickle
import random
import threading
import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src import monitoring, pjit
from jax._src.interpreters import pxla
from jax.experimental.custom_partitioning import custom_partitioning
from jax.experimental.serialize_executable import serialize
from jax.extend.core import Primitive
from jax.interpreters import mlir
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

import irlens
from support import cli, cli_json, script

X = np.arange(4, dtype=np.float32)


@pytest.fixture(autouse=True)
def _irlens_has_no_fault():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    slugs = {warning.message.slug: warning.message for warning in caught if warning.category is irlens.IrlensWarning}
    assert slugs.keys() <= {"nothing-recorded", "note"}, slugs


def names(recording):
    return [compile.name for compile in recording.compiles]


def rows():
    return NamedSharding(Mesh(np.array(jax.devices()[:2]), ("d",)), P("d"))


@contextlib.contextmanager
def counting_compiles():
    events = []
    listener = lambda event, *_, **__: events.append(event) if event.endswith("backend_compile_duration") else None  # noqa: E731
    monitoring.register_event_duration_secs_listener(listener)
    try:
        yield events
    finally:
        monitoring._event_duration_secs_listeners.remove(listener)


def on_thread(function, *args):
    results = []
    worker = threading.Thread(target=lambda: results.append(function(*args)))
    worker.start()
    worker.join()
    return results[0]


CALLS = {
    "jit": lambda f: jax.jit(f),
    "static": lambda f: functools.partial(jax.jit(lambda x, mode: f(x), static_argnames="mode"), mode="train"),
    "donating": lambda f: lambda x, g=jax.jit(f, donate_argnums=0): g(jnp.array(x)),  # noqa: B008
    "sharded": lambda f: lambda x, g=jax.jit(f): g(jax.device_put(x, rows())),  # noqa: B008
    "grad": lambda f: jax.grad(lambda x, g=jax.jit(f): g(x).sum()),  # noqa: B008
    "vmap": lambda f: jax.vmap(jax.jit(f)),
    "pmap": lambda f: jax.pmap(f),
    "effect": lambda f: jax.jit(lambda x: (jax.debug.callback(lambda: None), f(x))[1]),
    "lowered": lambda f: lambda x, g=jax.jit(f): g.lower(x).compile()(x),  # noqa: B008
    "thread": lambda f: functools.partial(on_thread, jax.jit(f)),
}
SCALE = 1.0


def run_generated(seed, *, with_blocks):
    """Its results, the traces of each function, and what each block recorded of the calls that it was to see."""
    global SCALE
    choose, draw, SCALE = random.Random(seed), random.Random(seed), 1.0
    traces, cell, results, recorded = Counter(), [0.0], [], []

    def made(number, inner):
        def function(x):
            traces[number] += 1
            return (inner(x) if inner else x) * x * SCALE + cell[0] + draw.random()

        return function

    shared = jax.jit(made("shared", None))
    kinds = [list(CALLS)[(seed * 4 + number) % len(CALLS)] for number in range(4)]
    functions = [CALLS[kind](made(number, choose.choice([None, shared]))) for number, kind in enumerate(kinds)]
    for turn in range(5):
        only = choose.choice([None, None, None, "unrelated"])
        is_block = turn > 0 and choose.random() < 0.7 and with_blocks
        with (
            irlens.trace(f"{seed}-{turn}", level="final", only=only) if is_block else contextlib.nullcontext() as block
        ):
            called = choose.sample(functions, choose.randint(1, 3))
            for function in called * 2:
                SCALE, cell[0] = choose.random(), choose.random()
                results.append(np.asarray(function(X)).tolist())
        if is_block:
            recorded.append((len(block.compiles), 0 if only else len(called)))
    return results, traces, recorded


@pytest.mark.parametrize("seed", range(5))
def test_generated_programs_have_the_same_results_and_traces_with_blocks_as_without(seed):
    plain, recorded = run_generated(seed, with_blocks=False), run_generated(seed, with_blocks=True)
    assert recorded[:2] == plain[:2]
    assert recorded[2] and all(called <= compiles <= 2 * called for compiles, called in recorded[2])


@pytest.mark.parametrize("kind", CALLS)
def test_a_warm_function_is_recorded_as_its_first_call_was(kind):
    function = CALLS[kind](lambda x: jnp.tanh(x) * 2)
    with irlens.trace("cold", level="final") as cold:
        function(X)
    with irlens.trace("warm", level="final") as warm:
        for _ in range(3):
            function(X)
    assert names(warm) == names(cold) != []
    assert [compile.final for compile in warm.compiles] == [compile.final for compile in cold.compiles]
    assert kind == "pmap" or [compile.status for compile in warm.compiles] == ["complete"] * len(warm.compiles)


def test_only_the_functions_that_a_block_calls_are_compiled_and_only_in_it():
    called, other = jax.jit(lambda x: x + 1), jax.jit(lambda x: x * 2)
    called(X), other(X), called(X[:2])
    with counting_compiles() as compiles:
        with irlens.trace(level="final") as recording:
            called(X), called(X[:2]), called(X)
        with irlens.trace(only="unrelated"):
            other(X)
        called(X), other(X)
    assert len(compiles) == 2
    assert [compile.signature["arguments"][0]["shape"] for compile in recording.compiles] == [[4], [2]]


def test_threads_that_share_a_first_call_record_it_once():
    step = jax.jit(lambda x: jnp.sort(x) * 5)
    lowered = step.lower(X)
    with irlens.trace(level="final") as recording, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: lowered.compile()(X) + step(X), range(8)))
    assert len(recording.compiles) == 1


def test_a_warm_function_has_its_static_arguments_and_its_site():
    step = jax.jit(lambda x, mode: x + len(mode), static_argnums=1)
    step(X, "train")
    with irlens.trace(level="final") as recording:
        step(X, "train")
    (compile,) = recording.compiles
    assert (compile.signature["static"], compile.site.partition(":")[0]) == ({"mode": "'train'"}, __file__)


def test_a_function_whose_trace_is_gone_is_not_traced_again_and_the_recording_says_that_it_lacks_it():
    traces = []

    def step(x):
        return traces.append(1) or x + len(traces)

    donating, other = jax.jit(step, donate_argnums=0), jax.jit(lambda x: x * 2)
    before = donating(X)
    jax.jit(step).clear_cache()
    with irlens.trace("dump", level="final"):
        during, _ = donating(X), other(X)
    assert (len(traces), during.tolist()) == (1, before.tolist())
    assert "lacks 1 compile of jit_step" in cli("check", "dump", code=2).out


def test_bisect_leaves_warm_functions_as_they_are():
    traces = []
    step = jax.jit(lambda x: traces.append(1) or x + len(traces))
    other = jax.jit(lambda x: traces.append(1) or x * len(traces))
    before = step(X), other(X)
    assert irlens.bisect(step, X, reference=before[0]).outcome == "not-reproduced"
    assert (step(X).tolist(), other(X).tolist(), len(traces)) == (before[0].tolist(), before[1].tolist(), 2)


def test_the_callbacks_of_custom_partitioning_do_not_run_again():
    runs = []

    @custom_partitioning
    def double(x):
        return x * 2

    def partition(mesh, arguments, result):
        runs.append(1)
        return mesh, lambda x: x * 2, arguments[0].sharding, (arguments[0].sharding,)

    double.def_partition(partition, lambda mesh, arguments, result: arguments[0].sharding, sharding_rule="i -> i")
    step, x = jax.jit(lambda x: double(x) + 1), jax.device_put(X, rows())
    step(x)
    earlier = len(runs)
    with irlens.trace() as recording:
        step(x)
    assert len(runs) == earlier > 0
    assert [(compile.status, "stablehlo" in compile.frontend) for compile in recording.compiles] == [("cached", True)]


def test_debug_nans_works_in_a_block_and_after_it_and_hides_no_function():
    divide, later = jax.jit(lambda x: x / x), jax.jit(lambda x: x - 1)
    later(X)
    with jax.debug_nans(True):
        divide(X + 1)
        with irlens.trace(level="final") as first, pytest.raises(FloatingPointError):
            divide(X)
        with pytest.raises(FloatingPointError):
            divide(X)
    with irlens.trace(level="final") as second:
        with jax.debug_nans(True), pytest.raises(FloatingPointError):
            divide(X)
        later(X)
    assert (len(first.compiles), len(second.compiles)) == (1, 2)


def test_an_executable_that_is_called_ahead_of_time_runs_once_and_is_said_to_be_missing():
    compiled = jax.jit(lambda x: x + 1, donate_argnums=0).lower(X).compile()
    with irlens.trace("dump", level="final"):
        result = compiled(compiled(compiled(jnp.array(X))))
        jax.jit(lambda x: x * 2).lower(X).compile()(X)
    assert result.tolist() == (X + 3).tolist()
    assert "was compiled outside it, so it lacks 1 compile of jit__lambda" in cli("check", "dump", code=2).out


def test_a_block_waits_for_the_thread_that_records_a_function_which_it_called_too():
    step = jax.jit(lambda x: jnp.sort(x).cumsum())
    step(X)
    worker = threading.Thread(target=step, args=(X,))
    with irlens.trace("dump") as recording:
        worker.start()
        while not list(recording.path.glob("passes_dump_*")):
            time.sleep(0.001)
        step(X)
    assert [compile.status for compile in recording.compiles] == ["complete"]
    worker.join()


def test_a_module_that_jax_has_dropped_is_lowered_again_unless_that_would_run_a_rule_of_the_programs():
    runs, own = [], Primitive("own")
    own.def_abstract_eval(lambda value: value)
    mlir.register_lowering(own, mlir.lower_fun(lambda x: runs.append(1) or x * 2, multiple_results=False))

    def custom(x):
        return own.bind(x)

    custom, plain = jax.jit(custom), jax.jit(lambda x: jnp.tanh(x) + jax.random.normal(jax.random.key(0)))
    custom(X), plain(X)
    # As a few thousand other lowerings would.
    pxla._cached_lowering_to_hlo.cache_clear()
    getattr(pjit, "_pjit_lower_cached", pjit._pjit_lower).cache_clear()
    with irlens.trace("dump", level="final") as recording:
        custom(X), plain(X)
    assert (len(runs), [compile.status for compile in recording.compiles]) == (1, ["complete"])
    assert "lacks 1 compile of jit_custom" in cli("check", "dump", code=2).out


LOAD = """
    import pickle, jax, numpy as np
    from jax.experimental.serialize_executable import deserialize_and_load
    for serialized in pickle.load(open("executables.pkl", "rb")):
        print(deserialize_and_load(*serialized, execution_devices=jax.devices()[:1])(np.ones(4, np.float32)))
"""


def test_a_serialized_executable_writes_nothing_where_it_is_loaded(tmp_path):
    called = jax.jit(lambda x: x * 3)
    with irlens.trace("dump", level="final") as recording:
        serialized = [serialize(jax.jit(lambda x: x * 2).lower(X).compile())]
        called(X)
    serialized.append(serialize(called.lower(X).compile()))
    assert len(recording.compiles) == 2
    (tmp_path / "executables.pkl").write_bytes(saved := pickle.dumps(serialized))
    (tmp_path / "dump").rename(tmp_path / "moved")
    result = script(LOAD, tmp_path)
    assert (result.out, "dump" in result.err) == ("[2. 2. 2. 2.]\n[3. 3. 3. 3.]\n", False)
    assert not (tmp_path / "dump").exists() and str(tmp_path / "dump").encode() not in saved


def test_the_persistent_cache_costs_no_second_compile_and_its_hit_writes_nothing(tmp_path):
    program = """
        import jax
        jax.config.update("jax_compilation_cache_dir", "cache")
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        print(jax.jit(lambda x: x * x + 1)(2.0))
    """
    script(program, tmp_path, IRLENS_DUMP="dump", XLA_FLAGS="--xla_dump_to=own")
    assert len(list(tmp_path.glob("own/*before_optimizations.txt"))) == 1
    (tmp_path / "dump").rename(tmp_path / "moved")
    assert script(program, tmp_path).out == "5.0\n"
    assert not (tmp_path / "dump").exists()


def test_a_recorded_executable_is_freed_with_its_function():
    client = jax.devices()[0].client
    with irlens.trace(level="final"):
        step = jax.jit(lambda x: x * 7)
        step(X), step(X)
        live = len(client.live_executables())
    del step
    gc.collect()
    assert len(client.live_executables()) < live


def test_eager_operations_with_a_loop_or_several_devices_are_recorded_and_the_others_counted():
    x = jax.device_put(np.ones((64, 64), np.float32), rows())
    for directory in ("cold", "warm"):
        with irlens.trace(directory, level="final") as recording:
            jnp.arctan(X), jnp.arctan(X), jax.random.normal(jax.random.key(0), (3,))
            jnp.sum(x)
            jax.lax.fori_loop(0, 3, lambda _, value: value * 2, X)
        assert [name.removeprefix("jit_").strip("_") for name in names(recording)] == ["reduce_sum", "scan"]
        checked = cli_json("check", directory, "--rule", "budget", "--max-count", "all-reduce=0", code=1)
        assert checked["scope"]["eager"].count("jit_arctan") == 1 and checked["scope"]["complete"]
        assert "eager operations on one device" in cli("list", directory).out
        assert "eager" not in cli("skeleton", directory).out
