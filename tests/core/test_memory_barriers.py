"""Two buffers on the same bytes, which specialized warps order by hand or do not."""

from pathlib import Path

import pytest

from support import cli, cli_json

KERNEL = """\
@T.prim_func
def kernel(A: T.Buffer((64,), "float32")):
    buf_dyn_shmem = T.alloc_buffer((256,), "uint8", scope="shared.dyn")
    x: T.handle("float32", "shared.dyn") = T.handle_add_byte_offset(buf_dyn_shmem.data, 0)
    y: T.handle("float32", "shared.dyn") = T.handle_add_byte_offset(buf_dyn_shmem.data, 0)
    x_1 = T.decl_buffer((64,), data=x, scope="shared.dyn")
    y_1 = T.decl_buffer((64,), data=y, scope="shared.dyn")
    tx = T.launch_thread("threadIdx.x", 128)
    {before}
    if tx < 64:
        for k in range(4):
            {in_loop}
            A[tx] = x_1[k]
            {signal_in_loop}
        {signal}
    else:
        for k in range(4):
            {wait}
            y_1[tx - 64] = A[k]
            A[k] = y_1[k]
"""
FILL, ARRIVE, WAIT = "x_1[tx % 64] = A[0]", "T.ptx_arrive_barrier(done[0])", "T.mbarrier_wait_parity(done[0], 0)"
MEET = 'T.tvm_storage_sync("shared", {}, 128)'


@pytest.mark.parametrize(
    ("parts", "is_race"),
    [
        ({"before": FILL, "signal": ARRIVE, "wait": WAIT}, False),
        ({"before": FILL, "signal": MEET.format(3), "wait": MEET.format(3)}, False),
        ({"in_loop": FILL, "signal_in_loop": ARRIVE, "wait": WAIT}, False),
        ({"before": FILL, "signal": ARRIVE}, True),
        ({"before": FILL, "signal": MEET.format(3), "wait": MEET.format(4)}, True),
        ({"before": FILL, "signal_in_loop": ARRIVE, "wait": WAIT}, True),
        ({"in_loop": FILL}, True),
    ],
)
def test_a_conflict_is_reported_only_where_no_barrier_can_order_the_warps(parts, is_race):
    blanks = dict.fromkeys(("before", "in_loop", "signal_in_loop", "signal", "wait"), "T.evaluate(0)")
    Path("kernel.py").write_text(KERNEL.format(**blanks | parts))
    rules = [finding["rule"] for finding in cli_json("check", "kernel.py", code=int(is_race))["findings"]]
    assert rules == ["memory-conflict"] * is_race
    assert ("Conflicts in shared.dyn are unknown" in cli("memory", "kernel.py").out) is not is_race
