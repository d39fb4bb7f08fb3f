import itertools
import operator
import re
from pathlib import Path

import pytest

from irlens_instrument.ir.hlo.spmd import groups
from support import DATA, EXAMPLES, cli, cli_json, refusal

TINY = EXAMPLES / "tiny-hlo.txt"
SUM = "%sum {\n  %a = f32[] parameter(0)\n  %b = f32[] parameter(1)\n  ROOT %c = f32[] add(%a, %b)\n}\n"


def saved(text):
    Path("module.hlo").write_text(text, encoding="utf-8")
    return "module.hlo"


def tree(text, *flags):
    return cli(saved(text), *flags).out.partition("\n\n\n")[0].splitlines()


def trips(text):
    return [loop["trips"] for loop in cli_json("skeleton", saved(text))["loops"]]


def loop(start=0, step=1, direction="LT", bound=10, element="s32", update="add(%i, %step)", test="%i, %bound"):
    state = f"({element}[], f32[2])"
    return f"""
%condition {{
  %state = {state} parameter(0)
  %i = {element}[] get-tuple-element(%state), index=0
  %bound = {element}[] constant({bound})
  ROOT %again = pred[] compare({test}), direction={direction}
}}
%body {{
  %state = {state} parameter(0)
  %i = {element}[] get-tuple-element(%state), index=0
  %x = f32[2] get-tuple-element(%state), index=1
  %step = {element}[] constant({step})
  %next = {element}[] {update}
  ROOT %out = {state} tuple(%next, %x)
}}
ENTRY %main {{
  %x = f32[2] parameter(0)
  %start = {element}[] constant({start})
  %initial = {state} tuple(%start, %x)
  ROOT %loop = {state} while(%initial), condition=%condition, body=%body
}}
"""


def test_the_demo_prints_the_golden_file():
    assert cli(TINY).out == cli("skeleton", TINY).out == (DATA / "tiny-hlo.all.txt").read_text()


def test_flags_add_their_columns():
    lines = cli("--name", TINY, "--topology", "--bytes", "--op", "communication").out.splitlines()
    assert lines[1] == "  while i in range(10):  # %outer"
    assert lines[3] == (
        "      all-gather-start | %gather | f32[1024], f32[8192] | [1,8]<=[8] | 32768 B x 10 = 327680 B"
        " | allgather_layer1 | /home/user/model.py:42"
    )
    assert f"# Total communication bytes: {32768 * (10 + 50 + 10) + 4096 * 50}" in lines
    assert not [line for line in lines if "add |" in line or "computation ops" in line]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cpu_jax0.4", {"all-gather": 76, "all-reduce": 66, "all-to-all": 2, "collective-permute": 2}),
        ("cpu_jax0.10", {"all-gather": 48, "all-reduce": 21}),
        ("cpu_jax0.12", {"all-gather": 48, "all-reduce": 21}),
        ("gpu_jax0.12", {"all-gather": 4, "all-gather-start": 4, "all-reduce-start": 17, "reduce-scatter": 4}),
    ],
)
def test_one_program_as_four_compilers_print_it(name, expected):
    path = DATA / "hlo" / f"transformer_{name}.hlo"
    skeleton = cli_json("skeleton", path)
    assert ([each["trips"] for each in skeleton["loops"]], skeleton["communication"]["by_op"]) == ([4, 4], expected)
    assert "jax_transformer.py:" in cli(path, "--op", "communication").out
    detailed = cli_json("skeleton", path, "--fusion-stats")["computation"]["by_op"]
    fusions = sum(count for op, count in detailed.items() if op.startswith("fusion:"))
    assert fusions == skeleton["computation"]["by_op"]["fusion"]


@pytest.mark.parametrize("direction", ["LT", "LE", "GT", "GE", "NE", "EQ"])
@pytest.mark.slow
def test_trip_counts_agree_with_running_the_loop(direction):
    holds = getattr(operator, direction.lower())
    for start, step, bound in itertools.product([-4, 0, 7], [-3, -1, 0, 2], [-10, 0, 7]):
        count = next((n for n in range(40) if not holds(start + n * step, bound)), None)
        assert trips(loop(start, step, direction, bound)) == [count], (start, step, bound)


