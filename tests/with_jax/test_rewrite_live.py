"""`irlens.xla.gather_to_permute()` in real compiles."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import jax
import jax.numpy as jnp
import jax_gather_slice
import numpy as np
import pytest
from jax import lax
from jax._src import compiler
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.sharding import Mesh, PartitionSpec as P
from jaxlib._hlo import hlo_module_from_text

import irlens
from irlens.xla import gather_to_permute
from irlens_instrument.transforms.rewrite import rewrite
from irlens_xla import live_rewrite
from support import WORKLOADS, script

pytestmark = pytest.mark.filterwarnings("error::irlens.IrlensWarning")

X = jax_gather_slice.argument()
MANY = np.arange(64).reshape(8, 8) % 8


def sharded(function, mesh=(8, 1), **options):
    devices = Mesh(np.reshape(jax.devices("cpu"), mesh), ("x", "y"))
    spec = P(("x", "y"))
    return jax.jit(jax.shard_map(function, mesh=devices, in_specs=spec, out_specs=spec, check_vma=False), **options)


def neighbour(x, axis=0, name="x", step=1):
    owner = (lax.axis_index(name) + step) % lax.axis_size(name)
    everything = lax.all_gather(x, name, axis=axis, tiled=True)
    return lax.dynamic_slice_in_dim(everything, owner * x.shape[axis], x.shape[axis], axis)


def from_a_large_table(x):
    me = lax.axis_index("x")
    return lax.all_gather(x, "x")[jnp.asarray(MANY[:, ::-1].ravel())[9 * me]]


def with_two_consumers(x):
    theirs = neighbour(x)
    return jnp.sin(theirs) + jnp.sum(theirs * 2, axis=1, keepdims=True)


def swapping_state(x):
    first, second = lax.fori_loop(0, 5, lambda _, pair: (neighbour(pair[1]), pair[0] + pair[1]), (x, x * 2))
    return first - second


PROGRAMS = {
    "stacked": lambda: sharded(lambda x: lax.all_gather(x, "x")[7 - lax.axis_index("x")]),
    "second axis": lambda: sharded(lambda x: neighbour(x, axis=1)),
    "third axis": lambda: sharded(lambda x: neighbour(x.reshape(2, 4, 8), axis=2).reshape(4, 16)),
    "bfloat16": lambda: sharded(lambda x: neighbour(x.astype(jnp.bfloat16)) * 3),
    "integers": lambda: sharded(lambda x: neighbour(x.astype(jnp.int32))),
    "fused consumers": lambda: sharded(lambda x: jnp.tanh(neighbour(x) / 99) + x),
    "two consumers": lambda: sharded(with_two_consumers),
    "two gathers": lambda: sharded(lambda x: neighbour(x) - 2 * neighbour(x + 1, step=-3)),
    "next to a psum": lambda: sharded(lambda x: lax.psum(x, "x") + neighbour(x)),
    "rows of a mesh": lambda: sharded(lambda x: neighbour(x, name="y"), (2, 4)),
    "columns of a mesh": lambda: sharded(neighbour, (4, 2)),
    "large table": lambda: sharded(from_a_large_table),
    "loop": lambda: sharded(lambda x: lax.fori_loop(0, 3, lambda _, x: neighbour(x), x)),
    "loop that swaps its state": lambda: sharded(swapping_state),
    "branch": lambda: sharded(lambda x: lax.cond(lax.psum(x[0, 0], "x") > 0, neighbour, jnp.negative, x)),
    "donated": lambda: sharded(neighbour, donate_argnums=0),
    "table": lambda: jax_gather_slice.build("table"),
    "ring": lambda: jax_gather_slice.build("ring"),
}


def is_rewritten(compiled):
    text = compiled.as_text()
    assert (" collective-permute(" in text) != (" all-gather(" in text)
    return " collective-permute(" in text


def compiles_rewritten(function):
    return is_rewritten(function.lower(X).compile())


def assert_identical(one, other):
    assert (one.sharding, one.dtype) == (other.sharding, other.dtype)
    assert np.asarray(one).tobytes() == np.asarray(other).tobytes()


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.slow
def test_a_program_compiles_to_a_permute_and_returns_the_same(name):
    function = PROGRAMS[name]()
    plain = function.lower(X).compile()
    with gather_to_permute():
        compiled = function.lower(X).compile()
    assert is_rewritten(compiled) and not is_rewritten(plain)
    assert_identical(compiled(X), plain(X))


@pytest.mark.parametrize("name", [name for name in PROGRAMS if name != "large table"])
def test_the_same_programs_match_before_optimization(name):
    text = PROGRAMS[name]().lower(X).as_text("hlo")
    result = rewrite(text, name, partitions=8)
    assert result.replaced and not result.kept
    hlo_module_from_text(result.text)


def test_a_program_that_cannot_be_proven_is_left_alone():
    function = sharded(lambda x: lax.all_gather(x, "x")[x[0, 0].astype(int) % 7])
    with gather_to_permute():
        assert not compiles_rewritten(function)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, jnp.bfloat16, jnp.float8_e4m3fn, np.int32])
@pytest.mark.slow
def test_large_constants_keep_every_bit(dtype):
    size = np.dtype(dtype).itemsize
    constant = np.frombuffer(np.random.default_rng(0).bytes(4096 * size), dtype).reshape(64, 64)
    function = sharded(lambda x: (neighbour(x), jnp.roll(constant, lax.axis_index("x"), 0)))
    expected = function(X)
    with gather_to_permute():
        assert compiles_rewritten(function)
        assert_identical(function(X)[1], expected[1])


def compiled_by_calling(function):
    """Whether each compile that a plain call starts is rewritten. The call may as well hit a cache."""
    with irlens.trace(recompile=False) as recording:
        function(X)
    return [" collective-permute(" in each.passes[-1].after for each in recording.compiles]


def test_the_caches_in_memory_keep_the_two_programs_apart():
    function = jax_gather_slice.build("ring")
    with gather_to_permute():
        assert compiled_by_calling(function) == [True]
    assert compiled_by_calling(function) == [False]
    with gather_to_permute():
        assert compiled_by_calling(function) == []
        assert compiles_rewritten(function)
    assert not compiles_rewritten(function)


def test_a_lowering_stays_what_it_is_wherever_it_is_compiled():
    function = jax_gather_slice.build("ring")
    with gather_to_permute():
        inside = function.lower(X)
    outside = function.lower(X)
    with gather_to_permute():
        assert not is_rewritten(outside.compile())
    assert is_rewritten(inside.compile())
    assert not compiles_rewritten(function)


def test_another_thread_is_not_affected_even_while_the_pass_is_registered(monkeypatch):
    function, seen, marked = jax_gather_slice.build("ring"), [], live_rewrite._marked

    def marked_and_interrupted(*arguments):
        module = marked(*arguments)
        with ThreadPoolExecutor() as pool:
            seen.append(pool.submit(compiles_rewritten, function).result())
        return module

    monkeypatch.setattr(live_rewrite, "_marked", marked_and_interrupted)
    with gather_to_permute():
        assert compiles_rewritten(function)
    assert seen == [False]


def test_blocks_may_nest_and_overlap_across_threads_and_leave_no_hook():
    hooks = compiler.compile_or_get_cached
    entered, left = threading.Event(), threading.Event()

    def outlast():
        with gather_to_permute():
            entered.set()
            left.wait(60)
            return compiles_rewritten(jax_gather_slice.build("ring"))

    with ThreadPoolExecutor() as pool:
        with gather_to_permute(), gather_to_permute():
            later = pool.submit(outlast)
            entered.wait(60)
        left.set()
        assert later.result()
    assert compiler.compile_or_get_cached is hooks


@pytest.mark.parametrize("blocks", [(irlens.trace, gather_to_permute), (gather_to_permute, irlens.trace)])
def test_a_recording_shows_the_rewrite_as_a_pass(blocks):
    with ExitStack() as stack:
        (recording,) = filter(None, [stack.enter_context(block()) for block in blocks])
        jax_gather_slice.build("table")(X)
    (compile,) = recording.compiles
    (step,) = [p for p in compile.passes if "collective-permute(" in p.after and "all-gather(" in p.before]
    assert step.name.startswith("apply-xla-transforms")
    assert step.status == "changed"


def test_a_block_traces_nothing_again_and_a_serialized_executable_is_rewritten_too():
    traces, ring = [], jax_gather_slice.build("ring")
    exchange, other = jax.jit(lambda x: traces.append(1) or ring(x)), jax.jit(lambda x: traces.append(1) or x + 1)
    exchange(X), other(X)
    with irlens.trace(level="final"), gather_to_permute():
        compiled = exchange.lower(X).compile()
        assert_identical(exchange(X), compiled(X))
    exchange(X), other(X)
    assert (len(traces), is_rewritten(compiled), is_rewritten(exchange.lower(X).compile())) == (2, True, False)
    assert is_rewritten(deserialize_and_load(*serialize(compiled)))


def broken_rewrite(*arguments, **keywords):
    raise RuntimeError("broken")


@pytest.mark.parametrize(
    ("owner", "name", "fault"),
    [
        (live_rewrite, "rewrite", broken_rewrite),
        (live_rewrite.internals, "hlo_proto", lambda text: b""),
        (live_rewrite.dispatch, "with_lowerings", broken_rewrite),
        (live_rewrite.internals, "with_frontend_attribute", broken_rewrite),
    ],
)
def test_after_a_fault_the_original_compiles_with_a_warning(monkeypatch, owner, name, fault):
    monkeypatch.setattr(owner, name, fault)
    function = jax_gather_slice.build("ring")
    with pytest.warns(irlens.IrlensWarning, match="rewrite-failed"), gather_to_permute():
        compiled = function.lower(X).compile()
    assert not is_rewritten(compiled)
    assert_identical(compiled(X), function(X))


def test_a_fault_in_removing_the_pass_does_not_reach_the_program(monkeypatch):
    from jax.extend import xla

    clear = xla.clear_hlo_module_transformation

    def clear_and_fail(**where):
        clear(**where)
        raise RuntimeError("no such pass")

    monkeypatch.setattr(xla, "clear_hlo_module_transformation", clear_and_fail)
    function = jax_gather_slice.build("ring")
    with pytest.warns(irlens.IrlensWarning, match="could not remove a hook"), gather_to_permute():
        compiled = function.lower(X).compile()
    assert_identical(compiled(X), function(X))


@pytest.mark.slow
def test_the_persistent_cache_keeps_the_two_programs_apart_and_irlens_dump_records_both(tmp_path):
    source = """
        import jax, irlens.xla, jax_gather_slice as workload

        def is_rewritten():
            jax.clear_caches()
            return "collective-permute(" in workload.build("ring").lower(workload.argument()).compile().as_text()

        for _ in range(2):
            with irlens.xla.gather_to_permute():
                inside = is_rewritten()
            print(inside, is_rewritten())
        """
    variables = {
        "PYTHONPATH": WORKLOADS,
        "JAX_COMPILATION_CACHE_DIR": tmp_path / "cache",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0,
        "IRLENS_DUMP": "dump",
        "IRLENS_RECOMPILE": 0,
    }
    assert script(source, tmp_path, **variables).out == "True False\n" * 2
    compiles = irlens.load(tmp_path / "dump").compiles
    assert [each.status for each in compiles] == ["complete", "complete", "cached", "cached"]
    assert any(step.name.startswith("apply-xla") and step.status == "changed" for step in compiles[0].passes)
