"""Any consistent renaming is `renamed`, and any one real edit on top of it is `changed`, in a few lines."""

import io
import random
import re
import tokenize
from pathlib import Path

import pytest

from irlens_instrument.analysis.diff.lines import diff
from irlens_instrument.dumps.snapshot import Snapshot
from support import DATA, EXAMPLES, cli, cli_json, refusal, write_dump

SEEDS = range(6)
TINY = (EXAMPLES / "tiny-hlo.txt").read_text()


def compared(before, after):
    result = diff(Snapshot("before", before), Snapshot("after", after))
    return result.status, result.added + result.removed


@pytest.fixture(params=["cpu_jax0.4", "cpu_jax0.10", "gpu_jax0.12", "unoptimized"])
def hlo(request, dump):
    if request.param == "unoptimized":
        return next(dump("cpu_transformer_changed_passes").glob("*.before_optimizations.txt")).read_text()
    return (DATA / "hlo" / f"transformer_{request.param}.hlo").read_text()


def renamed_hlo(text, generator):
    """Every name goes to another instruction or computation, so that names can only mislead."""
    names = sorted(set(re.findall(r"(?m)^(?:  ROOT |  |ENTRY )?%?([a-zA-Z_][\w.-]*) (?:= |\(|\{)", text)))
    new = {old: new + ".clone" for old, new in zip(names, generator.sample(names, len(names)), strict=True)}
    text = re.sub(r'"[^"]*"|(?<![\w.-])[\w.-]++(?![(=\[])', lambda word: new.get(word[0], word[0]), text)
    text = re.sub(r'op_name="[^"]*"', lambda _: f'op_name="{generator.random()}"', text)
    return re.sub(r"(stack_frame_id|source_line)=\d+", lambda field: f"{field[1]}={generator.randint(1, 9)}", text)


def shuffled_hlo(text, generator):
    """Another order of each computation's instructions in which operands still come first."""

    def shuffle(body):
        lines, placed = body[0].splitlines(keepends=True), []
        while lines:
            waiting = {line.partition(" = ")[0].split()[-1] for line in lines}
            uses = {
                line: re.findall(r"%?[\w.-]++(?![(=])", line.partition(" = ")[2].partition("metadata=")[0])
                for line in lines
            }
            ready = [line for line in lines if waiting.isdisjoint(uses[line])]
            placed += generator.sample(ready, (len(ready) + 1) // 2)
            lines = [line for line in lines if line not in placed]
        return "".join(placed)

    return re.sub(r"(?m)(?:^  .* = .*\n)+", shuffle, text)


HLO_EDITS = {
    "opcode": (r" multiply\(", " divide("),
    "operand order": (r" (subtract|add)\((%?[\w.-]+), (?!\2\))(%?[\w.-]+)\)", r" \1(\3, \2)"),
    "wiring": (r" multiply\((%?[\w.-]+), (?!\1\))(%?[\w.-]+)\)", r" multiply(\1, \1)"),
    "shape": (r" = f32\[(\d)", r" = f32[9\1"),
    "layout": (r"( = f32\[[\d,]+\])\{1,0\}", r"\1{0,1}"),
    "sharding": (r"sharding=\{devices=\[", "sharding={devices=[1,"),
    "replica groups": (
        r"replica_groups=(\[\d+,\d+\]<=\[[\d,]+\](T\([\d,]+\))?|mesh.*?\}|\{\{.*?\}\})",
        "replica_groups={{1,0}}",
    ),
    "constant": (r"\[\] constant\(([\d.]+)\)", r"[] constant(7\1)"),
    "backend config": (r"backend_config=\{", 'backend_config={"new":1,'),
    "tuple index": (r"(get-tuple-element\(.*\), index=|%param#)(\d+)", r"\g<1>9\2"),
    "dimensions": (r"lhs_contracting_dims=\{", "lhs_contracting_dims={5,"),
    "control": (r"(?m)^(  (%?[\w.-]+) = .*\n  %?[\w.-]+ = (?!.*control-pred).*)$", r"\1, control-predecessors={\2}"),
}


def edited(text, pattern, replacement, generator):
    match = generator.choice(list(re.finditer(pattern, text)) or [None])
    return match and text[: match.start()] + match.expand(replacement) + text[match.end() :]


def test_renamed_hlo_is_renamed(hlo):
    for seed in SEEDS:
        assert compared(hlo, renamed_hlo(hlo, random.Random(seed))) == ("renamed", 0)


def test_order_matters_only_in_a_scheduled_module(hlo):
    generator = random.Random(0)
    free = hlo.replace(", is_scheduled=true", "")
    assert compared(free, renamed_hlo(shuffled_hlo(free, generator), generator)) == ("renamed", 0)
    scheduled = re.sub(r"(HloModule \w+)", r"\1, is_scheduled=true", free)
    swapped = edited(scheduled, r"(?m)^(  .* parameter\(.*\n)(  .* parameter\(.*\n)", r"\2\1", generator)
    assert compared(scheduled, swapped) == ("changed", 2)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))])