def test_trip_counts_of_other_shapes_of_loop():
    assert trips(loop(bound=10**12, step=7, element="s64")) == [-(-(10**12) // 7)]
    assert trips(loop(start=10**6, update="subtract(%i, %step)", test="%bound, %i", bound=0)) == [10**6]
    assert trips(loop(start=1, step=2, bound=1000, update="multiply(%i, %step)")) == [10]
    assert trips(loop(direction="LE", bound=127, element="s8")) == [None], "the counter overflows and never ends"
    assert trips(loop().replace("%start = s32[] constant(0)", "%start = s32[] parameter(1)")) == [None]


@pytest.mark.parametrize(
    ("config", "count"),
    [
        ('{"a":1,"known_trip_count":{"n":"3"}}', 3),
        (r'"{\"known_trip_count\":{\"n\":\"3\"}}"', 3),
        ('{"known_trip_count":{}}', 0),
    ],
)
def test_an_annotated_trip_count_comes_first(config, count):
    assert trips(loop().replace("body=%body", f"body=%body, backend_config={config}")) == [count]


def test_a_bound_that_is_an_argument_gives_each_call_site_its_own_count():
    assert trips("""
        condition { s = (s32[], s32[]) parameter(0)  ROOT t = pred[] compare(s#0, s#1), direction=LT }
        body { s = (s32[], s32[]) parameter(0)
          i = s32[] add(s#0, s32[] constant(1))  t = (s32[], s32[]) tuple(i, s#1) }
        count {
          n = s32[] parameter(0)
          t = (s32[], s32[]) tuple(s32[] constant(0), s32[] copy(n))
          w = (s32[], s32[]) while(t), condition=condition, body=body
        }
        ENTRY main {
          a = (s32[], s32[]) call(s32[] constant(3000)), to_apply=count
          b = (s32[], s32[]) call(s32[] constant(5)), to_apply=count
          c = (s32[], s32[]) call(s32[] parameter(0)), to_apply=count
        }
    """) == [3000, 5, None]


def test_an_unknown_count_counts_once_and_a_conditions_collectives_count():
    text = SUM + loop(test="%i, %any").replace(
        "  ROOT %again", "  %data = s32[] rng()\n  %any = s32[] all-reduce(%data), to_apply=%sum\n  ROOT %again"
    )
    assert tree(text)[1:5] == [
        "  while i in range(<unknown>):",
        "    %condition:",
        "      all-reduce | s32[] | N/A | N/A",
        "    %body:",
    ]
    assert cli("module.hlo").out.endswith("these totals are a lower bound.\n")


def test_conditionals_calls_and_wrappers():
    assert tree(f"""{SUM}
        %a {{ %p = f32[2] parameter(0)  ROOT %n = f32[2] negate(%p) }}
        %talks {{ %p = f32[2] parameter(0)  %n = f32[2] abs(%p)  ROOT %r = f32[2] all-reduce(%n), to_apply=%sum }}
        %wraps {{ %p = f32[2] parameter(0)  ROOT %f = f32[2] fusion(%p), kind=kLoop, calls=%a }}
        ENTRY %main {{
          %p = f32[2] parameter(0)
          %c = f32[2] conditional(%p, %p, %p, %p), branch_computations={{%a, %a, %a}}
          %k = f32[2] call(%p), to_apply={{ x = f32[2] parameter(0)  y = f32[2] some-new-op(x), novel={{1}} }}
          %f = f32[2] fusion(%p), kind=kCustom, calls=%talks
          %s = ((f32[2]), f32[2], u32[]) async-start(%p), calls=%wraps
          %d = f32[2] async-done(%s)
          %g = f32[2] fusion(%p), kind=kInput, calls=%a, metadata={{scheduling_name="input_reduce.12"}}
          %t = (f32[2], u32[], token[]) send(%p, token[] after-all()), channel_id=1
          %u = token[] send-done(%t), channel_id=1
          ROOT %x = f32[2] custom-call(%p), custom_call_target="__cublas$gemm"
        }}""") == [
        "ENTRY %main:",
        *(
            line
            for heading in ("if %a:", "elif %a:", "else:")
            for line in (f"  {heading}", "    %a:", "      negate | f32[2] | N/A | N/A")
        ),
        "  %anonymous.0:",
        "    some-new-op | f32[2] | N/A | N/A",
        "  all-reduce | f32[2] | N/A | N/A",
        "  fusion:loop | 2xf32[2], u32[] | N/A | N/A",
        "  fusion:input_reduce | f32[2] | N/A | N/A",
        "  send | f32[2], u32[], token[] | N/A | N/A",
        "  custom-call:__cublas$gemm | f32[2] | N/A | N/A",
    ]


def test_strings_and_comments_do_not_confuse_the_reader():
    text = r"""// ENTRY decoy {
HloModule m,
  is_scheduled=true
ENTRY main (p: (f32[<=4], s32[])) -> f32[4]{0:T(8)S(1)} {
  p = f32[4]{0:T(8)S(1)} parameter(0) /* } */
  c = f32[4]{0:T(8)S(1)} custom-call(f32[4]{0:T(8)S(1)} p), custom_call_target="k", backend_config="a
}
  fake = f32[] all-reduce(x), metadata={op_name=\"no\"} // {",
    metadata={op_name="calls=%x // caf\303\251" source_file="a b.py" source_line=3}
} // main
"""
    assert tree(text) == ["ENTRY %main:", "  custom-call:k | f32[4]{0:T(8)S(1)} | calls=%x // café | a b.py:3"]


def test_a_stack_frame_resolves_to_the_users_line_and_not_a_librarys():
    text = """HloModule m
FileNames
1 "model.py"
2 "/venv/site-packages/flax/linear.py"
FunctionNames
1 "f"
FileLocations
1 {file_name_id=1 function_name_id=1 line=7 end_line=7 column=1 end_column=2}
2 {file_name_id=2 function_name_id=1 line=99 end_line=99 column=1 end_column=2}
StackFrames
1 {file_location_id=1 parent_frame_id=1}
2 {file_location_id=2 parent_frame_id=2}
ENTRY %main {
  ROOT %n = f32[] rng(), metadata={op_name="n" stack_frame_id=2}
}
"""
    assert tree(text)[1] == "  rng | f32[] | n | model.py:7"


@pytest.mark.parametrize(
    ("written", "expanded", "printed"),
    [
        ("{{0,1},{2,3}}", [[0, 1], [2, 3]], "[2,2]<=[4]"),
        ("{{0, 2}, {1, 3}}", [[0, 2], [1, 3]], "[2,2]<=[2,2]T(1,0)"),
        ("{{0,3},{1,2}}", [[0, 3], [1, 2]], "{{0,3},{1,2}}"),
        ("{{1,0}}", [[1, 0]], "{{1,0}}"),
        ("[4,2]<=[2,4]T(1,0)", [[0, 4], [1, 5], [2, 6], [3, 7]], "[4,2]<=[2,4]T(1,0)"),
        ("mesh['data'=4,'model'=2] {'data'}", [[0, 2, 4, 6], [1, 3, 5, 7]], "[2,4]<=[4,2]T(1,0)"),
        ("mesh['a'=2,'b'=2] {'b','a'}", [[0, 2, 1, 3]], "[1,4]<=[2,2]T(1,0)"),
        ("mesh['a'=8] {'a':(2)2}", [[0, 2], [1, 3], [4, 6], [5, 7]], "[4,2]<=[2,2,2]T(0,2,1)"),
        ("mesh['a'=2,'b'=2], device_ids=(3,1,2,0) {'b'}", [[3, 1], [2, 0]], "{{3,1},{2,0}}"),
        ("mesh['a'=2,'b'=2], device_ids=([2,2]T(1,0)) {'b'}", [[0, 2], [1, 3]], "[2,2]<=[2,2]T(1,0)"),
        ("{}", [], "{}"),
    ],
)
def test_replica_groups_in_every_spelling(written, expanded, printed):
    assert list(map(list, groups.expand(written))) == expanded
    text = f"ENTRY %m {{\n  %a = f32[2] all-to-all(), replica_groups={written}, dimensions={{0}}\n}}\n"
    axes = " over " + re.sub("[ ']", "", written.rpartition("{")[2][:-1]) if "mesh" in written else ""
    assert tree(text, "--topology")[1] == f"  all-to-all | f32[2] | {printed}{axes} | N/A | N/A"


def test_bytes_are_the_larger_of_operands_and_result():
    text = f"""{SUM}ENTRY %main {{
      %p = bf16[8,4] parameter(0)
      %q = s4[8] parameter(1)
      %a = bf16[2,4] reduce-scatter(%p), to_apply=%sum
      %b = (bf16[32,4], s4[32]) all-gather(%p, %q)
      %c = (bf16[8,4], bf16[8,4], u32[], u32[]) collective-permute-start(%p)
    }}"""
    sizes = cli_json("skeleton", saved(text))["communication"]["bytes_by_op"]
    assert sizes == {"reduce-scatter": 64, "all-gather": 256 + 32, "collective-permute-start": 64}


def test_a_file_with_several_modules_takes_a_name_or_a_number():
    path = saved(f"HloModule small\n{SUM}\n// -----\n\n{TINY.read_text()}")
    unpicked = cli(path)
    assert unpicked.out.count("holds 2 compiles") == 1 and "Skipped: small" in unpicked.out and unpicked.err == ""
    assert "holds 2 compiles" in cli(path, "--json").err
    assert cli(path, "--module", "tiny").out == cli(TINY).out
    assert cli_json("skeleton", path, "--module", 1)["computation"]["by_op"] == {"add": 1}
    assert "1 (small), 2 (tiny)" in refusal(path, "--module", "other")


@pytest.mark.parametrize("cut", ["%outer = (s32[], f32", "ENTRY %main.1", "  %one = s32[] const"])
def test_a_truncated_module_shows_what_can_be_read(cut):
    whole = TINY.read_text()
    result = cli(saved(whole[: whole.index(cut) + len(cut)]))
    assert "allreduce_inner" in result.out
    assert "module.hlo is truncated" in result.err and "totals are incomplete" in result.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "module.hlo: the file is empty"),
        ("Dear diary", "module.hlo: this is not HLO"),
        ("\n\x04main\x12\x06main.3\x1a\x8f\x01\n\x06main.3\x12\x1a\x08\x0b\x18\x01\x00", "--xla_dump_hlo_as_text"),
        (loop().replace("body=%body", "body=%lost"), "module.hlo:20: %loop calls %lost, which is not defined"),
        (
            "a { x = f32[] call(), to_apply=b }\nb { y = f32[] call(), to_apply=a }",
            "cycle, which HLO forbids: %b -> %a -> %b",
        ),
        (SUM + SUM, "module.hlo:6: the computation %sum is defined twice"),
        (SUM.replace("add(%a, %b)", "add"), "module.hlo:4: cannot read this instruction"),
    ],
)
def test_bad_input_gets_one_message_with_its_cause(text, cause):
    assert cause in refusal(saved(text))


