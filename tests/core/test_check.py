"""`irlens check`: what each rule reports, and the near misses that it must not."""

import pytest

from gather_cases import EXPECTED, GATHER_IN_CALLEE, LOOP, PLAIN, RING, RINGS, SAMPLES, module
from support import DATA, EXAMPLES, cli, cli_json, refusal, write_dump

REDUCERS = "".join(
    f"%{name} {{\n  %a = f32[] parameter(0)\n  %b = f32[] parameter(1)\n  ROOT %c = f32[] {op}(%a, %b)\n}}\n"
    for name, op in [("sum", "add"), ("max", "maximum")]
)
REDUCE = "channel_id=1, $GROUPS, use_global_device_ids=true, to_apply=%sum"
STATE = "(s32[], f32[8], f32[8], f32[8])"


@pytest.fixture
def check(tmp_path):
    def run(text, *arguments):
        (tmp_path / "m.hlo").write_text(text)
        result = cli("check", "m.hlo", "--json", "--verbose", *arguments, code=None)
        assert result.code == bool(result.json["findings"])
        return result.json

    return run


def rules(report):
    return [finding["rule"] for finding in report["findings"]]


def loop(*lines, result="%total2, %x2, %w", trips=5, test="", reduce=f"all-reduce(%x), {REDUCE}"):
    """A loop over a running %total, an %x that changes and a %w that does not, with the collective %r."""
    body = "\n".join(f"  {line}" for line in lines)
    return module(f"""{REDUCERS}
%body {{
  %s = {STATE} parameter(0)
  %i = s32[] get-tuple-element(%s), index=0
  %total = f32[8] get-tuple-element(%s), index=1
  %x = f32[8] get-tuple-element(%s), index=2
  %w = f32[8] get-tuple-element(%s), index=3
  %one = s32[] constant(1)
  %half = f32[] constant(0.5)
  %halves = f32[8] broadcast(%half), dimensions={{}}
  %j = s32[] add(%i, %one)
  %x2 = f32[8] sine(%x)
  {"%r = f32[8] " + reduce if reduce else ""}
{body}
  ROOT %next = {STATE} tuple(%j, {result})
}}
%test {{
  %s = {STATE} parameter(0)
  %i = s32[] get-tuple-element(%s), index=0
  %n = s32[] constant({trips})
  {test or "ROOT %again = pred[] compare(%i, %n), direction=LT"}
}}
ENTRY %main {{
  %p = f32[8] parameter(0)
  %zero = s32[] constant(0)
  %start = {STATE} tuple(%zero, %p, %p, %p)
  ROOT %loop = {STATE} while(%start), condition=%test, body=%body
}}
""")


ADD = "%total2 = f32[8] add(%total, %r)"


@pytest.mark.parametrize("name", EXPECTED)
def test_the_samples_give_exactly_their_pairs(name):
    pairs = EXPECTED[name]
    findings = cli_json("check", SAMPLES / name, code=int(bool(pairs)))["findings"]
    assert [(each["rule"], each["pairs"]) for each in findings] == [("gather-then-slice", pairs)] * bool(pairs)


def test_offsets_that_differ_only_in_a_constant_are_not_taken_for_one_another(check):
    steps = {"a": 1, "b": 2, "c": 1}
    layers = "".join(
        f"""
          %step.{n} = u32[] constant({step})
          %sum.{n} = u32[] add(%id, %step.{n})
          %owner.{n} = u32[] remainder(%sum.{n}, %eight)
          %all.{n} = f32[8]{{0}} all-gather(%shard), $GATHER
          %mine.{n} = f32[1]{{0}} dynamic-slice(%all.{n}, %owner.{n}), dynamic_slice_sizes={{1}}"""
        for n, step in steps.items()
    )
    text = module(f"""
        ENTRY %main {{
          %shard = f32[1]{{0}} parameter(0)
          %id = u32[] partition-id()
          %eight = u32[] constant(8){layers}
          ROOT %out = (f32[1]{{0}}, f32[1]{{0}}, f32[1]{{0}}) tuple(%mine.a, %mine.b, %mine.c)
        }}
        """)
    assert {each["instruction"]: each["pairs"] for each in check(text)["findings"]} == {
        f"all.{n}": [[owner, (owner - step) % 8] for owner in range(8)] for n, step in steps.items()
    }


@pytest.mark.parametrize("name", RINGS)
def test_a_ring_is_found_however_it_is_written(check, name):
    (finding,) = check(RINGS[name])["findings"]
    assert (finding["pairs"], finding["bytes"]) == (RING, 2048)
    assert finding["executions"] == {"loop": 3, "gather in a callee": 2}.get(name, 1)
    assert f"{finding['instruction']} = " in RINGS[name].splitlines()[finding["line"] - 1]