def test_one_edit_to_renamed_hlo_is_a_change_of_a_few_lines(hlo, seed):
    generator = random.Random(seed)
    renamed = renamed_hlo(hlo, generator)
    results = {kind: edited(renamed, *edit, generator) for kind, edit in HLO_EDITS.items()}
    results = {kind: compared(hlo, text) for kind, text in results.items() if text}
    assert len(results) >= 8
    assert {kind: result for kind, result in results.items() if result[0] != "changed" or result[1] > 6} == {}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("%sum (a: f32[], b: f32[])", "%sum (a: f32[], b: f64[])"),
        ("replica_count=8", "replica_count=4"),
        ("condition=%inner_loop.condition", "condition=%outer_loop.condition"),
        ("  ROOT %total = f32[] add(%a, %b)", "  %total = f32[] add(%a, %b)\n  ROOT %more = f32[] copy(%total)"),
        ("  %b = f32[] parameter(1)\n  ROOT %total", "  ROOT %b = f32[] parameter(1)\n  %total"),
        ("add(%a, %b)\n}", 'add(%a, %b)\n}, execution_thread="host"'),
    ],
)
def test_changes_beyond_an_instructions_own_line_are_not_hidden(old, new):
    status, lines = compared(TINY, TINY.replace(old, new))
    assert status == "changed" and lines <= 4


def test_a_fusion_in_the_place_of_an_all_reduce_does_not_take_over_its_reducer(dump):
    functions = cli_json("diff", dump("gpu_hoisting_auto_every_pass"), 157, 178)["functions"]
    assert [(each["old_name"], each["status"]) for each in functions if each["name"] == "add.clone"] == [
        ("add.clone", "renamed")
    ]


def test_merging_two_equal_instructions_is_a_change():
    module = "ENTRY m {{\n  a = f32[] rng()\n  b = f32[] rng()\n  ROOT c = f32[] add(a, {})\n}}\n"
    assert compared(module.format("b"), module.format("a")) == ("changed", 2)


@pytest.fixture(
    params=["gemm/21_LayoutInference", "gemm/62_ThreadSync", "mlp/03_LegalizeOps", "mlp/48_CommonSubexprElim"]
)
def script(request, dump):
    name, _, file = request.param.partition("/")
    return (dump(f"passes_dump_{name}") / f"{file}.py").read_text()


def renamed_script(text, generator):
    """Renames what a loop, an assignment or a signature defines. Python's own tokenizer finds the uses."""
    tokens = list(tokenize.generate_tokens(io.StringIO(text).readline))
    defined = re.findall(r"(?m)^ +(\w+)(?:: .*?)? = |for ([\w, ]+) in |[( ](\w+): [TR]\.", text)
    names = sorted({name for groups in defined for name in re.findall(r"\w+", " ".join(groups))} - {"cls"})
    new = dict(zip(names, generator.sample(names, len(names)), strict=True))
    lines = text.split("\n")
    for before, token, after in reversed(list(zip(tokens, tokens[1:], tokens[2:], strict=False))):
        is_keyword = after.string == "=" and after.start == token.end
        if token.type == tokenize.NAME and token.string in new and before.string not in (".", "def") and not is_keyword:
            line = lines[token.start[0] - 1]
            lines[token.start[0] - 1] = f"{line[: token.start[1]]}{new[token.string]}_r{line[token.end[1] :]}"
    return "\n".join(lines)


SCRIPT_EDITS = {
    "operator": (r" \+ ", " - "),
    "constant": (r"(?<=[( ])(\d+)\)", r"1\1)"),
    "dtype": (r'"float(16|32)"', '"int8"'),
    "loop": (r" in (range|T\.serial|T\.unroll|T\.grid)\(", " in T.parallel("),
    "attribute": (r"func_attr\(\{", 'func_attr({"new": 1, '),
    "operand order": (r"\[(\w+_r), (?!\1\])(\w+_r)\]", r"[\2, \1]"),
    "wiring": (r"(\w+_r)( \* \d+ \+ )(?!\1\b)\w+_r", r"\1\2\1"),
    "layout": (r'"tl.Layout"\]\[0\]', '"tl.Layout"][1]'),
    "a lost statement": (r"(?m)^ +T\.(writes|ptx_commit_group)\(.*\n", ""),
}


