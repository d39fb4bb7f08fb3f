"""Questions about real recordings from an H100. `h100_mixed` has the autotuner's files, and the others are older."""

import re
import shutil
from pathlib import Path

import pytest

import irlens
from irlens_instrument.compilers.xla import textproto
from support import DATA, at_level_final, cli, cli_json, refusal

GIB = 1 << 30


def copy_of(source, name="d"):
    shutil.copytree(source, name)
    return next(Path(name).glob("passes_dump_*"))


def said(*arguments):
    return " ".join(cli(*arguments, code=None).out.split())


def test_a_dot_is_still_a_dot_as_a_cublas_call_or_a_triton_fusion(dump):
    answer = cli_json("blame", dump("h100_twice") / "first", "--op", "dot")
    assert [(event["pass"], event["event"], event["place"]) for event in answer["events"][1:]] == [
        ("triton-gemm-rewriter", "lowered", "(75 of 75 became Triton fusions)"),
        ("config-assigner", "lowered", "(47 of 75 became cuBLAS calls)"),
    ]
    assert (answer["final_count"], answer["forms"]) == (75, {"cuBLAS call": 47, "Triton fusion": 28})


@pytest.mark.parametrize(
    ("recording", "name", "maker", "op"),
    [
        ("h100_twice/first", "gemm_fusion_dot.142", "triton-gemm-rewriter", "dot"),
        ("h100_twice/first", "custom-call.26", "config-assigner", "dot"),
        ("h100_conv", "cudnn-conv.3", "conv-rewriter", "convolution"),
    ],
)
def test_a_disguise_is_made_by_a_pass_from_the_programs_op(dump, recording, name, maker, op):
    top, _, inner = recording.partition("/")
    answer = irlens.load(dump(top) / inner).why(name)
    assert answer.introduced.pass_name == maker
    assert f"{maker}, from the program's {op}" in str(answer)


def test_a_matmuls_results_are_made_by_a_dot_whatever_scales_them_or_runs_it(dump):
    largest = irlens.load(dump("h100_twice") / "first").memory().spaces[0].at_peak[:10]
    makers = {buffer.name: buffer.made_by for buffer in largest}
    assert makers["gemm_fusion_dot.141"] == "dot, kept for the backward pass"
    assert makers["custom-call.35{0}"] == "dot"
    assert makers["fusion.275"] == "divide, kept for the backward pass"


def test_an_asynchronous_wrapper_has_its_ops_bytes(dump):
    total = "Total bytes written by copies and fusions: {}\n"
    assert total.format(4096) in cli("skeleton", DATA / "answers" / "async_bytes.hlo", "--bytes").out
    assert total.format(1_090_519_096) in cli("skeleton", dump("h100_scan"), "--bytes").out


def test_the_copy_of_a_loops_state_names_the_op_that_needs_the_old_value(dump):
    (reason,) = irlens.load(dump("h100_scan")).why("copy.12").reasons
    assert "%gemm_fusion_dot_general.1 (others.py:75) reads the old value while it computes the next" in reason
    assert "also read by async-start %fusion-start " in reason and "loop_dynamic_update_slice" not in reason


def test_two_compiles_differ_only_because_the_autotuner_chose_differently(dump):
    answer = cli_json("compare", *sorted(dump("h100_twice").iterdir()), code=1)
    assert answer["autotuning"]["only_cause"]
    first = answer["autotuning"]["ops"][0]
    assert (first["op"], Path(first["source"]).name, len(first["instructions"])) == ("dot", "gpt.py:40", 1)
    assert first["configs"] == ["cuBLAS (algorithm 0)", "Triton (tile 128x128x32, 4 warps, 4 stages, TMA)"]
    assert {row["op"]: row["counts"] for row in answer["computation"]}["dot"] == [75, 75]
    assert [round(answer[key][0] / GIB, 1) for key in ("reserved_memory", "peak_memory")] == [4.6, 4.2]
    assert answer["host_memory"] == [0, 0]