SECOND_SLICE = "%other = f32[4,16] dynamic-slice(%all, %zero, %zero), dynamic_slice_sizes={4,16}\n  ROOT"


@pytest.mark.parametrize(
    ("text", "old", "new", "reason"),
    [
        (PLAIN, "num_partitions=8", "num_partitions=8, replica_count=2", "2 replicas"),
        (PLAIN, ", num_partitions=8", "", "more than one partition"),
        (PLAIN, "num_partitions=8", "num_partitions=16", "each of the 16 partitions"),
        (PLAIN, "channel_id=1, ", "", "no channel_id"),
        (PLAIN, "%mine = f32[4,16]", "%mine = f32[8,16]", "not one part in 8"),
        (PLAIN, "%mine = f32[4,16]", "%mine = f32[4,8]", "dimension 0 alone"),
        (PLAIN, "partition-id()", "replica-id()", "both read the shard"),
        (PLAIN, "{4, 8, 12, 16, 20, 24, 28, 0}", "{...}", "%table is elided"),
        (PLAIN, "ROOT", SECOND_SLICE, "both read the shard"),
        (PLAIN, "ROOT", "%n = f32[32,16] abs(f32[32,16] negate(%all))\n  ROOT", "not a dynamic-slice"),
        (PLAIN, "ROOT", "%t = (f32[32,16], f32[32,16]) tuple(%all, %t)\n  ROOT", "not a dynamic-slice"),
        (GATHER_IN_CALLEE, "%rows = f32[32,16]", "%rows = f32[64,8]", "another shape"),
        (LOOP, "%mine, %start)", "%mine, %next)", "changes from trip to trip"),
        (GATHER_IN_CALLEE, "(%more, %offset", "(%more, %id", "straddles"),
        (GATHER_IN_CALLEE, "call(%once)", "call(%rows)", "not a dynamic-slice"),
        (RINGS["wrapped"], "kind=kLoop", "kind=kCustom", "emitter"),
    ],
    ids=lambda value: value[:24],
)
def test_a_gather_that_is_not_proven_is_dismissed_with_the_reason(check, text, old, new, reason):
    assert old in text
    report = check(text.replace(old, new), "--rule", "gather-then-slice")
    assert report["findings"] == []
    assert reason in report["dismissed"][0]["reason"]


def test_an_elided_table_gets_a_note_on_how_to_record_it(tmp_path):
    (tmp_path / "m.hlo").write_text(PLAIN.replace("{4, 8, 12, 16, 20, 24, 28, 0}", "{...}"))
    assert "constants=True" in cli("check", "m.hlo").err


@pytest.mark.parametrize(
    "lines",
    [
        [ADD],
        ["%total2 = f32[8] subtract(%total, %r)"],
        ["%mean = f32[8] multiply(%halves, %r)", "%total2 = f32[8] add(%mean, %total)"],
        ["%partial = f32[8] add(%r, %total)", "%total2 = f32[8] add(%partial, %x)"],
    ],
)
def test_a_sum_that_is_only_accumulated_is_reported(check, lines):
    (finding,) = check(loop(*lines))["findings"]
    assert (finding["rule"], finding["executions"], finding["bytes"]) == ("reduce-in-loop", 5, 32)


READS_TOTAL = 'ROOT %again = pred[] custom-call(%s#1), custom_call_target="converged"'
NOT_ACCUMULATED = {
    "a maximum": loop(ADD).replace("to_apply=%sum", "to_apply=%max"),
    "the result is also used": loop(ADD, result="%total2, %r, %w"),
    "the old total is read": loop(ADD, "%y = f32[8] multiply(%x, %total)", result="%total2, %y, %w"),
    "the new total is read": loop(ADD, result="%total2, %total2, %w"),
    "the total is what is reduced": loop(ADD, reduce=f"all-reduce(%total), {REDUCE}"),
    "the condition reads the total": loop(ADD, test=READS_TOTAL),
    "the result is squared": loop("%q = f32[8] multiply(%r, %r)", "%total2 = f32[8] add(%total, %q)"),
    "a factor that varies": loop("%q = f32[8] multiply(%r, %x)", "%total2 = f32[8] add(%total, %q)"),
    "the total is overwritten": loop("%total2 = f32[8] add(%w, %r)"),
    "the total alternates": loop("%total2 = f32[8] subtract(%r, %total)"),
    "the total moves to another slot": loop(ADD, result="%x2, %total2, %w"),
    "one trip": loop(ADD, trips=1),
}


