import re
from pathlib import Path

import pytest

from irlens_instrument.ir.machine.languages import PTX, C
from support import EXAMPLES, cli, cli_json, refusal, write_dump

TINY = (EXAMPLES / "tiny-hlo.txt").read_text()
EXTRA = TINY.replace("  %one =", "  %extra = f32[1024] all-to-all(%part), replica_groups={}\n  %one =")


def story(result):
    return [(e["pass"], e["nested"], e["event"], e["count_before"], e["count_after"]) for e in result["events"]]


def hlo_dump(name, *snapshots):
    return write_dump(Path(f"passes_dump_{name}"), *snapshots, suffix=".hlo")


def test_blame_tells_who_put_the_all_reduce_in_the_loop_and_who_took_it_out(dump):
    result = cli_json("blame", dump("gpu_hoisting_auto_every_pass"), "--op", "all-reduce")
    assert story(result) == [
        ("spmd-partitioner", "spmd-partitioning", "introduced", 0, 6),
        ("while-loop-all-reduce-code-motion", None, "moved", 6, 1),
    ]
    assert [event["sources"] for event in result["events"]] == [["workloads/jax_hoisting.py:19"]] * 2
    assert cli_json("blame", dump("gpu_hoisting_auto_every_pass"), "--op", "all-reduce-start") == result


def test_blame_follows_a_source_line_and_a_text(dump):
    raw = dump("cpu_hoisting_inside_every_pass")
    assert story(cli_json("blame", raw, "--source", "jax_hoisting.py:29")) == [("frontend", None, "introduced", 0, 6)]
    assert story(cli_json("blame", raw, "--text", "known_trip_count")) == [
        ("while-loop-trip-count-annotator", None, "introduced", 0, 1)
    ]


def test_blame_finds_common_and_rare_ops_inside_fusions():
    Path("fused.hlo").write_text(
        """HloModule fused

%common (a: f32[4]) -> f32[4] {
  %a = f32[4]{0} parameter(0)
  ROOT %b = f32[4]{0} negate(%a)
}

%rare (c: f32[4]) -> f32[4] {
  %c = f32[4]{0} parameter(0)
  %d = f32[4]{0} negate(%c)
  ROOT %e = f32[4]{0} atan2(%c, %d)
}

ENTRY %main (x: f32[4]) -> f32[4] {
  %x = f32[4]{0} parameter(0)
  %y = f32[4]{0} fusion(%x), kind=kLoop, calls=%common
  ROOT %z = f32[4]{0} fusion(%y), kind=kLoop, calls=%rare
}
"""
    )
    for op, count in {"negate": 2, "atan2": 1, "fusion": 2, "fusion:loop": 2}.items():
        assert cli_json("blame", "fused.hlo", "--op", op)["events"][0]["count_after"] == count


def test_a_trip_count_that_becomes_known_is_no_event():
    unknown = TINY.replace(', backend_config={"known_trip_count":{"n":"5"}}', "")
    assert len(cli_json("blame", hlo_dump("a", unknown, ("Annotate", TINY)), "--op", "reduce-scatter")["events"]) == 1


def test_a_function_that_takes_the_other_branch_is_not_removed(dump):
    assert story(cli_json("blame", dump("passes_dump_gemm"), "--op", "tvm_storage_sync")) == [
        ("ThreadSync", None, "introduced", 0, 62)
    ]


def test_with_no_match_blame_suggests_near_names(dump):
    raw = dump("cpu_hoisting_inside_every_pass")
    assert "No match for allreduce in any pass. Near names: all-reduce" in cli("blame", raw, "--op", "allreduce").out
    assert "lines 19, 29" in cli("blame", raw, "--source", "jax_hoisting.py:2").out
    assert "not a valid regex" in refusal("blame", raw, "--text", "(")
    assert "FILE:LINE" in refusal("blame", raw, "--source", "model.py")


def test_passes_summarise_what_they_did(dump):
    summaries = {p["name"]: p["summary"] for p in cli_json("passes", dump("gpu_hoisting_auto_every_pass"))["passes"]}
    assert summaries["while-loop-all-reduce-code-motion"].startswith("all-reduce moved out of while (6 trips)")
    assert summaries["spmd-partitioner"].startswith("all-reduce 0 -> 6 executions")
    assert summaries["priority-fusion"] == "+2 fusion, -1 broadcast, -1 elementwise"


