"""Every answer says what it rests on, and a verdict covers the whole input."""

import itertools
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import irlens
from support import DATA, EXAMPLES, cli, cli_json, refusal, write_dump

ANSWERS = DATA / "answers"
RUNS = ANSWERS / "two_runs_a", ANSWERS / "two_runs_b"
TINY = (EXAMPLES / "tiny-hlo.txt").read_text()
QUESTIONS = [["list"], ["passes"], ["show"], ["diff", "final"], ["skeleton"], ["blame", "--op", "tanh"], ["check"]]


def module(name, *ops):
    lines = "".join(f"  %v{n + 1} = f32[4] {op}(%v{n})\n" for n, op in enumerate(ops))
    return f"HloModule {name}\n\nENTRY %main {{\n  %v0 = f32[4] parameter(0)\n{lines}}}\n"


def saved(name, *modules):
    Path(name).write_text("\n".join(modules))
    return name


@pytest.mark.parametrize("question", QUESTIONS)
def test_every_answer_has_its_scope(question):
    command, *rest = question
    scope = cli_json(command, RUNS[0], *rest)["scope"]
    skipped = [] if command in ("list", "check") else ["jit_train_step"]
    assert scope == {"compiles": ["jit__normal", "jit_train_step"][: 2 - len(skipped)], "skipped": skipped} | {
        "complete": True,
        "unread": [],
        "missing": [],
        "eager": [],
    }
    if command != "show":
        assert ("Skipped: jit_train_step" in cli(command, RUNS[0], *rest).out) == bool(skipped)


@pytest.mark.parametrize("question", QUESTIONS[1:3] + QUESTIONS[4:])
def test_unread_lines_are_said_beside_every_answer(question):
    command, *rest = question
    result = cli(command, ANSWERS / "starts_mid_computation.hlo", *rest, code=2 if command == "check" else 0)
    assert ":1: 3 lines unread" in (result.err if command == "show" else result.out)


def test_a_text_that_starts_inside_a_computation_keeps_its_real_entry():
    result = cli_json("skeleton", ANSWERS / "starts_mid_computation.hlo")
    assert (result["tree"][0]["name"], result["communication"]["by_op"]) == ("main.9", {"all-gather": 1})
    assert not result["scope"]["complete"]
    cli("check", ANSWERS / "starts_mid_computation.hlo", "--max-count", "all-gather=0", code=1)


def test_compare_covers_every_compile():
    result = cli_json("compare", *RUNS, code=1)
    assert [(pair["name"], pair["same"]) for pair in result["pairs"]] == [
        ("jit__normal", True),
        ("jit_train_step", False),
    ]
    assert (result["name"], result["ir_differs"], result["unmatched"]) == ("jit_train_step", True, [])
    assert "differ in 1 of 2 compiles: jit_train_step" in cli("compare", *RUNS, code=1).out
    assert [pair.same for pair in irlens.compare(*RUNS).pairs] == [True, False]
    narrowed = cli("compare", *RUNS, "--module", "*normal").out
    assert "agree" in narrowed and "Skipped: jit_train_step" in narrowed


def test_compiles_pair_by_name_and_order_and_one_too_many_is_a_difference():
    f, g, other_f = module("f", "tanh"), module("g", "sine"), module("f", "cosine")
    assert cli_json("compare", saved("a.hlo", f, g, other_f), saved("b.hlo", g, f, other_f))["same"] is True
    assert cli_json("compare", "a.hlo", saved("c.hlo", other_f, g, f), code=1)["same"] is False
    result = cli_json("compare", "a.hlo", saved("d.hlo", f, g), code=1)
    assert result["unmatched"] == ["f (its compile 2) was compiled only in a.hlo"]
    assert cli_json("compare", saved("f.hlo", f), saved("h.hlo", module("h", "tanh")))["same"] is True


def test_a_compile_that_a_killed_run_never_reached_is_no_difference():
    shutil.copytree(RUNS[0], "killed")
    for path in [*Path("killed").glob("*train_step*"), *Path("killed").glob("*after_optimizations*")]:
        path.unlink(missing_ok=True)
    result = cli_json("compare", RUNS[0], "killed")
    assert (result["same"], len(result["unmatched"])) == (None, 1)


def test_a_killed_rank_is_not_the_odd_one_out(dump):
    (compile,) = dump("format_1_xla").iterdir()
    fields = json.loads((compile / "manifest.json").read_text())
    for rank in range(3):
        own = Path(shutil.copytree(compile, f"job/passes_dump_001_step_rank{rank}", copy_function=shutil.copyfile))
        killed = (
            {"status": "incomplete", "passes": fields["passes"][:5], "artifacts": [], "code": []} if rank == 1 else {}
        )
        (own / "manifest.json").write_text(json.dumps(fields | killed | {"process": rank}))
    assert cli_json("compare", "job")["same"] is None
    assert cli("compare", "job").out.startswith("Unknown: ") and "odd one" not in cli("compare", "job").out