@pytest.mark.parametrize("name", NOT_ACCUMULATED)
def test_a_reduction_that_cannot_wait_is_not_reported(check, name):
    assert rules(check(NOT_ACCUMULATED[name])) == []


def test_of_a_combined_all_reduce_only_the_accumulated_part_counts(check):
    combined = f"%r = (f32[8], f32[8]) all-reduce(%x, %x2), {REDUCE}"
    text = loop(combined, "%total2 = f32[8] add(%total, %r#1)", result="%total2, %r#0, %w", reduce="")
    (finding,) = check(text)["findings"]
    assert "1 of the 2 results" in finding["message"] and finding["bytes"] == 32


def sending(*lines, **options):
    lines = [*lines, "%r = f32[8] collective-permute(%sent), $PERMUTE"]
    return loop(*lines, **{"result": "%r, %x2, %w", "reduce": "", **options})


def test_a_collective_on_what_the_loop_never_changes_is_reported(check):
    text = sending("%sent = f32[8] multiply(%w, %halves)", "%kept = f32[8] copy(%w)", result="%r, %x2, %kept")
    assert rules(check(text)) == ["invariant-collective"]


VARYING = {
    "state that changes": sending("%sent = f32[8] add(%w, %x)"),
    "state that is swapped": sending("%sent = f32[8] negate(%w)", result="%r, %w, %x"),
    "the counter": sending("%f = f32[] convert(%i)", "%sent = f32[8] broadcast(%f), dimensions={}"),
    "random numbers": sending("%sent = f32[8] rng(%half, %half), distribution=rng_normal"),
    "a side effect": sending(
        '%sent = f32[8] custom-call(%w), custom_call_target="f", custom_call_has_side_effect=true'
    ),
    "a barrier": sending("%sent = f32[8] opt-barrier(%w)"),
    "one trip": sending("%sent = f32[8] negate(%w)", trips=1),
    "a cycle": sending("%sent = f32[8] negate(%sent)"),
    "an element of itself": sending("%sent = f32[8] get-tuple-element(%sent), index=0"),
}


@pytest.mark.parametrize("name", VARYING)
def test_a_collective_whose_operand_may_change_is_not_reported(check, name):
    assert rules(check(VARYING[name])) == []


def test_a_chain_of_operands_may_be_longer_than_the_stack_is_deep(check):
    chain = [f"%c{n + 1} = f32[8] negate(%c{n})" for n in range(3000)]
    assert rules(check(sending("%c0 = f32[8] abs(%w)", *chain, "%sent = f32[8] abs(%c3000)"))) == [
        "invariant-collective"
    ]
    copies = "".join(f"%o{n + 1} = s32[] copy(%o{n})\n  " for n in range(3000))
    text = PLAIN.replace("%offset = ", "%o0 = ").replace("ROOT", f"{copies}%offset = s32[] copy(%o3000)\n  ROOT")
    assert rules(check(text)) == ["gather-then-slice"]


def reduce_and_slice(table, root="%mine"):
    return module(f"""{REDUCERS}
ENTRY %main {{
  %p = f32[32,16] parameter(0)
  %all = f32[32,16] all-reduce(%p), {REDUCE}
  $OFFSET
  %mine = f32[4,16] dynamic-slice(%all, %offset, %zero), dynamic_slice_sizes={{4,16}}
  ROOT %out = (f32[4,16]) tuple({root})
}}
""").replace("4, 8, 12, 16, 20, 24, 28, 0", table)


def test_an_all_reduce_is_reported_only_if_each_device_keeps_its_own_part_and_no_more(check):
    own = "0, 4, 8, 12, 16, 20, 24, 28"
    assert rules(check(reduce_and_slice(own))) == ["reduce-then-slice"]
    assert rules(check(reduce_and_slice(own, "%mine, %all"))) == []
    assert rules(check(reduce_and_slice("0, 0, 8, 12, 16, 20, 24, 28"))) == []
    assert rules(check(reduce_and_slice("4, 8, 12, 16, 20, 24, 28, 0"))) == []


def test_the_all_reduce_inside_the_loop_is_reported_and_the_one_after_it_is_not(dump):
    (finding,) = cli_json("check", dump("cpu_hoisting_inside_every_pass"), code=1)["findings"]
    assert (finding["rule"], finding["source"]) == ("reduce-in-loop", "workloads/jax_hoisting.py:29")
    assert (finding["executions"], finding["bytes"], finding["introduced_by"]["pass"]) == (6, 4096, "frontend")
    for name in ("cpu_hoisting_outside_every_pass", "gpu_hoisting_auto_every_pass"):
        assert cli("check", dump(name)).out == "No findings in 1 collective.\n"


