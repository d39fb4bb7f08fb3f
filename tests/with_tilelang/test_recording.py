import os
import re

import pytest
import tilelang
import tilelang_gemm
from tilelang import tvm

import irlens
from irlens.tvm import StructureTreePassInstrument, capture_structure
from support import cli, cli_json, manifest, python
from tilelang_kernels import ON_CPU, SM_80, increment, rejected
from trees import assert_nothing_is_lost


def lower(function, target=SM_80, **context):
    target = tvm.target.Target(target)
    with target, tvm.transform.PassContext(**context):
        return tilelang.lower(function, target=target).kernel_source


@pytest.fixture(scope="module")
def gemm(tmp_path_factory):
    with irlens.trace(tmp_path_factory.mktemp("gemm")) as recording:
        lower(tilelang_gemm.kernel(3))
    (compile,) = recording.compiles
    return compile


def test_every_pass_is_recorded_under_a_stable_name(gemm):
    names = [p.name for p in gemm.passes]
    assert (gemm.name, gemm.compiler, gemm.status, len(names)) == ("gemm", "tilelang", "complete", 73)
    assert names[:3] == ["NestedLoopChecker", "ParallelLocalIndexChecker", "FragmentLoopChecker"]
    assert names[-1] == "HoistBroadcastValues"
    assert [p.branch for p in gemm.passes] == [""] * 68 + ["host"] + ["device"] * 4


def test_the_final_ir_has_both_branches_and_the_code_is_what_lowering_gives(gemm):
    assert re.findall(r"def (\w+)", gemm.final) == ["gemm", "gemm_kernel"]
    assert gemm.code["device.cu"].read_text() == lower(tilelang_gemm.kernel(3))


def test_no_change_is_missed_against_printing_everything():
    printed = []

    @tvm.ir.instrument.pass_instrument
    class PrintEverything:
        def run_after_pass(self, mod, info):
            printed.append(mod.script().strip())

    with irlens.trace() as recording:
        lower(tilelang_gemm.kernel(2), instruments=[PrintEverything()])
    remaining = iter(printed)
    assert all(p.after.partition("\n# metadata[")[0].strip() in remaining for p in recording.compiles[0].passes)


def test_the_tree_shows_roles_layouts_barriers_and_offsets(gemm):
    inferred = cli("skeleton", gemm.path, "--at", "LayoutInference").out
    assert "copy src=A[by * 128:by * 128 + 128, 0:32] dst=a_tile[0, 0:128, 0:32]" in inferred
    assert re.search(r"gemm A=a_tile\[.*\] B=b_tile\[.*\] C=total M=128 N=128 K=32", inferred)
    assert "layout a_tile: Layout((3, 128, 32) ->" in inferred and "layout b_tile: Layout((3, 32, 128) ->" in inferred
    assert "layout total: Fragment((128, 128)" in inferred and "metadata[" not in inferred
    final = cli("skeleton", gemm.path).out
    for visible in ("tvm_storage_sync(", "ptx_cp_async(", "ptx_wait_group(2)", "buf_dyn_shmem.data, 24576)"):
        assert visible in final
    for text in {p.after for p in gemm.passes}:
        assert_nothing_is_lost(text)
    assert gemm.find("InjectSoftwarePipeline").summary.startswith("a_tile: (128, 32) -> (3, 128, 32)")


def test_blame_follows_a_text_a_source_line_and_a_word_of_the_code(gemm):
    events = cli_json("blame", gemm.path, "--text", r"T\.gemm\(")["events"]
    assert (events[-1]["pass"], events[-1]["event"], events[-1]["count_before"]) == ("LowerTileOp", "removed", 32)
    (source,) = events[-1]["sources"]
    with open(source.rpartition(":")[0]) as kernel:
        assert "T.gemm(" in kernel.readlines()[int(source.rpartition(":")[2]) - 1]
    by_source = cli_json("blame", gemm.path, "--source", os.path.basename(source))["events"]
    assert [e["pass"] for e in by_source] == ["frontend", "InjectSoftwarePipeline", "LowerTileOp"]
    assert [e["pass"] for e in cli_json("blame", gemm.path, "--op", "tvm_storage_sync")["events"]] == ["ThreadSync"]
    assert [e["pass"] for e in cli_json("blame", gemm.path, "--text", "__syncthreads")["events"]] == ["code"]


def test_fast_math_changes_no_ir_and_is_still_a_difference(gemm):
    for directory, config in (("same", {}), ("fast", {"tl.enable_fast_math": True})):
        with irlens.trace(directory):
            lower(tilelang_gemm.kernel(3), config=config)
    assert cli_json("compare", gemm.path, "same")["same"] is True
    result = cli_json("compare", gemm.path, "fast", code=1)
    assert (result["same"], result["ir_differs"]) == (False, False)
    assert result["config"] == [
        {"key": "tl.enable_fast_math", "values": [None, "true"]},
        {"key": "device_flags", "values": [None, "--use_fast_math"]},
    ]


def test_a_real_warning_is_logged_and_still_shown(capfd):
    with irlens.trace() as recording:
        lower(tilelang_gemm.kernel(3), {"kind": "hip", "mcpu": "gfx942"})
    warning = recording.compiles[0].find("LegalizeVectorizedLoop").warnings[0]
    assert "Warning" in warning and warning.splitlines()[0] in capfd.readouterr().err


def test_compile_is_recorded_despite_the_kernel_cache_which_stays_warm():
    first = tilelang.compile(increment(), **ON_CPU)
    with irlens.trace("bypassed") as bypassed:
        tilelang.compile(increment(), **ON_CPU)
    with irlens.trace("hit", recompile=False) as hit:
        tilelang.compile(increment(), **ON_CPU)
    (compile,) = bypassed.compiles
    assert (compile.status, manifest(compile)["cache_bypassed"], len(compile.passes) > 40) == ("complete", True, True)
    assert [(each.status, list(each.code)) for each in hit.compiles] == [("cached", ["device.c"])]
    assert tilelang.compile(increment(), **ON_CPU) is first


def test_a_warm_jit_function_is_recorded_with_the_configs_that_applied():
    @tilelang.jit(pass_configs={"tl.disable_safe_memory_legalize": False}, **ON_CPU)
    def build(size):
        on_function = {"tl.disable_safe_memory_legalize": True, "tirx.disable_vectorize": True}
        return increment(size).with_attr("tilelang_pass_configs", on_function)

    warm = build(32)
    with irlens.trace() as recording:
        build(32)
        build(32)
    (compile,) = recording.compiles
    options = manifest(compile)["options"]
    assert (options["tl.disable_safe_memory_legalize"], options["tirx.disable_vectorize"]) == (False, True)
    assert build(32) is warm


def test_a_kernel_that_a_checker_rejects_fails_in_that_checker():
    with irlens.trace() as recording, pytest.raises(ValueError):
        lower(rejected())
    assert [(p.name, p.status) for p in recording.compiles[0].passes] == [("NestedLoopChecker", "failed")]


def test_the_structure_instrument_works_with_tilelangs_tvm(gemm):
    instrument = StructureTreePassInstrument()
    lower(tilelang_gemm.kernel(3), instruments=[instrument])
    assert [(r.name, r.changed) for r in instrument.records] == [(p.name, p.status != "no-op") for p in gemm.passes]
    assert capture_structure(tilelang_gemm.kernel(3)) == instrument.records[0].before_lines


def test_irlens_tvm_can_be_imported_before_tilelang(tmp_path):
    python("-c", "import irlens.tvm, tilelang", cwd=tmp_path)
