"""A compiler's record: a plugin's own, none at all, and one that the dump gives away."""

import shutil
import textwrap
from pathlib import Path

import pytest

import irlens
from irlens.plugin import MLIR, PYTHON, Pass, Snapshot, record_compile
from support import EXAMPLES, cli_json, manifest, python, refusal, script

IR = Snapshot("", "module @m {\n  func.func @main() {\n    return\n  }\n}\n", language=MLIR)
PLUGIN = """
    from irlens.plugin import Compile, Compiler, Conventions, Parent, Pass, Reader, Snapshot

    def read(path):
        if path.suffix != ".minelog":
            return []
        text = Snapshot("", path.read_text())
        passes = tuple(Pass(name, text, text) for name in ("mine.import", "mine.fold"))
        outer = Compile("outer", path, "mine", text, passes)
        return [Compile("inner", path, "mine", text, parent=Parent(path, "outer", "call")), outer]

    MINE = Compiler("mine", Conventions(namespace=r"^mine\\.", kinds={"import": "translation"}), [Reader("log", read)])
"""


def test_a_package_adds_a_compiler_with_its_conventions_and_its_readers(tmp_path):
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("mine-1.dist-info/entry_points.txt").write_text("[irlens.compilers]\nmine = mine:MINE\n")
    Path("mine.py").write_text(textwrap.dedent(PLUGIN))
    Path("a.minelog").write_text("some IR\n")
    passes = python("-m", "irlens", "passes", "a.minelog", "--module", "outer", "--json", cwd=tmp_path).json["passes"]
    assert [(step["name"], step["kind"]) for step in passes] == [("import", "translation"), ("fold", "real")]
    listed = python("-m", "irlens", "list", "a.minelog", "--json", cwd=tmp_path).json["compiles"]
    assert [compile["parent"] for compile in listed] == [2, None]


def test_a_compiler_can_be_registered_in_the_running_process(tmp_path):
    program = """
        import irlens
        from irlens.plugin import Compiler, Conventions, Pass, Snapshot, record_compile, register

        register(Compiler("mine", Conventions(forks={("split", "split"): ("cpu", "npu")})))
        text = Snapshot("", "some IR")
        with irlens.trace("d") as recording, record_compile("f", "mine", text) as writer:
            for _ in range(2):
                writer.add(Pass("split", text, text, follows="0"))
        print([step.branch for step in recording.compiles[0].passes])
    """
    assert script(program, tmp_path).out == "['cpu', 'npu']\n"


@pytest.mark.parametrize(
    ("compiler", "name", "branches"),
    [("built-on-tvm", "Filter", ["host", "device"]), ("triton", "tirx.Filter", ["branch-1", "branch-2"])],
)
def test_tvms_conventions_hold_only_for_a_compiler_that_shows_them_and_has_no_record(compiler, name, branches):
    text = Snapshot("", "def f(): pass\n", language=PYTHON)
    with irlens.trace("d") as recording, record_compile("f", compiler, text) as writer:
        for _ in range(2):
            writer.add(Pass("tirx.Filter", text, text, follows="0"))
    (compile,) = recording.compiles
    assert [(step.name, step.branch) for step in compile.passes] == [(name, branch) for branch in branches]
    assert [step["branch"] for step in manifest(compile)["passes"]] == branches


@pytest.mark.parametrize("compiler", ["triton", "mine"])
def test_another_compiler_gets_no_advice_about_xla(compiler):
    with irlens.trace("d"), record_compile("f", compiler, IR) as writer:
        writer.add(Pass("fold", IR, IR))
    assert "XLA_FLAGS" not in refusal("memory", "d")


def test_numbered_files_of_hlo_are_known_for_xlas():
    Path("d").mkdir()
    Path("d/00_frontend.hlo").write_text((EXAMPLES / "tiny-hlo.txt").read_text())
    shutil.copy("d/00_frontend.hlo", "d/01_stablehlo-to-hlo.hlo")
    assert cli_json("passes", "d")["passes"][0]["kind"] == "translation"
    assert "XLA_FLAGS" in refusal("memory", "d")


def test_a_compile_names_its_parent_and_the_op_that_it_is_the_code_of():
    with irlens.trace("d"):
        for _ in range(2):
            with record_compile("graph", "mine", IR) as graph, record_compile("kernel", "mine", IR) as kernel:
                kernel.set_parent(graph, "custom-call.1")
    Path("d").rename("moved")
    assert [compile["parent"] for compile in cli_json("list", "moved")["compiles"]] == [None, 1, None, 3]
    *_, graph, kernel = irlens.load("moved").compiles
    assert (kernel.parent, kernel.parent_op, graph.parent, graph.parent_op) == (graph, "custom-call.1", None, None)
    assert irlens.load(kernel.path).compiles[0].parent is None