def test_that_is_also_told_at_level_final_and_is_the_only_cause_only_if_the_rest_is_known_to_agree(dump):
    sides = [at_level_final(dump("h100_twice") / name, name) for name in ("first", "second")]
    assert "They differ only because the autotuner chose differently" in said("compare", *sides)
    (before_tuning,) = Path("second").glob("*/artifacts/before_config_assignment.txt")
    before_tuning.write_text(before_tuning.read_text().replace(" rsqrt(", " sqrt("))
    assert cli_json("compare", *sides, code=1)["autotuning"] is None
    before_tuning.unlink()
    assert "That may not be the only cause" in said("compare", *sides)


def test_every_op_that_was_timed_has_the_choice_and_the_time_that_xlas_own_files_give(dump):
    """The oracle joins the two files by XLA's fingerprint, which irlens does not use."""
    (compile,) = irlens.load(dump("h100_mixed")).compiles
    files = (textproto.parse(compile.artifacts[f"autotune_{name}.pbtxt"].read_text()) for name in ("results", "logs"))
    results, logs = files
    chosen = {entry["key"][0]["target"][0]["hlo_fingerprint"][0]: entry["value"][0] for entry in results["entries"]}
    checked = 0
    for entry in logs["instruction_profiles"]:
        name = re.match(r'"%(\S+)', entry["hlo_text"][0])[1]
        if "jit(loss)" in entry["hlo_text"][0]:
            config = chosen[entry["hlo_fingerprint"][0]]["optimal_config"]
            (own,) = (
                int(one["run_time"][0]["nanos"][0]) for one in entry["config_profiles"] if one["config"] == config
            )
            assigned = compile.find("config-assigner")
            if f"%{name} = " not in assigned.after:
                # It became a cuBLAS call, which has its operands.
                operands = re.search(r" fusion(\([^)]*\))", entry["hlo_text"][0])[1]
                calls = re.findall(rf"%(\S+) = .* custom-call{re.escape(operands)}", assigned.after)
                name = calls[0] if calls else None
            if name:
                contest = compile.why(name, at=assigned.id).to_json()["autotuning"]
                assert round(contest["seconds"] * 1e9) == own, name
                assert len(contest["candidates"]) == len(entry["config_profiles"]) + len(
                    entry.get("failed_configs", ())
                )
                checked += 1
    assert checked >= 9


def test_why_gives_the_margin_and_says_why_there_is_none(dump):
    text = said("why", dump("h100_mixed"), "gemm_fusion_dot.7")
    assert re.search(
        r"The autotuner chose Triton \(tile .*\), which took [\d.]+ us\. The next best .*\(\+[\d.]+%\)", text
    )
    assert "The autotuner chose" in said("why", dump("h100_mixed"), "others.py:89")
    assert "unknown, since the dump does not have the candidates' times" in said(
        "why", dump("h100_conv"), "cudnn-conv.3"
    )


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text.replace("f32[8,512,512]", "f32[8,256,512]"), "XLA logged no time for it"),
        (lambda text: text[: text.index("%gemm_fusion_dot.7 ")], "XLA logged no time for it"),
        (lambda text: f"hello\n{text}", "autotune_logs.pbtxt is damaged"),
    ],
    ids=["another compile's", "cut", "damaged"],
)
def test_no_time_comes_from_logs_that_are_not_the_ops_own(dump, damage, cause):
    logs = copy_of(dump("h100_mixed")) / "artifacts" / "autotune_logs.pbtxt"
    logs.write_text(damage(logs.read_text()))
    assert f"By what margin is unknown, since {cause}" in said("why", "d", "gemm_fusion_dot.7")


