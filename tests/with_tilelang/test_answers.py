"""Answers about real TileLang kernels that are easy to get wrong."""

import re

import pytest
import tilelang
import tilelang.language as T
from tilelang import tvm
from tilelang_attention import attention
from tilelang_gemm import kernel

import irlens
from claims import assert_summaries
from support import line_of

pytestmark = pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")


def gemm(name, pitch=256, stages=2):
    @T.prim_func
    def main(
        A: T.Tensor((256, pitch), "float16"), B: T.Tensor((256, 64), "float16"), C: T.Tensor((256, 64), "float16")
    ):
        with T.Kernel(4, threads=128) as row:
            a = T.alloc_shared((64, 32), "float16")
            b = T.alloc_shared((32, 64), "float16")
            c = T.alloc_fragment((64, 64), "float32")
            T.clear(c)
            for k in T.Pipelined(8, num_stages=stages):
                T.copy(A[row * 64, k * 32], a)
                T.copy(B[k * 32, 0], b)
                T.gemm(a, b, c)
            T.copy(c, C[row * 64, 0])

    return main.with_attr("global_symbol", name)


@pytest.fixture
def lowered(tmp_path_factory):
    def lower(function, arch="sm_80"):
        target = tvm.target.Target({"kind": "hip", "mcpu": arch} if "gfx" in arch else {"kind": "cuda", "arch": arch})
        with irlens.trace(tmp_path_factory.mktemp("d")) as recording, target:
            tilelang.lower(function, target=target)
        return recording.compiles[0]

    return lower


def test_a_gemm_is_pipelined_and_then_lowered_to_mmas(lowered):
    result = lowered(gemm("k")).blame(source=line_of(gemm, "T.gemm"))
    assert [(each.pass_name, each.kind, each.place) for each in result.events[1:]] == [
        ("InjectSoftwarePipeline", "rearranged", "as 1 outside any loop and 7 in a loop (7 trips)"),
        ("LowerTileOp", "lowered", "to ptx_mma, ptx_ldmatrix"),
    ]
    # Four warps share 64 x 64 x 256, in tiles of 16 x 8 x 16.
    assert result.became["ptx_mma"] == 64 * 64 * 256 // (16 * 8 * 16) // 4
    assert "tl::mma_sync" in str(result)


def test_each_of_two_copies_is_followed_to_its_own_tma_load(lowered):
    compile = lowered(gemm("k"), "sm_90a")
    for text in ("T.copy(A", "T.copy(B"):
        result = compile.blame(source=line_of(gemm, text))
        assert result.became == {"tma_load": 8} and "tl::tma_load in the generated code" in str(result)
        assert "removed" not in str(result)


def test_two_gemms_share_the_mmas_between_them(lowered):
    compile = lowered(attention())
    shares = [compile.blame(source=line_of(attention, text)).became["ptx_mma"] for text in ("T.gemm(q", "T.gemm(p")]
    assert shares == [compile.blame(op="ptx_mma").final_count // 2] * 2


def test_a_vectorized_loop_that_became_serial_is_not_the_same_structure(lowered):
    assert "vectorized -> serial" in lowered(kernel(3), "gfx942").find("LegalizeVectorizedLoop").summary


def test_kernels_that_differ_in_name_are_paired(lowered):
    text = str(irlens.compare(lowered(gemm("even")), lowered(gemm("odd", pitch=257))))
    assert "function even_kernel is now odd_kernel" in text and "ptx_cp_async(" in text
    assert not re.search(r"function \w+ (added|removed)|_is_null", text)


def test_compare_shows_the_few_lines_in_which_the_frontends_differ(lowered):
    result = irlens.compare(lowered(gemm("k")), lowered(gemm("k", stages=3)))
    assert result.to_json()["frontend"]["changes"] == ["loop k: num_stages 2 -> 3"] and "num_stages 2 -> 3" in str(
        result
    )


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["sm_80", "sm_90a", "gfx942"])
@pytest.mark.parametrize("make", [attention, lambda: kernel(3)], ids=["attention", "gemm"])
def test_every_summary_agrees_with_counts_made_from_the_text(lowered, make, arch):
    compile = lowered(make(), arch)
    checked, total = assert_summaries(compile)
    assert checked > total / 2 and not any("store moved" in step.summary for step in compile.passes)


def row_sums(add_up=T.reduce_sum):
    @T.prim_func
    def main(A: T.Tensor((32, 64), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=128):
            a = T.alloc_fragment((32, 64), "float32")
            b = T.alloc_fragment((32,), "float32")
            T.copy(A, a)
            add_up(a, b, dim=1)
            T.copy(b, B)

    return main


def test_a_line_that_calls_a_macro_by_another_name_is_not_said_to_have_no_match(lowered):
    compile = lowered(row_sums())
    result = compile.blame(source=line_of(row_sums, "add_up(a"))
    assert (result.found, result.final_count) == (None, None)
    assert compile.blame(source=re.search(r"reduce \(from (\S+)\)", str(result))[1]).final_count
    assert compile.blame(source=line_of(row_sums, "return main")).found is False