def test_a_finding_names_the_pass_that_introduced_the_collective(dump):
    text = cli("check", dump("cpu_transformer_changed_passes"), code=1).out
    assert text.startswith("reduce-then-slice %all-reduce.64: ")
    assert "introduced  by pass 4, spmd-partitioning\n" in text


def test_for_a_rule_about_loops_that_is_the_pass_that_moved_it_into_one(tmp_path):
    steps = [("same", reduce_and_slice("0")), ("sink", loop(ADD)), ("later", loop(ADD, trips=6))]
    write_dump(tmp_path / "passes_dump_x", reduce_and_slice("0"), *steps, suffix=".hlo")
    assert cli_json("check", "passes_dump_x", code=1)["findings"][0]["introduced_by"]["pass"] == "sink"


def test_rules_can_be_selected():
    tiny = EXAMPLES / "tiny-hlo.txt"
    assert rules(cli_json("check", tiny, "--rule", "invariant-collective", code=1)) == ["invariant-collective"] * 2
    assert rules(cli_json("check", tiny, "--rule", "reduce-in-loop", "--rule", "gather-then-slice")) == []


@pytest.mark.parametrize(
    ("option", "within", "over"),
    [("--max-bytes", "6KiB", "6143"), ("--max-bytes", "6.2kB", "6kB"), ("--max-count", "all-gather=3", "all-gather=2")],
)
def test_a_budget_fails_only_when_it_is_exceeded(check, option, within, over):
    assert rules(check(LOOP, "--rule", "budget", option, within)) == []
    assert rules(check(LOOP, "--rule", "budget", option, over)) == ["budget"]


def test_a_budget_counts_asynchronous_collectives_and_warns_of_unknown_trips(check):
    assert rules(check(RINGS["wrapped"], "--rule", "budget", "--max-count", "all-gather=0")) == ["budget"]
    check(loop(ADD, test=READS_TOTAL))
    assert "may still be over" in cli("check", "m.hlo", "--max-count", "all-reduce=1", code=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--rule", "gather"], "The rules are gather-then-slice"),
        (["--rule", "budget"], "needs --max-bytes"),
        (["--max-bytes", "lots"], "such as 4096"),
        (["--max-count", "all-reduce"], "OP=N"),
        (["--max-count", "allreduce=1"], "not a collective"),
    ],
)
def test_bad_options_are_refused(arguments, message):
    assert message in refusal("check", SAMPLES / "table.hlo", *arguments)


@pytest.mark.parametrize(("text", "message"), [("some prose", "not HLO"), (PLAIN[:-30], "truncated")])
def test_what_cannot_be_checked_does_not_pass(tmp_path, text, message):
    (tmp_path / "m.hlo").write_text(text)
    assert message in refusal("check", "m.hlo")


def test_other_ir_has_no_findings(dump):
    result = cli("check", dump("passes_dump_mlp"), "--json")
    assert result.json["findings"] == [] and "none applies" in result.err


@pytest.mark.parametrize(
    ("name", "count"), [("cpu_jax0.4", 12), ("cpu_jax0.10", 1), ("cpu_jax0.12", 1), ("gpu_jax0.12", 0)]
)
def test_only_the_gpu_pipeline_turns_a_transformer_s_all_reduces_into_reduce_scatters(name, count):
    report = cli_json("check", DATA / "hlo" / f"transformer_{name}.hlo", code=None)
    assert rules(report) == ["reduce-then-slice"] * count


@pytest.mark.corpus
def test_the_third_party_modules_have_only_the_findings_that_their_text_bears_out(corpus):
    paths = [
        path for path in (corpus / "hlo").iterdir() if not path.name.startswith(("transformer", "tiny", "expected"))
    ]
    found = {path.name: sorted(rules(cli_json("check", path, code=None))) for path in paths}
    assert {name: each for name, each in found.items() if each} == {
        # The gradients of a layer's two norms are summed, converted and stacked. In the 70B model, all nine are.
        "hlo_llama3_8b_cp_bf16_1x4.hlo": ["gather-then-slice", *["reduce-then-slice"] * 9, *["stacked-reduce"] * 2],
        "hlo_llama31_70b_bf16_16x8.hlo": ["stacked-reduce"] * 9,
        # The pipeline writes one of four microbatches, and reads the old buffer afterwards.
        "amd_maxtext_bf16_dp1.txt": ["copy-in-loop"],
        "amd_maxtext_bf16_dp2.txt": ["copy-in-loop"],
    }