def test_the_order_of_the_inputs_changes_no_verdict():
    plain, detour = module("m", "tanh"), module("m", "sine")
    write_dump(Path("a"), plain, ("P", plain), ("Q", plain), suffix=".hlo")
    write_dump(Path("b"), plain, ("P", detour), ("Q", plain), suffix=".hlo")
    write_dump(Path("c"), plain, ("P", plain), ("Q", detour), suffix=".hlo")
    answers = set()
    for order in itertools.permutations(["a", "b", "c", saved("d.hlo", plain)]):
        result = cli_json("compare", *order, code=1)
        groups = frozenset(map(frozenset, result["groups"]))
        answers.add((result["ir_differs"], result["first_divergence"]["pass"], groups))
    assert answers == {(True, "Q", frozenset(map(frozenset, [["a", "d.hlo"], ["b"], ["c"]])))}


def test_compare_names_the_pass_in_the_numbering_of_each_side():
    plain, copied = module("m", "tanh"), module("m", "sine", "copy")
    write_dump(Path("a"), plain, ("Layout", plain), suffix=".hlo")
    write_dump(Path("b"), module("m", "sine"), ("New", module("m", "sine")), ("Layout", copied), suffix=".hlo")
    result = cli_json("compare", "a", "b", code=1)
    since = next(row["apart_since"] for row in result["computation"] if row["op"] == "copy")
    assert (result["first_divergence"]["pass"], since["pass"], since["indices"]) == ("frontend", "Layout", [1, 2])
    assert "differs since pass 1 of A and 2 of B, Layout" in cli("compare", "a", "b", code=1).out


def test_a_budget_holds_for_the_smaller_compile_too_and_blame_names_it():
    saved("both.hlo", module("large", *["tanh"] * 9), module("small", "all-gather"))
    assert cli_json("check", "both.hlo", "--max-count", "all-gather=0", code=1)["findings"][0]["compile"] == "small"
    assert cli_json("blame", "both.hlo", "--op", "all-gather")["other_compiles"] == [{"number": 2, "name": "small"}]
    assert "--module picks: 2 (small)" in cli("blame", "both.hlo", "--op", "all-gather").out


def test_a_budget_stays_open_on_a_module_that_is_not_yet_partitioned(dump):
    first = next(dump("gpu_hoisting_auto_every_pass").glob("*.before_optimizations.txt"))
    result = cli("check", first, "--max-count", "all-reduce=0", code=2)
    assert "within" not in result.out and "not yet partitioned" in result.out
    assert "not yet partitioned" in cli("skeleton", first, "--op", "communication").err


def test_a_diff_of_two_inputs_is_no_no_op_if_only_their_largest_compiles_are_alike():
    assert cli_json("diff", *RUNS)["status"] == "unknown"
    assert cli_json("diff", *RUNS, "--module", "_normal")["status"] == "no-op"
    assert cli_json("diff", saved("cut.hlo", TINY[:-60]), "./cut.hlo")["status"] == "unknown"


def test_the_ranks_in_one_log_are_compiles():
    log = ANSWERS / "tiny.hlo.slurm2ranks.txt"
    assert [cli_json("skeleton", log, "--rank", rank)["communication"]["total"] for rank in (0, 1)] == [120, 120]
    assert cli_json("compare", log)["same"] is True


@pytest.mark.parametrize("name", ["preamble.{}.py", "plain_fence.{}.txt"])
@pytest.mark.parametrize("mode", ["clean", "text"])
def test_a_file_that_is_valid_as_it_stands_is_not_unwrapped(name, mode):
    assert cli_json("diff", *(ANSWERS / name.format(side) for side in "ab"), "--mode", mode)["status"] == "changed"


def test_ir_in_a_docstring_does_not_replace_the_script_around_it():
    script = f'"""It gives:\n```\n{TINY}```\n"""\n' + (ANSWERS / "preamble.a.py").read_text()
    assert cli("show", saved("script.py", script)).out == script


@pytest.mark.parametrize(
    ("form", "compiles", "complete"),
    [("log_interleaved", 1, False), ("ansi", 1, True), ("two_in_log", 2, True)],
)
def test_a_kernel_in_a_log_keeps_all_its_ops(form, compiles, complete):
    result = cli_json("skeleton", ANSWERS / f"gemm.py.{form}.txt")
    assert result["computation"] == cli_json("skeleton", ANSWERS / "gemm.py")["computation"]
    assert (len(result["scope"]["skipped"]) + 1, result["scope"]["complete"]) == (compiles, complete)


def test_a_kernel_that_was_cut_says_so():
    assert "is truncated" in cli(ANSWERS / "gemm.py.cut60.txt").out


@pytest.mark.parametrize("form", ["bz1", "zst", "zip", "repr.txt"])
def test_a_packed_or_quoted_module_reads_as_the_plain_one(form):
    assert cli(ANSWERS / f"tiny.hlo.{form}").out == cli(EXAMPLES / "tiny-hlo.txt").out


