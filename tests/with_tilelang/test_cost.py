"""The cost of TileLang's kernels, against formulas."""

import pytest
import tilelang
import tilelang.language as T
from tilelang_attention import target_for

import irlens


@T.prim_func
def sums(a: T.Tensor((250, 128), "float32"), total: T.Tensor((64, 128), "float32"), peaks: T.Tensor((64,), "float32")):
    with T.Kernel(4, threads=128) as block:
        tile = T.alloc_fragment((64, 128), "float32")
        largest = T.alloc_fragment((64,), "float32")
        T.copy(a[block * 64, 0], tile)
        T.reduce_max(tile, largest, dim=1)
        T.atomic_add(total, tile)
        for row in T.Parallel(64):
            T.atomic_add(peaks[row], largest[row])


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    target = target_for("sm_80")
    with irlens.trace(tmp_path_factory.mktemp("cost")) as recording, target:
        tilelang.lower(sums, target=target)
    found = recording.cost(by="op").to_json()
    assert found["exact"]
    return {line["text"]: (line["flops"], line["bytes"]) for line in found["lines"]}


def test_a_ragged_tile_reads_only_what_is_in_its_buffer(lines):
    assert lines["T.copy(a[block * 64, 0], tile)"] == (0, 4 * 250 * 128)


def test_an_atomic_reads_and_writes_its_target(lines):
    assert lines["T.atomic_add(total, tile)"] == (4 * 64 * 128, 2 * 4 * 64 * 128)
    assert lines["T.atomic_add(peaks[row], largest[row])"] == (4 * 64, 2 * 4 * 64)


def test_a_reduction_is_on_the_users_line(lines):
    assert lines["T.reduce_max(tile, largest, dim=1)"] == (4 * 64 * 127, 0)