def test_the_logs_of_older_releases_name_the_instruction_in_a_packed_message(dump):
    chosen = cli_json("why", dump("h100_mixed"), "gemm_fusion_dot.7")["autotuning"]["chosen"]
    m, n, k, warps, stages = re.findall(r"\d+", chosen)
    fields = f"block_m: {m}|block_n: {n}|block_k: {k}|num_warps: {warps}|num_stages: {stages}"
    fields += "|is_tma_allowed: true" * ("TMA" in chosen)
    entry = (
        'logs {|instr {|value: "\\n\\021gemm_fusion_dot.7\\022\\006fusion"|}|'
        f"results {{|run_time {{|nanos: 1000|}}|triton {{|{fields}|}}|}}|"
        "results {|run_time {|nanos: 1500|}|gemm {|algorithm: 3|}|}|"
        'results {|failure {|kind: WRONG_RESULT|msg: "differs"|}|gemm {|}|}|}'
    )
    (copy_of(dump("h100_mixed")) / "artifacts" / "autotune_logs.pbtxt").write_text(entry.replace("|", "\n"))
    contest = cli_json("why", "d", "gemm_fusion_dot.7")["autotuning"]
    assert contest["margin"] == pytest.approx(0.5)
    assert [(one["config"], one["error"]) for one in contest["candidates"][1:]] == [
        ("cuBLAS (algorithm 3)", None),
        ("cuBLAS (algorithm 0)", "differs"),
    ]


def test_a_compile_that_ran_out_of_memory_gets_an_estimate_and_the_replay_for_exact_figures(dump):
    answer = cli_json("memory", dump("h100_oom"))
    (space,) = answer["spaces"]
    # A replay on the GPU reserves 572 GiB.
    assert answer["estimated"] and space["peak"] // GIB == 572
    sorted_arrays = [buffer for buffer in space["buffers"] if buffer["made_by"] == "sort"]
    assert [round(buffer["bytes"] / GIB, 1) for buffer in sorted_arrays] == [95.4, 95.4]
    assert Path(space["sources"][0]["source"]).name == "others.py:91"
    assert re.search(r"`irlens replay \S+ --flag xla_gpu_autotune_level=0`", cli("memory", dump("h100_oom")).out)


def test_memory_takes_the_compile_that_ran_out_and_no_budget_passes_on_an_estimate(dump):
    copy_of(dump("h100_scan"))
    shutil.copytree(next(dump("h100_oom").iterdir()), "d/passes_dump_002_jit_nearest")
    assert cli_json("memory", "d")["compile"] == "jit_nearest"
    assert "assignment" in refusal("check", next(dump("h100_scan").glob("*/231_*")), "--max-memory", "1000GiB")
    cli("check", dump("h100_oom"), "--max-memory", "1000GiB", code=2)


@pytest.mark.parametrize("name", ["h100_scan", "h100_conv", "h100_mixed"])
def test_the_estimate_is_near_the_real_peak_on_a_gpu_too(dump, name):
    (compile,) = irlens.load(dump(name)).compiles
    real = compile.memory()
    assert not real.estimated
    for at, low in ((compile.passes[-1].id, 0.9), ("conv-fp8-fallback", 0.4)):
        assert low <= compile.memory(at=at).spaces[0].peak / real.spaces[0].peak <= 1.5, at


def test_a_region_is_not_called_a_loop():
    log = DATA / "answers" / "dispatch_region.log"
    assert cli_json("blame", log, "--op", "exp")["events"][1]["place"] == "as 1 in a region"
    assert not re.search("while|loop|trip", cli("diff", log, 2, "--mode", "structure").out + cli("passes", log).out)


def test_modules_that_differ_only_in_their_fingerprint_are_the_same(dump):
    text = irlens.load(dump("h100_scan")).compiles[0].final
    Path("a.hlo").write_text(text)
    other, count = re.subn(r'fingerprint_before_lhs="\w+"', 'fingerprint_before_lhs="00ff"', text)
    Path("b.hlo").write_text(other)
    Path("c.hlo").write_text(other.replace("fingerprint_before_lhs=", 'other="1",fingerprint_before_lhs='))
    assert count == 1 and irlens.compare("a.hlo", "b.hlo").ir_differs is False
    assert irlens.compare("a.hlo", "c.hlo").ir_differs