def test_a_renamed_script_is_renamed_and_one_edit_to_it_is_a_few_lines(script):
    for seed in SEEDS:
        generator = random.Random(seed)
        renamed = renamed_script(script, generator)
        assert compared(script, renamed) == ("renamed", 0)
        results = {kind: edited(renamed, *edit, generator) for kind, edit in SCRIPT_EDITS.items()}
        results = {kind: compared(script, text) for kind, text in results.items() if text}
        assert len(results) >= 6
        assert {kind: result for kind, result in results.items() if result[0] != "changed" or result[1] > 4} == {}


KERNEL = """
@I.ir_module
class Module:
    @T.prim_func
    def f(A: T.Buffer((4,))):
        for i in range(4):
            A[i] = 1
            T.sync()
        for i in range(4):
            A[i] = 2

    @R.function
    def main(x: R.Tensor(("n", "m"))):
        n = T.int64()
        cls = Module
        return cls.f(x, n)
"""


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("i in range(4):\n            A[i] = 2", "j in range(4):\n            A[j] = 2", "renamed"),
        ("f(", "g(", "renamed"),
        ("            T.sync()", "        T.sync()", "changed"),
        ("for i in range(4):\n            A[i] = 2", "for j in range(4):\n            A[i] = 2", "changed"),
        (
            "n = T.int64()\n        cls = Module\n        return cls.f(x, n)",
            "m = T.int64()\n        cls = Module\n        return cls.f(x, m)",
            "changed",
        ),
        ("cls.f(", "cls.main(", "changed"),
    ],
)
def test_scopes_nesting_and_symbolic_sizes_count(old, new, status):
    assert compared(KERNEL, KERNEL.replace(old, new).replace("T.Bufferg(", "T.Buffer("))[0] == status


def test_the_diff_shows_the_real_lines_and_the_characters_that_differ():
    Path("a.hlo").write_text(TINY)
    Path("b.hlo").write_text(TINY.replace("%steps", "%limit").replace("constant(10)", "constant(12)"))
    assert cli("diff", "a.hlo", "b.hlo", "-U", 0).out.splitlines() == [
        "a.hlo -> b.hlo: changed, +1 -1",
        "",
        "outer_loop.condition: changed, +1 -1",
        "@@ -27 +27 @@",
        "-  %steps = s32[] constant(10)",
        "?   ^^^^^                  ^^",
        "+  %limit = s32[] constant(12)",
        "?   ^^^^^                  ^^",
    ]
    text = cli_json("diff", "a.hlo", "b.hlo", "--mode", "text")
    assert (text["status"], text["added"], text["removed"]) == ("changed", 2, 2)
    assert cli_json("diff", "a.hlo", "b.hlo", "--function", "%sum")["status"] == "no-op"
    assert "Did you mean sum?" in refusal("diff", "a.hlo", "b.hlo", "--function", "summ")
    assert cli_json("diff", "a.hlo", "b.hlo", "--mode", "structure")["changes"][-1] == "while: 10 trips -> 12 trips"


def test_a_string_that_never_ends_does_not_run_past_the_last_line():
    Path("a.hlo").write_text("a = f32[] rng()\n")
    Path("b.hlo").write_text('a = f32[] rng(), x="open\n\n')
    assert cli_json("diff", "a.hlo", "b.hlo")["status"] == "changed"


def test_text_in_an_unknown_language_gets_a_text_diff():
    assert compared("one\ntwo\n", "one\ntwo\n") == ("no-op", 0)
    assert compared("one\ntwo\n", "one\n2\n") == ("changed", 2)


def test_a_long_text_diff_is_still_right():
    before = [f"line {n % 7000}" for n in range(20_000)]
    after = [*before[:5], "new", *before[5:15_000], *before[15_001:]]
    assert compared("\n".join(before), "\n".join(after))[1] <= 4


def test_the_text_diff_pairs_functions_that_swapped_their_names(tmp_path):
    def module(first, second):
        start = "@T.prim_func(private=True)\ndef"
        return f"{start} {first}(a):\n    T.one(a)\n    T.more(a)\n\n{start} {second}(a):\n    T.two(a)\n"

    dump = write_dump(tmp_path / "dump", module("f", "g"), ("Swap", module("g", "f")))
    found = cli_json("diff", dump, "1", "--mode", "text")
    assert (found["added"], found["removed"]) == (2, 2)
