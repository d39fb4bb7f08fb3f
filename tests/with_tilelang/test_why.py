"""What a line of a kernel became, against the code that TileLang generates."""

import inspect
import re
import runpy
from contextlib import suppress
from functools import cache

import pytest
import tilelang
import tilelang.language as T
from tilelang_attention import target_for

import irlens
from support import DATA, cli_json

pytestmark = pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")

KERNELS = DATA / "questions" / "tilelang_kernels.py"


@pytest.fixture(scope="module")
def lowered(tmp_path_factory):
    cases = runpy.run_path(str(KERNELS))["CASES"]

    @cache
    def lower(name, arch=None):
        target = target_for(arch or cases[name][1])
        with irlens.trace(tmp_path_factory.mktemp(name)) as recording, target, suppress(tilelang.tvm.error.TVMError):
            tilelang.lower(cases[name][0](), target=target)
        return recording.compiles[0]

    return lower


def why(compile, text):
    line = next(n for n, each in enumerate(KERNELS.read_text().splitlines(), 1) if text in each)
    return " ".join(compile.why(f"{KERNELS.name}:{line}").reasons)


def code(compile):
    return next(iter(compile.code.values())).read_text()


@pytest.mark.parametrize(
    ("name", "mechanism", "decider", "in_code"),
    [
        ("good80", "cp.async, 16 bytes wide", "LowerTileOp", r"cp_async_gs<16>\(.*\bA\["),
        ("odd80", "scalar loads from global memory, 2 bytes wide", "LowerTileOp", r"\] = A\["),
        ("good90", "TMA", "ProducerConsumerWarpSpecialized", r"tma_load\(A_desc"),
        ("odd90", "scalar loads from global memory, 2 bytes wide", "LowerTileOp", r"\] = A\["),
    ],
)
def test_a_copy_has_the_mechanism_that_the_code_uses(lowered, name, mechanism, decider, in_code):
    compile = lowered(name)
    said = why(compile, "T.copy(A[y * bm, k * bk], a)")
    assert mechanism in said and f"Decided by pass {compile.find(decider).id}, {decider}." in said
    assert ("cp.async" in said, "TMA" in said) == (name == "good80", name == "good90")
    assert re.search(in_code, code(compile))


@pytest.mark.parametrize(
    ("name", "arch", "instruction", "in_code"),
    [
        ("good80", None, "ptx_mma m16n8k16", r"mma_sync<.* 16, 8, 16,"),
        ("good90", None, "ptx_wgmma_ss m64n64k16", r"wgmma_ss<.* 64, 64, 16,"),
        ("good80", "gfx942", "16x16x16", r"mfma_f32_16x16x16"),
    ],
)
def test_a_gemm_has_the_mma_that_the_code_uses(lowered, name, arch, instruction, in_code):
    compile = lowered(name, arch)
    assert instruction in why(compile, "T.gemm(a, b, c)") and re.search(in_code, code(compile))


@pytest.mark.parametrize(("name", "stages"), [("good80", 2), ("stages3", 3), ("good90", 2)])
def test_a_pipelined_loop_has_as_many_stages_as_its_buffers_have_versions(lowered, name, stages):
    compile = lowered(name)
    said = why(compile, "T.Pipelined(K // bk")
    assert f"pipelined in {stages} stages" in said and ("warps that produce" in said) == (name == "good90")
    (space,) = (each for each in compile.memory(registers=False).spaces if each.space == "shared.dyn")
    assert space.total == stages * 2 * (64 * 32 * 2)


def test_a_loop_with_all_its_statements_in_one_stage_is_not_pipelined(lowered):
    said = why(lowered("unpipelined"), "T.Pipelined(8")
    assert "not pipelined. It asks for 3 stages, but all its statements are in one stage" in said
    assert "PipelinePlanning" in said and "cp_async" not in code(lowered("unpipelined"))


def test_an_asynchronous_copy_has_its_wait_and_its_barrier_and_the_passes_that_added_them(lowered):
    said = why(lowered("good80"), "T.copy(A[y * bm, k * bk], a)")
    assert "after it ptx_wait_group (from InjectSoftwarePipeline) and tvm_storage_sync (from ThreadSync)" in said
    assert re.search(r"cp_async_wait<\d>\(\);\s+__syncthreads\(\);", code(lowered("good80")))


