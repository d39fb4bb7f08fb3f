"""Compilers that are unlike XLA and TVM, and the mistakes that an adapter's author makes."""

import types

import pytest

import irlens
from irlens.plugin import (
    HLO,
    PYTHON,
    Language,
    Module,
    Pass,
    Rule,
    Snapshot,
    guarded,
    hooked,
    record_compile,
    register,
)
from irlens_instrument.ir.matching.modules import align
from support import EXAMPLES, cli, script

pytestmark = pytest.mark.filterwarnings("ignore:.*\\[note\\]")


def function(*statements):
    return Snapshot("", "def main():\n" + "".join(f"    {each}\n" for each in statements), language=PYTHON)


SOURCE = function("for i in range(8):", "    T.div(i)")
ASSEMBLY = Snapshot("", "main:\n  divw a0, a1\n")


def recorded(*passes):
    with irlens.trace("d") as recording, record_compile("main", "mine", SOURCE) as writer:
        for step in passes:
            writer.add(step)
    return recording.compiles[-1]


def test_two_named_branches_that_both_keep_a_function_are_both_in_the_final_ir():
    compile = recorded(
        Pass("for-cpu", SOURCE, function("T.div(1)"), branch="cpu", follows="0"),
        Pass("for-npu", SOURCE, function("T.mul(2)"), branch="npu", follows="0"),
    )
    assert "T.div(1)" in compile.final and "T.mul(2)" in compile.final and "range" not in compile.final
    assert compile.blame(op="div").final_count == 1


def test_a_branch_that_lowers_to_another_language_has_a_diff_and_is_part_of_the_final_ir():
    compile = recorded(
        Pass("emit", SOURCE, ASSEMBLY, branch="device", stage="back end", follows="0"),
        Pass("keep", SOURCE, function("T.launch()"), branch="host", stage="back end", follows="0"),
    )
    assert (compile.passes[0].added, compile.passes[0].removed) == (2, 3)
    assert "divw" in compile.final and "T.launch()" in compile.final
    assert "[back end, device]" in str(compile.pass_table())


def test_an_op_is_not_called_removed_where_the_ops_are_not_known():
    lowered = ASSEMBLY
    compile = recorded(
        Pass("lower", SOURCE, lowered), Pass("tidy", lowered, Snapshot("", lowered.text().replace("main", "m")))
    )
    result = compile.blame(op="div")
    assert ([each.kind for each in result.events], result.final_count) == (["introduced"], None)
    assert result.to_json()["unsearched"] == ["1", "2"] and "Not searched" in str(result)
    assert "same structure" not in compile.passes[1].summary
    assert irlens.compare(compile, compile).same


def test_lines_that_a_languages_bodies_leave_out_are_still_compared():
    class Careless(Module):
        def bodies(self):
            return []

    before, after = (Careless(text, "", {}) for text in ("a = div b c\n", "a = mul b c\n"))
    assert not all(segment.same for alignment in align(before, after) for segment in alignment.segments)


@pytest.mark.parametrize(
    ("record", "slug", "cause"),
    [
        (
            lambda writer: writer.add(Pass("a", SOURCE, SOURCE, log=["warning: x"])),
            "bad-adapter",
            "`log` of the pass a",
        ),
        (lambda writer: writer.add(Pass("a", SOURCE, SOURCE, follows="7")), "bad-adapter", "follows '7'"),
        (lambda writer: writer.add(Pass("a", SOURCE, "text")), "bad-adapter", "`after` of the pass a"),
        (lambda writer: 1 / 0, "internal-error", "the adapter failed"),
    ],
)
def test_a_pass_that_the_adapter_loses_leaves_the_dump_incomplete(record, slug, cause):
    with (
        pytest.warns(irlens.IrlensWarning, match=slug),
        irlens.trace("d"),
        record_compile("main", "mine", SOURCE) as writer,
        guarded("record a pass"),
    ):
        record(writer)
    listed = cli("passes", "d", "--json").json
    assert listed["status"] == "incomplete" and cause in listed["error"]


def test_so_does_a_pass_that_was_announced_and_never_added():
    with irlens.trace("d") as recording, record_compile("main", "mine", SOURCE) as writer:
        writer.running(Pass("a", SOURCE, None))
    assert recording.compiles[0].status == "incomplete"


def test_a_header_field_of_the_wrong_type_is_dropped_and_the_dump_opens():
    warned = pytest.warns(irlens.IrlensWarning, match="`target` must be a str")
    with warned, irlens.trace("d"), record_compile("main", "mine", SOURCE) as writer:
        writer.header.target = {"cpu": 1}
    assert cli("passes", "d", "--json").json["status"] == "complete"


def test_check_does_not_pass_a_compile_that_failed_on_the_way():
    hlo = Snapshot("", "HloModule m\n\nENTRY %main {\n  ROOT %a = f32[] parameter(0)\n}\n", language=HLO)
    with irlens.trace("d") as recording, pytest.raises(RuntimeError), record_compile("main", "mine", hlo) as writer:
        writer.running(Pass("partition", hlo, None))
        raise RuntimeError("no")
    with pytest.raises(AssertionError, match="the compile of main failed"):
        recording.check(max_count={"all-gather": 0}).raise_for_findings()


def test_a_hook_sees_an_arguments_default():
    compiler = types.SimpleNamespace(build=lambda text, name="main", *, level=2: None)
    with hooked(compiler, "build", lambda call: (call["text"], call["name"], call["level"], call["gone"])):
        assert compiler.build("x") == ("x", "main", 2, None)
        assert compiler.build("x", "f", level=None) == ("x", "f", None, None)


def test_a_record_that_could_never_work_is_refused_at_once():
    with pytest.raises(ValueError, match="the signature of mine is no valid regex"):
        register(Language("mine", "Mine", (".mine",), signature="kernel ("))
    with pytest.raises(TypeError, match="must be a Language"):
        Rule("mine", "hlo", list)
    with pytest.raises(TypeError, match="must be a property"):
        type("Mine", (Module,), {"is_whole": lambda self: False})


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        ("Rule('mine', HLO, lambda module: 1 / 0)", "the rule 'mine' failed at"),
        ("Rule('mine', HLO, lambda module: ['slow'])", "the rule 'mine' gave 'slow'"),
        ("Reader('mine', lambda path: 1 / 0)", "the reader 'mine' failed at"),
    ],
)
def test_a_fault_in_a_rule_or_a_reader_is_no_finding_and_names_the_plugin(plugin, message, tmp_path):
    program = f"""
        from irlens.plugin import *
        from irlens_instrument.cli.main import main
        register({plugin})
        raise SystemExit(main(["check", {str(EXAMPLES / "tiny-hlo.txt")!r}]))
    """
    error = script(program, tmp_path, code=2).err
    assert message in error and error.count("\n") == 1
