"""TileLang's real autotuner. It times a kernel only on a GPU, so the times are made up."""

import threading

import pytest
import tilelang
import tilelang.language as T
import torch
from tilelang.autotuner import AutoTuner

import irlens
from support import ROOT, cli, cli_json, line_of, script
from tilelang_kernels import ON_CPU, SM_80, increment, rejected

pytestmark = pytest.mark.filterwarnings("error::irlens.IrlensWarning")

ASSERTS, REJECTED = 1, 2


@pytest.fixture(autouse=True)
def _no_earlier_winner(monkeypatch):
    monkeypatch.setenv("TILELANG_AUTO_TUNING_DISABLE_CACHE", "1")


@pytest.fixture
def times(monkeypatch):
    """By the size of a kernel's first argument: its milliseconds, or a function that gives them."""
    table = {}

    def benchmark(tuner, jit_kernel, *args, **kwargs):
        time = table[int(jit_kernel.params[0].shape[0])]
        return time() if callable(time) else time, None

    monkeypatch.setattr(AutoTuner, "_benchmark_target", benchmark)
    return table


def scaled(factor, size=8):
    assert size != ASSERTS, "the size is too small"
    return rejected() if size == REJECTED else increment(factor * size)


def tuned(*sizes, **keywords):
    return tilelang.autotune(configs=[{"size": size} for size in sizes], **keywords)(tilelang.jit(**ON_CPU)(scaled))


def results(path, name="size"):
    compiles = cli_json("list", path)["compiles"]
    return sorted((row["config"][name], *(row["tuning"] or {}).values()) for row in compiles)


def test_each_config_has_its_time_or_its_true_error(times):
    release = threading.Event()

    def mismatch():
        raise AssertionError(f"Too many mismatched elements\nLHS: {torch.full((100,), 0.4321)}")

    times |= {8: 2.0, 16: 0.5, 24: mismatch, 32: release.wait}
    with irlens.trace("d", level="final") as recording:
        kernel = tuned(8, ASSERTS, REJECTED, 16, 24, 32, timeout=1)(1)
    release.set()
    asserts, refused, *rest = results("d")
    assert asserts[:3] == (ASSERTS, None, False) and asserts[3].startswith("AssertionError: the size is too small")
    assert refused[:3] == (REJECTED, None, False) and "ipelined" in refused[3]
    assert rest == [
        (8, 2e-3, False, None),
        (16, 0.5e-3, True, None),
        (24, None, False, "AssertionError: Too many mismatched elements LHS: tensor([...])"),
        (32, None, False, "timed out after 1 s"),
    ]
    (winner,) = (compile for compile in recording.compiles if compile.tuning.chosen)
    assert winner.config == kernel.config == {"size": 16}
    assert cli_json("passes", "d")["path"] == str(winner.path.relative_to(recording.path.parent))
    assert [line.partition("size=")[2].split()[0] for line in cli("list", "d").out.splitlines()[1:3]] == ["16", "8"]
    assert cli_json("check", "d")["findings"] == []


def test_each_key_has_its_winner_and_two_configs_may_be_one_kernel(times):
    times |= {8: 1.0, 16: 2.0, 32: 0.5}
    configs = [{"size": 8}, {"size": 16}, {"size": 16}]
    function = tilelang.autotune(configs=configs)(tilelang.jit(**ON_CPU)(scaled))
    with irlens.trace("d", level="final"):
        assert [function(factor).config["size"] for factor in (1, 2, 1)] == [8, 16, 8]
    measurements = [entry for row in cli_json("list", "d")["compiles"] for entry in row["measurements"]]
    assert sorted((entry["key"], entry["seconds"], entry["chosen"]) for entry in measurements) == [
        *(("factor=1", 1e-3, True), ("factor=1", 2e-3, False), ("factor=1", 2e-3, False)),
        *(("factor=2", 0.5e-3, False), ("factor=2", 0.5e-3, True), ("factor=2", 2e-3, False)),
    ]
    assert "the largest of the autotuners' winners" in cli("passes", "d").out


