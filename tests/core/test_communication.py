"""What counts as communication, how often, and with how many bytes, in HLO and in MLIR."""

from pathlib import Path

import pytest

from support import DATA, EXAMPLES, cli, cli_json

ANSWERS = DATA / "answers"


def entry(*lines):
    Path("m.hlo").write_text("HloModule m\n\nENTRY %main {\n" + "".join(f"  {line}\n" for line in lines) + "}\n")
    return "m.hlo"


def communication(path):
    return cli_json("skeleton", path)["communication"]


def collectives(nodes):
    for node in nodes:
        yield from [node] if node["kind"] == "communication" else collectives(node.get("children", ()))


def test_a_buffer_in_a_loops_state_hides_neither_the_loop_nor_its_ops():
    result = cli_json("skeleton", ANSWERS / "buffer_in_loop.hlo")
    assert (result["communication"]["by_op"], result["loops"][0]["trips"]) == ({"all-reduce": 10}, 10)
    assert "b" not in result["computation"]["by_op"] and result["scope"]["complete"]


def test_a_ragged_all_to_all_has_the_same_bytes_in_both_forms():
    assert list(communication(ANSWERS / "ragged.hlo")["bytes_by_op"].values()) == [4096, 4096]


@pytest.mark.parametrize(
    ("instruction", "size"),
    [
        ("((f32[8]), f32[8]) all-reduce-start(%p)", 32),
        ("(f32[8], f32[8]) all-reduce-start(%p, %p)", 64),
        ("((f32[8], f32[8]), (f32[8], f32[8])) all-reduce-start(%p, %p)", 64),
        ("((f32[8], f32[8]), (f32[16], f32[16])) all-gather-start(%p, %p)", 128),
        ('f32[16] custom-call(%p), custom_call_target="all-gather-start"', 64),
        ('f32[4] custom-call(%p), custom_call_target="reduce-scatter-start"', 32),
        ('f32[2] custom-call(%p, %p), custom_call_target="ragged_all_to_all"', 32),
        ("s4[8]{0} all-to-all(%p)", 8),
        ("s4[8]{0:E(4)} all-to-all(%p)", 4),
    ],
)
def test_the_bytes_of_one_collective(instruction, size):
    result = communication(entry("%p = f32[8] parameter(0)", f"%c = {instruction}"))
    assert (result["total"], result["bytes"]) == (1, size)


def test_a_transfer_to_the_host_is_no_communication():
    lines = ["%p = f32[8] parameter(0)", "%t = token[] after-all()"]
    lines += [
        f"%s{n} = (f32[8], u32[], token[]) send(%p, %t){flag}" for n, flag in enumerate(["", ", is_host_transfer=true"])
    ]
    assert communication(entry(*lines))["by_op"] == {"send": 1}
    assert cli_json("check", "m.hlo", "--max-count", "send=1")["collectives"] == 1


def test_a_collective_in_a_condition_runs_once_more_than_the_body():
    text = (ANSWERS / "buffer_in_loop.hlo").read_text().replace("  %ten =", "  %any = s32[] all-to-all(%i)\n  %ten =")
    Path("m.hlo").write_text(text)
    assert [node["executions"] for node in collectives(cli_json("skeleton", "m.hlo")["tree"])] == [11, 10]
    assert communication("m.hlo")["by_op"]["all-to-all"] == 11
    assert cli_json("blame", "m.hlo", "--op", "all-to-all")["final_count"] == 11
    cli("check", "m.hlo", "--max-count", "all-to-all=10", code=1)


def test_a_start_that_is_marked_synchronous_is_blocking():
    found = list(collectives(cli_json("skeleton", DATA / "hlo/transformer_gpu_jax0.12.hlo")["tree"]))
    assert sum(node["blocking"] for node in found) == (DATA / "hlo/transformer_gpu_jax0.12.hlo").read_text().count(
        '"is_sync":true'
    )


@pytest.mark.corpus
def test_nine_of_the_collectives_of_a_large_training_step_are_blocking(corpus):
    found = list(collectives(cli_json("skeleton", corpus / "hlo/amd_maxtext_bf16_dp2.txt")["tree"]))
    assert (sum(node["blocking"] for node in found), len(found)) == (9, 55)


def test_the_compact_skeleton_has_short_lines_and_the_same_totals():
    path = DATA / "hlo/transformer_gpu_jax0.12.hlo"
    lines, totals = cli(path, "--compact", "--topology").out.splitlines(), communication(path)
    assert max(map(len, lines)) < 200 < max(map(len, cli(path).out.splitlines()))
    assert f"# Communication: {totals['total']} executions, {totals['blocking']} blocking, " in "\n".join(lines)
    tiny = cli(EXAMPLES / "tiny-hlo.txt", "--compact", "--op", "communication").out
    assert "      all-gather-start | f32[1024], f32[8192] | 32.0 KiB x 10 | allgather_layer1 | model.py:42\n" in tiny


@pytest.mark.parametrize(("heading", "count", "exact"), [(None, 8, True), ("mine.repeat %p {", 1, False)])
def test_a_count_in_mlir_is_exact_only_inside_regions_that_are_understood(heading, count, exact):
    lines = (ANSWERS / "scf_loop.mlir").read_text().split("\n")
    Path("m.mlir").write_text("\n".join(heading if heading and "scf.for" in line else line for line in lines))
    result = cli_json("blame", "m.mlir", "--op", "load")
    assert (result["final_count"], result["events"][0]["exact"]) == (count, exact)


def test_every_public_function_of_mlir_is_counted_whatever_its_dialect():
    reduce = '    %0 = "stablehlo.all_reduce"(%x) : (tensor<4xf32>) -> tensor<4xf32>\n'
    functions = "".join(
        f"  {head}(%x: tensor<4xf32>) {{\n{reduce}    return\n  }}\n"
        for head in ("func.func @a", "func @b", "llvm.func @c")
    )
    Path("m.mlir").write_text(f"module {{\n{functions}}}\n")
    result = cli_json("skeleton", "m.mlir")
    assert result["communication"]["total"] == 3 and result["scope"]["complete"]
