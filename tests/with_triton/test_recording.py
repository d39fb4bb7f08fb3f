"""Triton's caches, threads and own tools, and every question on a recording of it."""

import ast
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import triton
import triton_matmul
import triton_no_driver
from triton import compile as imported_by_name
from triton._C.libtriton import ir, passes
from triton.compiler import ASTSource

import irlens
import triton_kernels as kernels
from irlens_instrument.dumps.text import read_bytes
from support import EXAMPLES, ROOT, cli, cli_json, line_of, manifest, python, script

pytestmark = pytest.mark.filterwarnings("error::irlens.IrlensWarning")

X = triton_no_driver.Tensor()
SCALE = f"""
import sys
sys.path += [{str(ROOT / "tests")!r}, {str(ROOT / "benchmarks" / "workloads")!r}]
import triton_kernels as kernels
kernel = kernels.build(kernels.scale)
"""


@pytest.fixture
def double():
    """A new jitted function, on a stand-in for the driver. That stays, since a kernel needs it to be unloaded."""
    triton.runtime.driver.set_active(triton_no_driver.Driver("sm_90"))
    return triton.jit(triton_no_driver.double.fn)


def test_the_adapter_imports_nothing_of_irlens_but_the_plugin_module():
    nodes = [
        node
        for path in (ROOT / "adapters/irlens_triton").glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
    ]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert {name for name in modules if re.match(r"irlens(?!_triton)", name)} == {"irlens.plugin"}


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_only_the_llvm_dialect_is_compressed(recorded, target):
    _, compile = recorded(triton_matmul.build, target)
    fields = manifest(compile)
    compressed = [entry["output"].endswith(".mlir.zst") for entry in fields["passes"]]
    assert compressed == [" tt.func " not in step.after for step in compile.passes] and any(compressed)
    files = {path.stat().st_ino: path for path in compile.path.rglob("*.*")}.values()
    stored, plain = sum(path.stat().st_size for path in files), sum(len(read_bytes(path)) for path in files)
    assert fields["format"] == 2 and stored < 0.3 * plain


def test_a_warm_function_is_recorded_once_in_each_block_and_keeps_its_kernels(double):
    first = double[(1,)](X, 16, BLOCK=64)
    for _ in range(2):
        with irlens.trace() as recording:
            for size in (64, 64, 128):
                last = double[(1,)](X, 16, BLOCK=size)
        assert [(each.status, len(each.passes) > 50) for each in recording.compiles] == [("complete", True)] * 2
    assert double[(1,)](X, 16, BLOCK=64) is first and double[(1,)](X, 16, BLOCK=128).hash == last.hash


def test_an_argument_that_triton_makes_a_constant_is_one_cause_of_a_recompile(double):
    with irlens.trace() as recording:
        for count in (16, 1):
            double[(1,)](X, count, BLOCK=64)
    (cause,) = recording.compile_table().recompiled_because[2]
    assert cause.endswith(": i32 (divisibility 16) -> 1 (static)")


def test_a_warm_autotuner_does_not_tune_again(double):
    tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (64, 128)], key=[])(double)
    tuned[(1,)](X, 16)
    with irlens.trace() as recording:
        tuned[(1,)](X, 16)
    assert [each.config["BLOCK"] for each in recording.compiles] == [tuned.best_config.kwargs["BLOCK"]]


def test_with_recompile_off_a_hit_is_recorded_as_cached():
    kernel = kernels.build(kernels.softmax)
    with irlens.trace(recompile=False) as recording:
        kernels.build(kernels.softmax)
    (compile,) = recording.compiles
    assert (compile.status, compile.final, manifest(compile)["target"]) == (
        "cached",
        kernel.asm["ttgir"],
        "cuda: sm_90",
    )
    assert compile.code["kernel.ptx"].read_text() == kernel.asm["ptx"]
    (said,) = compile.why(line_of(kernels.softmax.fn, "tl.load")).reasons
    assert "of 16 bytes each. The dump lacks the passes" in said


