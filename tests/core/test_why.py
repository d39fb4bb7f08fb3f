"""`irlens why` on XLA's own dumps, with each answer read from their snapshots."""

import re
import shutil
from pathlib import Path

import pytest

import irlens
from lineage_counts import collectives, lost_share
from support import EXAMPLES, cli, cli_json, refusal, write_dump

pytestmark = pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")

TRANSFORMERS = ["cpu_transformer_changed_passes", "gpu_transformer_changed_passes"]


def events(answer):
    return [(each["nested"] or each["pass"], each["event"]) for each in answer["history"] if each["event"] != "renamed"]


def module(*lines):
    return "HloModule m\n\nENTRY %main {\n  %x = f32[4] parameter(0)\n" + "".join(f"  {n}\n" for n in lines) + "}\n"


def test_the_hoisted_all_reduce_is_one_instruction_from_the_partitioner_to_its_wrapper(dump):
    path = dump("gpu_hoisting_auto_every_pass")
    answer = cli_json("why", path, "fusion-start")
    assert answer["introduced"] == {"index": 3, "id": "3.3", "pass": "spmd-partitioner", "nested": "spmd-partitioning"}
    assert [
        (each["id"], each["event"]) for each in answer["history"] if each["event"] not in ("renamed", "edited")
    ] == [
        ("3.3", "introduced"),
        ("60", "hoisted"),
        ("178", "fused"),
        ("183", "made asynchronous"),
    ]
    assert (answer["executions"], answer["source"], answer["became"]) == (1, "workloads/jax_hoisting.py:19", None)
    assert [(each["bytes"], each["kind"]) for each in answer["buffers"]] == [(4096, "output")]
    for each in answer["history"]:
        assert f"%{each['name']} = " in cli("show", path, each["id"]).out
    assert cli_json("why", path, "%fusion-done")["history"] == answer["history"]
    text = cli("why", path, "fusion-start").out
    assert "only a partial result" in text and "P('data', None)" in text and len(text.splitlines()) <= 28


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_every_collective_leads_to_the_partitioner_and_has_both_shardings_by_axis_names(dump, name):
    answers = collectives(irlens.load(dump(name)).compiles[-1])
    assert len(answers) >= 8
    for answer in answers:
        assert events(answer)[0] == ("spmd-partitioning", "introduced")
        parts = re.search(r"from (\d+) ", " ".join(each["detail"] for each in answer["history"]))
        assert len(answer["shardings"]) == (int(parts[1]) if parts else 1)
        sides = [side for each in answer["shardings"] for side in each.values()]
        assert all(re.fullmatch(r"replicated|P\(.*'(data|model)'.*\)", each["sharding"]) for each in sides)


@pytest.mark.parametrize("name", [*TRANSFORMERS, "gpu_hoisting_auto_every_pass"])
def test_few_trails_are_lost(dump, name):
    assert lost_share(dump(name)) < 0.02


def test_a_collective_is_followed_through_another_kind_and_a_combiner_that_transposes(dump):
    answer = cli_json("why", dump("gpu_transformer_changed_passes"), "reduce-scatter.9")
    assert [each for each in events(answer) if each[1] != "edited"] == [
        ("spmd-partitioning", "introduced"),
        ("reduce-scatter-creator", "rewritten"),
        ("gpu-reduce-scatter-combiner", "combined"),
        ("async-collective-creator", "made asynchronous"),
        ("gpu-convert-async-collectives-to-sync", "made synchronous"),
    ]
    # The workload shards four of its six weights one way, and two the other.
    wholes = sorted(each["producer"]["sharding"] for each in answer["shardings"])
    assert wholes == ["P('data', 'model')"] * 4 + ["P('model', 'data')"] * 2
    assert answer["unfused"] is None


def test_an_op_that_was_not_fused_has_the_words_of_the_fusion_log(dump):
    path = dump("gpu_transformer_changed_passes")
    answer = cli_json("why", path, "input_reduce_fusion.4")
    name = next(step["name"] for step in answer["history"] if step["pass"] == "priority-fusion")
    log = next(path.glob("*priority_fusion_dump.txt")).read_text()
    assert re.search(rf'producer_name: "{name}"\s+reason: "{answer["unfused"]["logged"]}', log)
    inner = cli_json("why", path, "reduce.21")
    assert (inner["fused_into"], inner["introduced"]["pass"]) == ("input_reduce_fusion.4", "frontend")
    assert ("priority-fusion", "fused") in events(inner) and inner["reasons"][0].startswith("Its fusion was not")


def test_a_line_has_its_table_of_passes_only_on_request(dump):
    question = "why", dump("gpu_hoisting_auto_every_pass"), "jax_hoisting.py:19"
    short, long = cli(*question).out, cli(*question, "--passes").out
    assert "Add --passes" in short and "spmd-partition" not in short
    assert "Add --passes" not in long and re.search(r"# +pass +event +executions", long)
    assert cli_json(*question)["history"] == cli_json(*question, "--passes")["history"] != []


def test_an_instruction_with_no_source_line_borrows_its_consumers_and_says_so(dump):
    text = cli("why", dump("gpu_transformer_changed_passes"), "copy.66").out
    assert "jax_transformer.py:27 (it has none, and this is its consumer's, %input_reduce_fusion.4)" in text
    assert re.search(r"introduced +by pass [\d.]+, copy-insertion", text)


