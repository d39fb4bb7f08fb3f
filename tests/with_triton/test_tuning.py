"""Triton's real autotuner, on a stand-in for the driver that makes up the times."""

import json
import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import triton
import triton.language as tl
import triton_no_driver
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources

import irlens
from support import ROOT, cli, cli_json, line_of, script

pytestmark = pytest.mark.filterwarnings("error::irlens.IrlensWarning")

X = triton_no_driver.Tensor()
REFUSED = 32
TOO_DEEP = 40


class Driver(triton_no_driver.Driver):
    """A launch takes the milliseconds that `times` gives for its size and its block."""

    def __init__(self):
        super().__init__("sm_90")
        self.times, self.launched = {}, []

    def launch(self, *arguments):
        self.launched.append(arguments[-2:])

    def get_benchmarker(self):
        def bench(call, quantiles):
            call()
            call()
            time = self.times[self.launched[-1]]
            return [time, time / 2, time * 2]

        return bench


def fill(x, size, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK != 32, "32 is refused")
    tl.store(x + tl.arange(0, BLOCK), 1.0)


def clear(x, size, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), 0.0)


def product(x, size, STAGES: tl.constexpr):
    at = tl.arange(0, 64)[:, None] * size + tl.arange(0, 64)[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for start in tl.range(0, size, 64, num_stages=STAGES):
        total = tl.dot(tl.load(x + at + start), tl.load(x + at - start), total)
    tl.store(x + at, total)


class Halves(triton_no_driver.Tensor):
    dtype = tl.float16


@pytest.fixture
def driver():
    driver = Driver()
    driver.times = {(16, 64): 3.0, (16, 128): 0.5, (16, 256): 2.0, (32, 64): 1.0, (32, 128): 4.0, (32, 256): 8.0}
    triton.runtime.driver.set_active(driver)
    return driver


def tuned(*blocks, function=None, **keywords):
    configs = [triton.Config({"BLOCK": block}) for block in blocks]
    return triton.autotune(configs, key=["size"], **keywords)(function or triton.jit(fill))


def tuned_product(*stages):
    return triton.autotune([triton.Config({"STAGES": count}) for count in stages], key=["size"])(triton.jit(product))


def results(path, name="BLOCK"):
    compiles = cli_json("list", path)["compiles"]
    return [(row["config"][name], *(row["tuning"] or {}).values()) for row in compiles]


def numbers(path):
    table = cli("list", path).out.partition("\n\n")[0]
    return [int(line.split()[0]) for line in table.splitlines()[1:]]


@pytest.mark.parametrize("level", ["all", "final"])
def test_every_command_takes_the_winner_and_a_config_that_cannot_run_is_no_finding(driver, level):
    driver.times = {(64, 1): 0.4, (64, 2): 0.2, (64, 3): 0.3}
    with irlens.trace("d", level=level) as recording:
        kernel = tuned_product(1, 2, 3, TOO_DEEP)[(1,)](Halves(), 64)
    *ran, (_, seconds, chosen, error) = results("d", "STAGES")
    assert ran == [(1, 0.4e-3, False, None), (2, 0.2e-3, True, None), (3, 0.3e-3, False, None)]
    assert (seconds, chosen) == (None, False) and error.startswith("OutOfResources: out of resource: shared memory")
    assert numbers("d") == [2, 3, 1, 4] and error in cli("list", "d").out
    winner = recording.compiles[1]
    assert winner.code["kernel.ptx"].read_text() == kernel.asm["ptx"] and winner.tuning.chosen
    for command, *rest in (["passes"], ["memory"], ["why", line_of(product, "tl.dot")], ["show"], ["skeleton"]):
        told = cli(command, "d", *rest)
        assert (told.out + told.err).count("the config that the autotuner chose, 2 (product)") == 1
    assert cli_json("memory", "d")["total"] == winner.memory().total >= kernel.metadata.shared
    assert cli_json("check", "d")["findings"] == []
    assert cli("check", "d", "--module", 4, code=1).out.startswith("memory-limit")
    # The winner is still held to a budget.
    assert len(cli_json("check", "d", "--max-memory", 1, code=1)["findings"]) == 1


def test_when_every_config_fails_none_is_chosen_and_each_is_a_finding(driver):
    with irlens.trace("d", level="final"), pytest.raises(OutOfResources):
        tuned_product(TOO_DEEP, TOO_DEEP + 1)[(1,)](Halves(), 64)
    assert [(seconds, chosen) for _, seconds, chosen, _ in results("d", "STAGES")] == [(None, False)] * 2
    checked = cli("check", "d", code=1)
    assert checked.out.count("memory-limit") == 2 and "All 2 recorded configs of product failed" in checked.err


def test_each_key_and_each_kernel_has_its_own_winner_though_the_keys_share_their_compiles(driver):
    first, second = tuned(64, 128, REFUSED), tuned(256, 64, function=triton.jit(clear))
    with irlens.trace("d", level="final"):
        for size in (16, 32, 16):
            first[(1,)](X, size)
        second[(1,)](X, 16)
    refused = (REFUSED, None, False, "CompileTimeAssertionFailure: 32 is refused")
    assert results("d") == [
        *((64, 1e-3, True, None), (128, 0.5e-3, True, None), refused, refused),
        *((256, 2e-3, True, None), (64, 3e-3, False, None)),
    ]
    measurements = cli_json("list", "d")["compiles"][0]["measurements"]
    assert [(entry["key"], entry["seconds"], entry["chosen"]) for entry in measurements] == [
        ("size=16 dtype='fp32'", 3e-3, False),
        ("size=32 dtype='fp32'", 1e-3, True),
    ]
    assert numbers("d") == [2, 1, 3, 1, 2, 4, 5, 6]
    assert cli_json("check", "d")["passed"]


@pytest.mark.parametrize(
    ("time", "seconds", "error"),
    [(7, 7e-3, None), (math.inf, None, "the autotuner gave it an infinite time"), (math.nan, None, None)],
)
def test_a_do_bench_of_the_users_may_give_one_number_and_heuristics_may_make_two_configs_one(
    driver, time, seconds, error
):
    times = iter([2.0, 1.0, time])

    def bench(call, quantiles):
        call()
        return next(times)

    capped = triton.heuristics({"BLOCK": lambda arguments: max(arguments["BLOCK"], 128)})(triton.jit(fill))
    with irlens.trace("d", level="final"):
        tuned(64, 128, 256, function=capped, do_bench=bench)[(1,)](X, 16)
    assert results("d") == [(64, 1e-3, True, None), (256, seconds, False, error)]
    shared = cli_json("list", "d")["compiles"][0]["measurements"]
    assert [(entry["config"]["BLOCK"], entry["chosen"]) for entry in shared] == [(64, False), (128, True)]


def test_a_single_config_is_chosen_unmeasured_and_a_pruned_one_is_not_there(driver):
    pruning = {"early_config_prune": lambda configs, *_, **__: configs[1:]}
    with irlens.trace("d", level="final"):
        tuned(64)[(1,)](X, 16)
        tuned(64, 128, 256, prune_configs_by=pruning)[(1,)](X, 16)
    assert results("d") == [(64, None, True, None), (128, 0.5e-3, True, None), (256, 2e-3, False, None)]


def test_a_warm_autotuner_gives_its_winner_and_never_the_time_of_another_key(driver):
    function = tuned(64, 128)
    for size in (16, 32):
        function[(1,)](X, size)
    with irlens.trace("d", level="final"):
        for size in (16, 32, 32):
            function[(1,)](X, size)
    assert results("d") == [(128, None, True, None), (64, 1e-3, True, None)]


def test_a_hit_in_the_autotuners_cache_has_the_times_also_of_what_a_warm_up_compiled(driver):
    tuned(64, 128, cache_results=True)[(1,)](X, 16)
    driver.times.clear()
    with irlens.trace("hit", level="final"):
        tuned(64, 128, cache_results=True)[(1,)](X, 16)
    assert results("hit") == [(128, 0.5e-3, True, None)]
    with irlens.trace("warmed", level="final"), ThreadPoolExecutor(1) as pool:
        function = tuned(64, 128, cache_results=True)
        with triton.AsyncCompileMode(pool):
            function.warmup(X, 16, grid=(1,))
        assert "it is not known which ran" in cli("passes", "warmed").out
        function[(1,)](X, 16)
    assert results("warmed") == [(64, 3e-3, False, None), (128, 0.5e-3, True, None)]


def test_a_program_that_measures_in_its_own_way_gets_the_real_autotuner(driver, monkeypatch):
    def bench(tuner, *args, config, **kwargs):
        assert type(tuner) is Autotuner
        tuner.fn.run(*args, **kwargs, **config.all_kwargs())
        return [driver.times[driver.launched[-1]]] * 3

    monkeypatch.setattr(Autotuner, "_bench", bench)
    with irlens.trace("d", level="final"):
        tuned(64, 128)[(1,)](X, 16)
    assert results("d") == [(64, 3e-3, False, None), (128, 0.5e-3, True, None)]


def test_autotuners_on_two_threads_are_kept_apart(driver):
    def tune(times):
        remaining = iter(times.values())
        tuned(*times, do_bench=lambda call, quantiles: call() or next(remaining))[(1,)](X, 16)

    with irlens.trace("d", level="final"), ThreadPoolExecutor(2) as pool:
        list(pool.map(tune, [{64: 1.0, 128: 2.0}, {256: 4.0, 512: 3.0}]))
    assert sorted(row[:3] for row in results("d")) == [
        *((64, 1e-3, True), (128, 2e-3, False)),
        *((256, 4e-3, False), (512, 3e-3, True)),
    ]


def test_nothing_is_written_while_warm_kernels_are_measured_and_the_launches_are_the_same(driver):
    seen = []

    def files():
        return {path: path.read_bytes() for path in Path().glob("d/*/manifest.json")}

    def bench(call, quantiles):
        before = files()
        call()
        call()
        seen.append(files() == before)
        return driver.times[driver.launched[-1]]

    function = tuned(64, 128, do_bench=bench)
    function[(1,)](X, 16)
    unrecorded, driver.launched = driver.launched, []
    function.cache.clear()
    with irlens.trace("d"):
        function[(1,)](X, 16)
    assert (seen, driver.launched) == ([True] * 4, unrecorded)
    assert results("d") == [(64, 3e-3, False, None), (128, 0.5e-3, True, None)]


def test_an_error_that_ends_the_tuning_is_recorded_without_its_credential_and_discards_nothing(driver):
    def bench(call, quantiles):
        call()
        if driver.launched[-1] == (16, 128):
            raise KeyError("no device: api_key=hunter2")
        return 1.0

    with irlens.trace("d", level="final"), pytest.raises(KeyError):
        tuned(64, 128, 256, do_bench=bench)[(1,)](X, 16)
    first, (_, seconds, chosen, error) = results("d")
    assert (first, seconds, chosen) == ((64, 1e-3, None, None), None, None)
    assert error.startswith("KeyError: ") and "hunter2" not in json.dumps(cli_json("list", "d"))


def test_a_dump_that_was_deleted_is_left_alone_by_the_next_key(driver):
    function = tuned(64, 128)
    with irlens.trace("d", level="final") as recording:
        function[(1,)](X, 16)
        shutil.rmtree(recording.compiles[0].path)
        function[(1,)](X, 32)
    assert results("d") == [(128, 0.5e-3, True, None)]


KILLED = """
    import os, sys, triton
    from test_tuning import Driver, X, tuned

    def bench(call, quantiles):
        call()
        if driver.launched[-1] == (16, 256):
            os._exit(9)
        # Once the kernel is known, no code of irlens's runs in a launch.
        sys.setprofile(lambda frame, *_: packages.add(frame.f_globals.get("__name__", "")[:6]))
        call()
        sys.setprofile(None)
        assert "triton" in packages and "irlens" not in packages
        return 1.5

    packages, driver = set(), Driver()
    triton.runtime.driver.set_active(driver)
    tuned(64, 32, 256, do_bench=bench)[(1,)](X, 16)
"""


def test_a_program_that_dies_while_tuning_leaves_the_times_so_far_and_no_winner(tmp_path):
    paths = [Path(__file__).parent, ROOT / "tests", Path(triton_no_driver.__file__).parent]
    script(KILLED, tmp_path, code=9, IRLENS_DUMP="d", PYTHONPATH=":".join(map(str, paths)))
    assert [row[:3] for row in results("d")] == [(64, 1.5e-3, None), (REFUSED, None, False), (256,)]
    assert "the tuning did not end" in cli("passes", "d").out