def test_compiles_on_several_threads_are_kept_apart(double):
    jobs = [(kernels.scale, "sm_90"), (kernels.softmax, "gfx942"), (kernels.staged, "sm_80")]
    with irlens.trace("together") as recording, ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda job: kernels.build(*job), jobs))
    with irlens.trace("alone"):
        for job in jobs:
            kernels.build(*job)
    assert len(recording.compiles) == 3 and irlens.compare("together", "alone").same
    tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (64, 128)], key=[])(double)
    with irlens.trace() as recording, ThreadPoolExecutor(2) as pool, triton.AsyncCompileMode(pool):
        tuned.warmup(X, 16, grid=(1,))
    assert sorted((each.config["BLOCK"], __file__ in each.site) for each in recording.compiles) == [
        (64, True),
        (128, True),
    ]


def test_a_compile_by_a_name_imported_earlier_and_from_a_file_is_recorded_and_the_hooks_go_afterwards():
    hooked = lambda: (imported_by_name.__code__, vars(ir.pass_manager)["run"], passes.common.add_cse)  # noqa: E731
    before, source = hooked(), ASTSource(kernels.softmax, {"x": "*fp16", "y": "*fp16", "count": "i32"})
    with irlens.trace() as recording:
        Path("edited.ttgir").write_text(imported_by_name(source, triton_matmul.target("sm_80")).asm["ttgir"])
        triton.compile("edited.ttgir", triton_matmul.target("sm_80"))
    assert [(each.name, each.passes[0].stage) for each in recording.compiles] == [
        ("softmax", "ttir"),
        ("edited", "llir"),
    ]
    assert hooked() == before and kernels.build(kernels.scale).kernel


def test_the_users_own_log_is_the_same(tmp_path):
    for log, dump in (("plain", ""), ("recorded", "d")):
        variables = {"MLIR_ENABLE_DUMP": 1, "MLIR_DUMP_PATH": log, "TRITON_CACHE_DIR": tmp_path / f"{log}_cache"}
        script(SCALE, tmp_path, IRLENS_DUMP=dump, **variables)
    assert Path("recorded").read_text() == Path("plain").read_text() != ""


def test_the_users_listener_and_hook_on_the_stages_keep_working(monkeypatch):
    heard = []

    def add_a_pass(backend=None, stages=None, *_):
        if stages is None:
            return "mine", "mine"
        usual = stages["ttir"]

        def ttir(module, metadata):
            manager = ir.pass_manager(usual(module, metadata).context)
            passes.common.add_licm(manager)
            manager.run(module, "mine")
            return module

        stages["ttir"] = ttir
        return None

    monkeypatch.setattr(triton.knobs.runtime, "add_stages_inspection_hook", add_a_pass)
    monkeypatch.setattr(triton.knobs.compilation, "listener", lambda **event: heard.append(event["metadata"]["hash"]))
    with irlens.trace() as recording:
        kernel = kernels.build(kernels.scale)
    assert recording.compiles[0].find("loop-invariant-code-motion").stage == "ttir"
    assert heard == [kernel.hash] == [kernels.build(kernels.scale).hash]


@pytest.mark.parametrize("cause", ["unseen", "TRITON_REPRODUCER_PATH"])
def test_a_pipeline_that_cannot_be_split_is_recorded_as_its_stages_with_a_warning(cause, monkeypatch):
    plain, add_cse = kernels.build(kernels.softmax), passes.common.add_cse
    with (
        pytest.warns(irlens.IrlensWarning, match="whole-stage"),
        irlens.trace("d") as recording,
        monkeypatch.context() as patch,
    ):
        if cause == "unseen":
            patch.setattr(passes.common, "add_cse", add_cse)
        else:
            patch.setenv(cause, "mine")
        kernel = kernels.build(kernels.softmax)
    assert [(each.name, each.stage) for each in recording.compiles[0].passes] == [
        ("all-passes", stage) for stage in ("ttir", "ttgir", "llir")
    ]
    assert kernel.kernel == plain.kernel and "recorded as one step" in cli("passes", "d").err
    assert cause == "unseen" or "tritongpu-coalesce" in Path("mine.make_ttgir.repro.mlir").read_text()


