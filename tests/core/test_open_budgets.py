"""A budget passes only if all that counts against it was counted."""

from pathlib import Path

import pytest

import irlens
from support import DATA, cli, cli_json

pytestmark = pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")

MODULE = """\
HloModule m

%add (a: f32[], b: f32[]) -> f32[] {{
  %a = f32[] parameter(0)
  %b = f32[] parameter(1)
  ROOT %sum = f32[] add(%a, %b)
}}

%body (v: f32[4]) -> f32[4] {{
  %v = f32[4] parameter(0){sharding}
  ROOT %psum = f32[4] all-reduce(%v), replica_groups={{}}, to_apply=%add
}}

%test (w: f32[4]) -> pred[] {{
  %w = f32[4] parameter(0)
  ROOT %more = pred[] custom-call(%w), custom_call_target="goes_on"
}}

ENTRY %main (x: f32[4]) -> f32[4] {{
  %x = f32[4] parameter(0)
  ROOT %y = {root}
}}
"""
LOOP = "f32[4] while(%x), condition=%test, body=%body"
LIMITS = {
    "bytes": ["--max-bytes", "1MB"],
    **{op: ["--max-count", f"{op}=5"] for op in ("all-reduce", "all-gather", "send")},
}


def saved(root, sharding=""):
    Path("m.hlo").write_text(MODULE.format(root=root, sharding=sharding))
    return "m.hlo"


def calling(target, rest=""):
    return f'f32[4] custom-call(%x), custom_call_target="{target}"{rest}'


@pytest.mark.parametrize(
    ("root", "left_open"),
    [
        (LOOP, {"bytes", "all-reduce"}),
        (LOOP + ', backend_config={"known_trip_count":{"n":"5"}}', set()),
        ("f32[?] all-gather(%x), replica_groups={}, dimensions={0}", {"bytes"}),
        (calling("apply", ", called_computations={%body}"), {"bytes", "all-reduce"}),
        ("f32[4] scan(%x), to_apply=%body", {"bytes", "all-reduce"}),
        (calling("mpi_allreduce_ffi"), {"bytes", "all-reduce"}),
        (calling("mpi_bcast"), set(LIMITS)),
        ("f32[4] collective-scan(%x)", set(LIMITS)),
        (calling("tpu_custom_call", ', backend_config={"has_communication": true}'), {"bytes", "send"}),
        (calling("mosaic_gpu_v2", ", backend_config={uses_xla_collective_metadata = true}"), {"bytes", "send"}),
        (calling("mosaic_gpu_v2", ", backend_config={uses_xla_collective_metadata = false}"), set()),
        (calling("compile_kernel"), set()),
    ],
)
def test_what_is_not_counted_leaves_open_only_the_limits_that_it_could_break(root, left_open):
    for what, flags in LIMITS.items():
        answer = cli_json("check", saved(root), "--rule", "budget", *flags, code=2 if what in left_open else 0)
        assert answer["passed"] is (None if what in left_open else True)


def test_an_open_limit_names_its_cause_and_fails_a_test():
    result = irlens.load(saved(LOOP)).check(rule="budget", max_count={"all-reduce": 1, "all-gather": 0})
    with pytest.raises(AssertionError, match="%psum is in a loop whose trip count is unknown"):
        result.raise_for_findings()
    assert "all-gather runs 0 times, within the budget" in str(result)


def test_a_limit_that_is_already_exceeded_fails_and_the_lower_of_two_counts():
    cli("check", saved(LOOP), "--max-count", "all-reduce=0", "--max-count", "all-reduce-start=9", code=1)


def test_a_sharding_inside_a_call_shows_that_collectives_are_still_to_come():
    path = saved("f32[4] call(%x), to_apply=%body", ", sharding={devices=[2]<=[2]}")
    assert "not yet partitioned" in cli("check", path, "--max-count", "all-gather=0", code=2).out


def test_the_storage_of_relax_counts_although_the_final_ir_has_no_relax(dump):
    mlp = dump("passes_dump_mlp")
    planned = cli_json("memory", mlp, "--at", "LowerRuntimeBuiltin")["total"]
    assert cli_json("memory", mlp)["total"] == planned > 0
    cli("check", mlp, "--max-memory", planned - 1, code=1)
    assert "not yet planned" in cli("check", mlp / "00_frontend.py", "--max-memory", "1GB", code=2).out


def test_pypto_before_its_tiles_have_memory_passes_no_budget():
    assert "not yet placed" in cli("check", DATA / "answers" / "pypto_scope", "--max-memory", "1GB", code=2).out


@pytest.mark.parametrize(
    "allocation",
    [
        "T.alloc_buffer((16, 16))",
        "T.decl_buffer((256,), data=T.TVMBackendAllocWorkspace(1, dev_id, T.uint64(1024), 2, 32))",
    ],
)
def test_a_workspace_that_could_exceed_the_budget_leaves_it_open(allocation):
    Path("f.py").write_text(f"@T.prim_func\ndef f():\n    scratch = {allocation}\n    T.evaluate(0)\n")
    assert "up to 1024 bytes for a workspace" in cli("check", "f.py", "--max-memory", 1023, code=2).out
    cli("check", "f.py", "--max-memory", 1024)