def test_a_pass_on_one_side_counts_only_if_it_changed_the_ir():
    renamed = TINY.replace("%shard", "%piece")
    plain = hlo_dump("a", TINY, ("First", TINY), ("Last", TINY))
    idle = hlo_dump("b", renamed, ("First", renamed), ("Idle", TINY), ("Last", TINY))
    busy = hlo_dump("c", TINY, ("First", TINY), ("Busy", EXTRA), ("Last", EXTRA))
    assert cli_json("compare", plain, idle)["same"] is True
    result = cli_json("compare", plain, busy, code=1)
    assert result["first_divergence"] == {"index": 2, "pass": "Busy", "nested": None}
    assert cli_json("compare", plain, busy, "--at", "First")["same"] is True


def test_counts_stay_apart_from_the_last_pass_at_which_they_part():
    plain = hlo_dump("a", TINY, *((name, TINY) for name in "ABCD"))
    other = hlo_dump("b", TINY, ("A", EXTRA), ("B", TINY), ("C", EXTRA), ("D", EXTRA))
    result = cli_json("compare", plain, other, code=1)
    row = next(row for row in result["collectives"] if row["op"] == "all-to-all")
    assert (result["first_divergence"]["pass"], row["apart_since"]["pass"], row["counts"]) == ("A", "C", [0, 10])


def test_many_inputs_are_grouped_and_the_odd_one_is_named():
    for name in "abcd":
        Path(f"{name}.hlo").write_text(EXTRA if name == "c" else TINY.replace("%shard", f"%{name}x"))
    result = cli("compare", "a.hlo", "b.hlo", "c.hlo", "d.hlo", code=1).out
    assert "A: a.hlo, b.hlo, d.hlo\nB: c.hlo\nThe odd one out: c.hlo" in result


def test_what_cannot_be_seen_is_not_called_the_same():
    Path("a.hlo").write_text(TINY.replace("  %zero =", "  %table = f32[128] constant({...})\n  %zero ="))
    result = cli_json("compare", "a.hlo", "a.hlo")
    assert result["same"] is None and "elided constant" in result["unseen"][0]
    assert "cannot be shown to agree" in cli("compare", "a.hlo", "a.hlo").out


def test_compare_gives_memory_code_and_options_of_raw_dumps(dump):
    cpu = [dump(f"cpu_hoisting_{where}_every_pass") for where in ("inside", "outside")]
    result = cli_json("compare", *cpu, code=1)
    assert (result["reserved_memory"][0], result["code_differs"], result["config"]) == (18044, True, [])
    assert "one rank" in refusal("compare", cpu[0])


CUDA = """\
extern "C" __global__ void scale(const float* __restrict__ A, float* __restrict__ B) {
  float x[4];
  for (int k = 0; k < 4; ++k) {
    float low = -CUDART_INF_F; /* the least */
    x[k] = fmaxf(A[threadIdx.x], low);
    low * CUDART_ONE;
    asm volatile("neg.f32 low, k; // first");
  }
  B[0] = x[1];
}
"""


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        (r"\bA\b", "input", True),
        (r"(?<!\.)\bx\b", "sums", True),
        (r"\bk\b(?!; //)", "step", True),
        ("the least", "none", True),
        (r"\bx\b", "y", False),
        ("INF_F", "NAN_F", False),
        ("_ONE", "_TWO", False),
        ("fmaxf", "fminf", False),
        ("first", "second", False),
        (r"B\[0\]", "A[0]", False),
        (r"x\[1\]", "x[2]", False),
    ],
)
def test_cuda_is_compared_without_the_names_of_its_variables(old, new, is_same):
    other = re.sub(old, new, CUDA)
    assert other != CUDA and (C.normalize(other) == C.normalize(CUDA)) == is_same


def test_ptx_is_compared_without_what_a_debugger_needs():
    plain = "{\n\t.reg .b32 %r<2>;\n\tmov.u32 %r1, 1;\n\tret;\n}\n"
    marked = plain.replace("\tmov", "$L__func_begin0:\n\t.loc 1 7 0\n\n\tmov").replace("}", "$L__func_end0:\n\n}")
    assert PTX.normalize(marked) == PTX.normalize(plain) != PTX.normalize(plain.replace(", 1;", ", 2;"))