def test_a_remark_goes_to_the_pass_that_made_it_and_to_the_user(monkeypatch, capfd):
    monkeypatch.setenv("MLIR_ENABLE_DIAGNOSTICS", "remarks")
    with irlens.trace() as recording:
        kernels.build(kernels.scale, aligned=(0, 1))
    (step,) = [each for each in recording.compiles[0].passes if each.warnings]
    assert step.name == "convert-triton-gpu-to-llvm" and "vectorization fails" in step.warnings[0]
    assert "vectorization fails" in capfd.readouterr().err


def test_level_final_ends_in_the_same_ir_and_knows_the_total(recorded):
    (kernel, whole), (_, brief) = (recorded(triton_matmul.build, "sm_90", level=level) for level in ("all", "final"))
    assert ([each.name for each in brief.passes], brief.final) == (["all-passes"], whole.final)
    assert brief.memory().total == kernel.metadata.shared and irlens.compare(whole, brief).same


def test_every_question_is_answered(recorded):
    compile = recorded(triton_matmul.build, "sm_90")[1]
    assert "shared 16384 -> 49152 B" in cli("passes", compile.path, "--changed").out
    assert "+      %left" in cli("diff", compile.path, "tritongpu-pipeline").out
    assert "ttng.warp_group_dot" in cli("skeleton", compile.path, "--at", "tritongpu-pipeline").out
    assert compile.blame(op="async_copy_global_to_local").events[0].pass_name == "tritongpu-pipeline"
    buffers = compile.memory().to_json()["spaces"][0]["buffers"]
    assert [(each["bytes"], each["stages"]) for each in buffers if each["stages"]] == [(24576, 3)] * 2
    told = cli("memory", compile.path)
    assert "does not look for conflicts" in told.out
    lines = compile.find(re.search(r"lines are those after pass (\d+)", told.out)[1]).after.splitlines()
    assert all(f"{each['name']} = ttg.local_alloc" in lines[each["live"][0] - 1] for each in buffers if each["stages"])
    assert cli_json("check", compile.path, "--max-memory", "40KiB", code=1)["passed"] is False
    cli("view", compile.path, "-o", "report.html", "--no-open")
    assert os.path.getsize("report.html") > 100_000


def test_two_configs_and_two_targets_part_ways_at_a_pass(recorded):
    usual = recorded(triton_matmul.build, "sm_90")[1]
    configs = irlens.compare(usual, recorded(triton_matmul.build, "sm_90", 1)[1])
    assert (dict(configs.config), configs.first_divergence.pass_name) == (
        {"num_stages": ("3", "1")},
        "tritongpu-assign-latencies",
    )
    assert configs.reserved_memory[0] == 49152 > configs.reserved_memory[1]
    targets = irlens.compare(usual, recorded(triton_matmul.build, "sm_80")[1])
    assert targets.config["target"] == ("cuda: sm_90", "cuda: sm_80") and targets.code_differs


def test_bisect_finds_the_pass_behind_an_instruction_and_leaves_the_cache_alone(tmp_path):
    Path("program.py").write_text(SCALE + "sys.exit('ld.global.v4' in kernel.asm['ptx'])")
    python("program.py", cwd=tmp_path, code=1)
    cached = {path: path.read_bytes() for path in Path("cache").rglob("*.*")}
    result = cli("bisect", "--json", "--", sys.executable, "program.py").json
    (culprit,) = result["culprits"]
    assert (culprit["pass"], result["runs"] <= 20) == ("tritongpu-coalesce", True)
    assert {path: path.read_bytes() for path in Path("cache").rglob("*.*")} == cached
    workaround = re.search(r"set (.*) before", culprit["workaround"])[1]
    python("-c", f"import triton; {workaround}; import program", cwd=tmp_path, TRITON_CACHE_DIR="own")


def test_the_example_runs(tmp_path):
    out = python(EXAMPLES / "triton_kernel.py", "d", cwd=tmp_path).out
    assert "wgmma" in out and "cp.async" in out