def test_a_failed_layout_inference_names_the_ops_that_use_each_buffer(lowered):
    said = why(lowered("conflict"), "T.copy(s, p)")
    assert "LayoutInference" in said and "conflict between s and p" in said
    assert "The buffer s is used by gemm (tilelang_kernels.py:48), copy (tilelang_kernels.py:49)." in said
    assert "The buffer p is used by copy (tilelang_kernels.py:49), gemm (tilelang_kernels.py:50)." in said


def asked(build, *arguments, arch="sm_80", config=None):
    """`why` for each line of a kernel that ends in a `# name`, and the code."""
    with irlens.trace("d") as recording, target_for(arch) as target, tilelang.tvm.transform.PassContext(config=config):
        tilelang.lower(build(*arguments), target=target)
    lines, first = inspect.getsourcelines(build)
    marked = {line.split("# ")[1].strip(): first + n for n, line in enumerate(lines) if "  # " in line}
    return {name: recording.why(f"{__file__}:{line}") for name, line in marked.items()}, code(recording.compiles[-1])


def two_kernels():
    @T.prim_func
    def two(A: T.Tensor((256, 256), "float16"), B: T.Tensor((64, 64), "float16")):
        with T.Kernel(1, threads=128):
            s, c = T.alloc_shared((64, 64), "float16"), T.alloc_fragment((64, 64), "float32")
            for k in T.Pipelined(4, num_stages=2):  # two
                T.copy(A[0, k * 64], s)
                T.gemm(s, s, c, transpose_B=True)  # plain
            for k in T.Pipelined(4, num_stages=1):  # one
                T.copy(A[64, k * 64], s)
                T.gemm(s, s, c)
            T.copy(c, B)
        with T.Kernel(1, threads=128):
            s, c = T.alloc_shared((64, 32), "float16"), T.alloc_fragment((64, 64), "float32")
            for k in T.Pipelined(8, order=[0, 1], stage=[0, 3]):  # four
                T.copy(A[0, k * 32], s)
                T.gemm(s, s, c, transpose_B=True)
            T.copy(c, B)

    return two


def test_each_loop_has_its_own_stages_though_buffers_share_a_name():
    answers, source = asked(two_kernels)
    assert "pipelined in 2 stages: it keeps 2 versions of s" in answers["two"].reasons[0]
    assert "pipelined in 4 stages: it keeps 4 versions of s" in answers["four"].reasons[0]
    assert "uses one version of each buffer" in answers["one"].reasons[0] and answers["one"].became is None
    assert "ldmatrix_x4_trans" in source and answers["plain"].to_json()["code_calls"] == [
        "tl::ptx_ldmatrix_x4",
        "tl::mma_sync",
    ]


def elementwise(size, dtype):
    @T.prim_func
    def add(A: T.Tensor((size,), "float32"), B: T.Tensor((size,), dtype), C: T.Tensor((size,), "float32")):
        with T.Kernel(T.ceildiv(size, 1024), threads=128) as x:
            for i in T.Parallel(1024):  # loop
                C[x * 1024 + i] = A[x * 1024 + i] + B[x * 1024 + i]  # sum
            for i in T.Parallel(1024):
                C[x * 1024 + i] = A[x * 1024 + i] * B[0]

    return add


@pytest.mark.parametrize(
    ("size", "dtype", "config", "said", "in_code"),
    [
        (4096, "float16", None, r"vector loads from global memory, 8 bytes.*LowerTileOp", r"\(uint2\*\)\(B \+"),
        (4001, "float32", None, r"scalar loads from global memory, 4 bytes.*VectorizeLoop", r"\bA\["),
        (4096, "float32", {"tl.enable_lower_ldgstg": True}, r"vector loads from global memory, 16 ", "load_global_128"),
    ],
)
def test_a_store_keeps_its_line_through_casts_bounds_checks_and_intrinsics(size, dtype, config, said, in_code):
    answers, source = asked(elementwise, size, dtype, config=config)
    assert re.search(said, " ".join(answers["sum"].reasons)) and re.search(in_code, source)
    assert answers["sum"].source.rpartition("/")[2] in answers["loop"].reasons[-1]