@pytest.mark.parametrize("recompile", [True, False])
def test_a_cached_winner_has_its_time_and_given_parameters_are_no_tuning(times, monkeypatch, recompile):
    monkeypatch.delenv("TILELANG_AUTO_TUNING_DISABLE_CACHE")
    times |= {40: 3.0, 80: 1.0}
    function = tuned(8, 16)
    function(5)
    for where in ("function", "memory", "disk"):
        if where == "disk":
            AutoTuner._memory_cache.clear()
        function = function if where == "function" else tuned(8, 16)
        with irlens.trace(where, level="final", recompile=recompile):
            function(5)
            function(5)
        assert results(where) == [(16, 1e-3, True, None)]
    with irlens.trace("given", level="final") as given:
        function(5, size=8)
    assert [compile.tuning for compile in given.compiles] == [None]


def test_when_every_config_fails_none_is_chosen_and_the_check_does_not_pass(times):
    with irlens.trace("d", level="final"), pytest.raises(RuntimeError, match="Auto-tuning failed"):
        tuned(REJECTED, ASSERTS)(1)
    assert [row[:3] for row in results("d")] == [(ASSERTS, None, False), (REJECTED, None, False)]
    assert "All 2 recorded configs" in cli("list", "d").err
    cli("check", "d", code=2)


def wide(block=256):
    @T.prim_func
    def wide(A: T.Tensor((block,), "float32"), B: T.Tensor((block,), "float32")):
        with T.Kernel(1, threads=256):
            tile = T.alloc_shared((block,), "float32")
            T.copy(A, tile)
            for i in T.Parallel(block):
                B[i] = tile[block - 1 - i]

    return wide


@pytest.mark.nvcc
@pytest.mark.parametrize("is_grouped", [False, True])
def test_a_config_that_needs_too_much_shared_memory_is_no_finding_and_the_commands_take_the_winner(times, is_grouped):
    def too_large():
        raise RuntimeError("Failed to set the allowed dynamic shared memory size to 262144")

    times |= {256: 0.25, 65536: too_large}
    tuner = AutoTuner.from_kernel(wide, [{"block": 65536}, {"block": 256}])
    with irlens.trace("d"):
        tuner.set_compile_args(target=SM_80, execution_backend="tvm_ffi").run(enable_grouped_compile=is_grouped)
    error = "RuntimeError: Failed to set the allowed dynamic shared memory size to 262144"
    assert results("d", "block") == [(256, 0.25e-3, True, None), (65536, None, False, error)]
    assert cli_json("memory", "d", "--no-registers")["total"] == 256 * 4
    assert "the config that the autotuner chose" in cli("why", "d", line_of(wide, "T.copy")).out
    assert cli_json("check", "d")["passed"]
    (loser,) = (compile for compile in irlens.load("d").compiles if not compile.tuning.chosen)
    assert "memory-limit" in cli("check", loser.path, code=1).out


KILLED = """
    import os, tilelang
    from tilelang.autotuner import AutoTuner
    from tilelang_kernels import ON_CPU, increment

    times = [1.5]
    AutoTuner._benchmark_target = lambda *_, **__: (times.pop(), None) if times else os._exit(9)
    tilelang.autotune(configs=[{"size": 8}, {"size": 16}])(tilelang.jit(**ON_CPU)(increment))()
"""


def test_a_program_that_dies_while_tuning_leaves_the_times_so_far_and_no_winner(tmp_path):
    script(KILLED, tmp_path, code=9, IRLENS_DUMP="d", IRLENS_LEVEL="final", PYTHONPATH=ROOT / "tests")
    assert sorted(row[1:] for row in results("d")) == [(), (1.5e-3, None, None)]
    assert "the tuning did not end" in cli("passes", "d").out