def test_a_name_that_is_gone_leads_to_the_last_pass_that_has_it(dump):
    path = dump("gpu_transformer_changed_passes")
    (at,) = re.findall(r"add --at (\S+)\.", cli("why", path, "all-gather.11", code=2).err)
    assert events(cli_json("why", path, "all-gather.11", "--at", at))[0] == ("spmd-partitioning", "introduced")
    assert "%all-gather.11 = " not in cli("show", path, int(at) + 1).out
    assert "has no instruction %nosuch" in cli("why", path, "nosuch", code=2).err


def test_check_and_why_name_the_same_pass(dump):
    path = dump("cpu_hoisting_inside_every_pass")
    (finding,) = cli_json("check", path, code=1)["findings"]
    answer = cli_json("why", path, finding["instruction"])
    assert finding["introduced_by"]["pass"] == answer["introduced"]["pass"] == "frontend"
    line = cli_json("why", path, "jax_hoisting.py:29")
    assert (line["became"], line["instructions"]) == ({"all-reduce": 6}, [finding["instruction"]])


def test_show_prints_an_instruction_with_what_it_runs(dump):
    path = dump("gpu_transformer_changed_passes")
    lines = cli("show", path, "input_reduce_fusion.4").out.strip().splitlines()
    assert lines[0].startswith("%input_reduce_fusion.4 = ") and lines[2].startswith("%fused_reduce.7 (")
    assert lines[-1] == "}" and all(line in cli("show", path).out for line in lines)


def test_a_lone_text_has_no_origin():
    answer = cli_json(
        "why", EXAMPLES / "tiny-hlo.txt", re.findall(r"%(\S+) = ", cli("show", EXAMPLES / "tiny-hlo.txt").out)[-1]
    )
    assert (answer["introduced"], answer["history"]) == (None, [])


def test_what_could_be_either_of_two_is_lost_and_not_guessed():
    twins = module("%a = f32[4] negate(%x)", "%b = f32[4] negate(%x)", "ROOT %r = f32[4] add(%a, %b)")
    unused = module("%c = f32[4] negate(%x)", "ROOT %s = f32[4] sine(%x)")
    path = write_dump(Path("d"), twins, ("shuffle", unused), suffix=".hlo")
    assert (cli_json("why", path, "c")["introduced"], cli_json("why", path, "s")["introduced"]["pass"]) == (
        None,
        "shuffle",
    )
    assert "the trail is lost at pass 1, shuffle" in cli("why", path, "c").out


def test_a_renamed_instruction_is_known_by_what_it_reads_and_not_by_its_place():
    first = module("%a = f32[4] negate(%x)", "ROOT %r = f32[4] add(%a, %x)")
    second = module("%a = f32[4] negate(%x)", "%b = f32[4] negate(%a)", "ROOT %r = f32[4] add(%b, %a)")
    third = module("%q = f32[4] negate(%x)", "%p = f32[4] negate(%q)", "ROOT %t = f32[4] add(%p, %q)")
    path = write_dump(Path("d"), first, ("grow", second), ("rename", third), suffix=".hlo")
    assert [cli_json("why", path, name)["introduced"]["pass"] for name in "qpt"] == ["frontend", "grow", "frontend"]


def test_the_trail_is_lost_at_a_damaged_snapshot(dump):
    shutil.copytree(dump("cpu_hoisting_inside_every_pass"), "d", copy_function=shutil.copyfile)
    path = next(Path("d").glob("*.after_layout-assignment.*"))
    path.write_text(path.read_text().replace(" = f32[32,32]{1,0} all-reduce(", " ?? "))
    result = cli("why", "d", "psum.7", "--json")
    assert result.json["introduced"] is None and result.json["history"][0]["event"] == "lost"


def test_a_dump_without_passes_blames_none(dump):
    Path("d").mkdir()
    for path in dump("cpu_transformer_changed_passes").glob("*_optimizations.txt"):
        shutil.copyfile(path, Path("d", path.name))
    compile = irlens.load("d").compiles[-1]
    assert compile.why(re.findall(r"%(\S+) = \S+ fusion\(", compile.final)[-1]).introduced is None


@pytest.mark.parametrize(
    ("subject", "message"), [("%", "takes an instruction's name"), ("x.py:1", "nothing from x.py:1")]
)
def test_a_subject_that_is_not_there_gets_one_message(subject, message):
    assert message in refusal("why", EXAMPLES / "tiny-hlo.txt", subject)


def test_a_statement_of_a_kernel_is_followed_through_its_own_branch(dump):
    answer = cli_json("why", dump("format_1_later_tilelang"), "a_tile")
    assert answer["introduced"]["pass"] == "MergeSharedMemoryAllocations"
    answer = cli_json("why", dump("format_1_later_tilelang"), "a_tile", "--at", "InjectSoftwarePipeline")
    assert [step["detail"] for step in answer["history"]] == ["", "float16[64,32] -> float16[2,64,32]"]


def test_all_reduces_that_became_one_of_a_sum_are_all_in_its_story(dump):
    answer = cli_json("why", dump("gpu_transformer_changed_passes"), "all-reduce.14.2")
    assert ("all-reduce-reassociate", "combined") in events(answer) and len(answer["shardings"]) == 3


def test_the_table_gives_each_nested_pass_its_own_changes(dump):
    rows = cli("why", dump("gpu_transformer_changed_passes"), "gemm_fusion_dot.32").out.splitlines()
    (shardy,), (partitioner,) = ([row for row in rows if name in row] for name in ("shardy-xla", "> spmd-partitioning"))
    assert "reads all-gather" in partitioner and "all-gather" not in shardy