def on_tensor_memory():
    @T.prim_func
    def blackwell(A: T.Tensor((128, 64), "float16"), B: T.Tensor((64, 64), "float16"), C: T.Tensor((128, 64))):
        with T.Kernel(1, threads=128):
            a, b = T.alloc_shared((128, 64), "float16"), T.alloc_shared((64, 64), "float16")
            total, c = T.alloc_tmem([128, 64], "float32"), T.alloc_fragment((128, 64), "float32")
            done = T.alloc_barrier(1)
            T.copy(A, a)
            T.copy(B, b)
            T.gemm(a, b, total, transpose_B=True, mbar=done, clear_accum=True)  # gemm
            T.copy(total, c)
            T.copy(c, C)

    return blackwell


def test_blackwells_mma_has_the_shape_in_its_descriptor():
    answers, source = asked(on_tensor_memory, arch="sm_100a")
    assert "ptx_tcgen05_mma_ss m128n64" in answers["gemm"].reasons[0] and "tcgen05mma_ss" in source


def guarded():
    @T.prim_func
    def first_trip(A: T.Tensor((512, 64), "float16"), B: T.Tensor((512, 512), "float16")):
        with T.Kernel(8, threads=128) as x:
            s = T.alloc_shared((64, 64), "float16")
            for k in T.serial(8):
                if k == 0:
                    T.copy(A[x * 64, 0], s)  # guarded
                T.copy(s, B[x * 64, k * 64])  # plain

    return first_trip


def test_only_the_count_of_a_copy_under_a_condition_says_that_every_branch_counts():
    answers, source = asked(guarded)
    assert "if (k == 0)" in source and source.count("if (") == 1
    assert {name: each.to_json()["every_branch"] for name, each in answers.items()} == {"guarded": True, "plain": False}


def in_a_row():
    @T.prim_func
    def causal(A: T.Tensor((512, 512), "float16"), C: T.Tensor((64, 512))):
        with T.Kernel(8, threads=128) as x:
            a, c = T.alloc_shared((64, 32), "float16"), T.alloc_fragment((64, 64), "float32")
            for k in T.Pipelined(8, num_stages=2):  # two
                T.copy(A[x * 64, k * 32], a)
                T.gemm(a, a, c, transpose_B=True)
            for k in T.Pipelined(x + 1, num_stages=4):  # four
                T.copy(A[x * 64, k * 32], a)  # copy
                T.gemm(a, a, c, transpose_B=True)
            T.copy(c, C[0, x * 64])  # store

    return causal


def test_versions_that_two_loops_share_are_not_credited_to_one():
    answers, source = asked(in_a_row)
    other = answers["four"].subject.rpartition("/")[2]
    assert "(k + 1) & 1" in source
    assert f"2 stages. Together with the pipeline at {other} it keeps 4 versions of a" in answers["two"].reasons[0]
    assert "every branch" in str(answers["copy"]) and "every branch" not in str(answers["store"])


def nested():
    @T.prim_func
    def inner(A: T.Tensor((64, 256), "float16"), B: T.Tensor((256, 512), "float16"), C: T.Tensor((64, 64))):
        with T.Kernel(1, threads=128):
            a, b = T.alloc_shared((64, 32), "float16"), T.alloc_shared((32, 64), "float16")
            c = T.alloc_fragment((64, 64), "float32")
            for j in T.Pipelined(8, num_stages=2):
                T.copy(A[0, j * 32], a)
                for k in T.Pipelined(8, num_stages=3):  # inner
                    T.copy(B[k * 32, j * 64], b)
                    T.gemm(a, b, c)
            T.copy(c, C)

    return inner


def test_a_loop_inside_a_pipeline_that_no_pass_plans_is_not_pipelined():
    answers, _ = asked(nested)
    assert answers["inner"].reasons[0] == "The loop is not pipelined. It asks for 3 stages, but no pass plans them."
    assert cli_json("memory", "d", "--no-registers")["spaces"][0]["total"] == (2 + 1) * 64 * 32 * 2


def test_a_buffer_that_two_passes_give_versions_has_their_product_as_its_stages():
    answers, _ = asked(nested, arch="sm_90a")
    (b,) = (
        each
        for space in cli_json("memory", "d", "--no-registers")["spaces"]
        for each in space["buffers"]
        if each["name"] == "b"
    )
    assert (b["shape"], b["stages"] * 32 * 64 * 2) == ("float16[32,64]", b["bytes"])
    assert f"{b['stages']} versions of b" in answers["inner"].reasons[0]
