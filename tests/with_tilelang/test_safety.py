"""Recording TileLang changes no kernel, runs no Python of the program's again, and stores no credential."""

import types

import pytest
import tilelang
import tilelang.language as T
import torch
from tilelang.autotuner import AutoTuner

import irlens
import warm_programs
from leaks import everything_shown
from support import cli_json, line_of, manifest
from tilelang_kernels import ON_CPU, SM_80, increment

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*nothing-recorded", "error:(?!.*nothing-recorded):irlens.IrlensWarning"
)

TOKEN = "FAKE_TOKEN_abc123"
SHORT = "hunter2"
state = types.ModuleType("state")


@pytest.fixture(autouse=True)
def _benchmarks(monkeypatch):
    """TileLang times a kernel only on a GPU."""
    monkeypatch.setattr(AutoTuner, "_benchmark_target", lambda *_, **__: (1.0, None))
    monkeypatch.setenv("TILELANG_AUTO_TUNING_DISABLE_CACHE", "1")


def make_kernels():
    state.traces, captured = 0, [0]

    def factor():
        state.traces += 1
        return state.value + captured[0]

    # The autotuner refuses a function whose closure holds more than numbers and strings.
    state.factor = factor

    def build(size, name="lazy"):
        value = state.factor()

        @T.prim_func
        def lazy(A: T.Tensor((size,), "float32")):
            with T.Kernel(1):
                for i in T.serial(size):
                    A[i] = value

        return lazy.with_attr("global_symbol", name)

    @tilelang.jit(**ON_CPU)
    def eager(A):
        size = T.const("size")
        A: T.Tensor[[size], T.float32]
        value = state.factor()
        with T.Kernel(1):
            for i in T.serial(size):
                A[i] = value

    lazy = tilelang.jit(**ON_CPU)(build)
    tuned = tilelang.autotune(configs=[{"name": "tuned"}])(tilelang.jit(**ON_CPU)(build))

    def call(name, size, value):
        state.value, captured[0] = value, value * 1000
        result = torch.zeros(size)
        if name == "eager":
            eager(result)
            kernel = eager._kernel_cache[eager.func.parse_args(result)[0]]
        else:
            kernel = (lazy if name == "lazy" else tuned)(size)
            kernel(result)
        return kernel.get_kernel_source(), result.tolist(), state.traces

    return call


@pytest.mark.parametrize("seed", [0])
def test_blocks_change_no_result_and_no_count_of_traces(seed):
    """The second run finds the first's kernels in the cache, and so also shows that a hit is recorded."""
    program = warm_programs.generate(seed, ["tuned", "lazy", "eager"], 4)
    plain, recorded = (warm_programs.run(program, make_kernels(), with_blocks=choice) for choice in (False, True))
    assert plain == recorded and plain[-1][1][0] > 0


def test_a_credential_in_an_argument_a_config_or_a_flag_is_in_no_file():
    def build(api_key, names, mode, size=0):
        return increment(size)

    jitted = tilelang.jit(pass_configs={"tl.device_compile_flags": [f"-DAPI_KEY={SHORT}", "-O3"]}, **ON_CPU)(build)
    for _ in range(2):
        with irlens.trace("d", level="final"):
            jitted(SHORT, (TOKEN,), "train", 16)
    with irlens.trace("d", level="final"):
        jitted.par_compile([{"api_key": SHORT, "names": (TOKEN,), "mode": "train", "size": 16}], num_workers=1)
    cold, warm, batch = irlens.load("d").compiles
    assert cold.signature["static"] == warm.signature["static"] and warm.signature["static"]["mode"] == "'train'"
    assert (batch.config["mode"], manifest(batch)["device_flags"][1]) == ("train", "-O3")
    shown = everything_shown("d")
    assert TOKEN.encode() not in shown and SHORT.encode() not in shown


def test_a_table_in_a_prelude_is_in_no_file():
    numbers = ",\n".join(f"{12345.625 + number}f" for number in range(128))
    prelude = f"__device__ float table[] = {{{numbers}}};\n__device__ float look(int i) {{ return table[i]; }}"

    @T.prim_func
    def looking(A: T.Tensor((128,), "float32")):
        with T.Kernel(1, threads=128, prelude=prelude):
            for i in T.Parallel(128):
                A[i] = T.call_extern("float32", "look", i)

    with irlens.trace("d", level="final"), tilelang.tvm.target.Target(SM_80) as target:
        assert "12346.6" in tilelang.lower(looking, target=target).kernel_source
    shown = everything_shown("d")
    assert b"return table[i]" in shown and b"12346.6" not in shown


def test_a_count_is_a_lower_bound_where_statements_may_have_lost_their_line():
    @T.prim_func
    def twice(A: T.Tensor((128,), "float32"), B: T.Tensor((128,), "float32")):
        with T.Kernel(1, threads=32):
            first, second = T.alloc_shared((128,), "float32"), T.alloc_shared((128,), "float32")
            T.copy(A, first)
            T.copy(first, second)
            T.copy(first, second)
            T.copy(second, B)

    with irlens.trace("d"), tilelang.tvm.target.Target(SM_80) as target:
        tilelang.lower(twice, target=target)
    (compile,) = irlens.load("d").compiles
    copy = line_of(test_a_count_is_a_lower_bound_where_statements_may_have_lost_their_line, "T.copy(A, first)")
    keeps_lines = not tilelang.__version__.startswith("0.1.13")
    assert cli_json("why", "d", copy)["exact"] is keeps_lines
    # As TileLang 0.1.13 does, when it lowers tile ops.
    lowering = compile.find("LowerTileOp").index
    for path in (path for path in compile.path.glob("sources/*.json") if int(path.name[:2]) >= lowering):
        path.unlink()
        path.write_text('{"1": "elsewhere.py:1"}')
    answer = cli_json("why", "d", copy, code=None)
    assert (answer["became"], answer["exact"]) == ({"store": 1} if keeps_lines else None, False)