def test_modules_in_several_languages_are_several_compiles(dump):
    stablehlo = next(dump("format_1_xla").glob("*/00_frontend.mlir")).read_text()
    saved("log.txt", "lowered:", stablehlo, "compiled:", TINY, (ANSWERS / "gemm.py").read_text(), stablehlo)
    assert len(cli_json("list", "log.txt")["compiles"]) == 4
    assert all(cli_json("skeleton", "log.txt", "--module", n)["scope"]["complete"] for n in (1, 2, 3, 4))


def test_a_log_of_passes_is_not_summed_as_one_snapshot():
    body = (ANSWERS / "scf_loop.mlir").read_text()
    saved("log.txt", *(f"// -----// IR Dump After {name} //----- //\n{body}" for name in ("CSE (cse)", "LICM (licm)")))
    assert [each["name"] for each in cli_json("passes", "log.txt")["passes"]] == ["cse", "licm"]
    assert cli_json("blame", "log.txt", "--op", "load")["final_count"] == 8


def test_a_block_that_compiled_nothing_does_not_pass_on_what_its_directory_held():
    write_dump(Path("reused/passes_dump_001_old"), TINY, suffix=".hlo")
    with pytest.warns(irlens.IrlensWarning), irlens.trace("reused") as recording:
        pass
    with pytest.raises(irlens.InputError, match="nothing was recorded"):
        recording.check()


def test_a_count_that_names_no_op_is_refused():
    with pytest.raises(irlens.InputError, match="OP=N"):
        irlens.load(EXAMPLES / "tiny-hlo.txt").check(max_count=0)


@pytest.mark.parametrize(("shell", "cause"), [("- <&-", "input is closed"), ("m.hlo >&-", "output is closed")])
def test_a_closed_stream_gets_one_message(shell, cause):
    saved("m.hlo", TINY)
    done = subprocess.run(f"{sys.executable} -m irlens skeleton {shell}", shell=True, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (2, 1, True)


def test_a_regex_that_overflows_gets_one_message():
    assert "not a valid regex" in refusal("blame", EXAMPLES / "tiny-hlo.txt", "--text", "a{99999999999}")


GEMM = (ANSWERS / "gemm.py").read_text()


@pytest.mark.parametrize(
    "text",
    [
        f"[12:00:00] /src/ir/transform.cc:12: PrintIR(after):\n{GEMM}",
        f"```{GEMM.rstrip()}```\n",
        f"In [3]: mod\nOut[3]: \n{GEMM}\nIn [4]: \n",
        f"Out[3]: {GEMM!r}\n",
    ],
    ids=["log", "chat", "ipython", "notebook"],
)
def test_what_is_pasted_around_a_module_is_no_part_of_it(text):
    result = cli_json("diff", ANSWERS / "gemm.py", saved("pasted.txt", text))
    assert (result["status"], result["scope"]["complete"]) == ("no-op", True)


@pytest.mark.parametrize("mark", ["... (5 lines truncated)", "[...]", "        ..."])
def test_a_mark_for_lines_that_were_left_out_is_a_gap(mark):
    text = f"@T.prim_func\ndef main(A: T.handle):\n    for i in range(4):\n        T.work()\n{mark}\n"
    assert cli_json("blame", saved("cut.txt", text), "--op", "gemm")["found"] is None


def test_mlir_that_lacks_the_definition_of_a_value_is_incomplete():
    lines = [
        "func.func @main(%arg0: tensor<4xf32>) -> tensor<4xf32> {",
        "  %0 = stablehlo.sine %arg0 : tensor<4xf32>",
        "  %1 = stablehlo.tanh %0 : tensor<4xf32>",
        "  return %1 : tensor<4xf32>",
        "}",
    ]
    assert cli_json("blame", saved("whole.mlir", *lines), "--op", "cosine")["found"] is False
    glued = saved("glued.mlir", lines[0], lines[1] + lines[2], *lines[3:])
    assert cli_json("blame", glued, "--op", "tanh")["found"] is None
    assert cli_json("blame", saved("cut.mlir", lines[0], *lines[2:]), "--op", "sine")["found"] is None


def test_a_diff_that_finds_nothing_names_the_values_that_it_could_not_compare():
    text = module("m").replace("parameter(0)", "constant({...})")
    assert "Not compared: 1 elided constant" in cli("diff", saved("a.hlo", text), saved("b.hlo", text)).out
    script = '@R.function\ndef main():\n    return metadata["relax.expr.Constant"][0]\n'
    assert "looks like a no-op" in cli("passes", write_dump(Path("d"), script, ("Prune", script))).err


def test_a_dump_of_a_few_passes_does_not_differ_from_one_of_all(dump):
    whole = dump("cpu_hoisting_inside_every_pass")
    Path("few").mkdir()
    for path in whole.iterdir():
        if "spmd-partitioning." in path.name or (path.is_file() and not re.search(r"\.\d{4}\.", path.name)):
            shutil.copy(path, "few")
    assert "passes-before-" in cli("passes", "few").out
    assert cli_json("compare", whole, "few")["first_divergence"] is None