def chain(depth, calls):
    leaf = "c0 {\n  x = f32[] all-reduce()\n}\n"
    return leaf + "".join(f"c{n + 1} {{\n{calls.format(n)}}}\n" for n in range(depth))


def test_a_call_graph_that_fans_out_is_totalled_without_being_expanded():
    path = saved(chain(60, "  a = f32[] call(), to_apply=c{0}\n  b = f32[] call(), to_apply=c{0}\n"))
    assert cli_json("skeleton", path)["communication"]["total"] == 2**60
    assert cli(path).out.count("# as above") == 60
    assert cli_json("compare", path, TINY, code=1)["collectives"][1]["counts"] == [2**60, 60]
    assert cli_json("blame", path, "--op", "all-reduce")["final_count"] == 2**60


def test_loops_that_fan_out_are_totalled_too():
    config = '{{"known_trip_count":{{"n":"%d"}}}}'
    loops = "".join(f"  w{n} = f32[] while(), condition=c0, body=c{{0}}, backend_config={config % n}\n" for n in (2, 3))
    total = cli_json("skeleton", saved(chain(40, loops)))["communication"]["total"]
    # Each level runs its body 2 + 3 times, and its condition 3 + 4 times.
    assert total == 5**40 + sum(7 * 5**n for n in range(40))


def test_nesting_has_a_limit_and_long_chains_have_none():
    assert "nest more than 100 deep" in refusal(saved(chain(3000, "  a = f32[] call(), to_apply=c{0}\n")))
    assert cli_json("skeleton", saved(chain(99, "  a = f32[] call(), to_apply=c{0}\n")))["communication"]["total"] == 1
    copies = "".join(f"  %s{n + 1} = s32[] copy(%s{n})\n" for n in range(5000))
    assert trips(
        loop().replace(
            "  %start = s32[] constant(0)\n", f"  %s0 = s32[] constant(4)\n{copies}  %start = s32[] copy(%s5000)\n"
        )
    ) == [6]
