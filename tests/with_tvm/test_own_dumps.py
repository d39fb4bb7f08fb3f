"""What `DumpIR`, `PrintAfterAll` and `PrintBeforeAll` write gives the answers of irlens's own recording."""

from pathlib import Path

import numpy as np
import pytest
import tvm
from tvm import relax
from tvm.relax.frontend import nn
from tvm_matmul import scheduled

import irlens
from own_dumps import FORMATS, assert_agree, write_own_dumps
from support import WORKLOADS, script

pytestmark = pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")


class Shifted(nn.Module):
    def forward(self, x):
        half = nn.Tensor.from_const(np.full((4,), 0.5, "float32"))
        return nn.op.relu(x + (half + half))


def shifted():
    """`FoldConstant` builds a module of its own for this, and `FuseTIR` is a sequence of sequences."""
    return Shifted().export_tvm({"forward": {"x": nn.spec.Tensor((4,), "float32")}})[0]


@pytest.mark.parametrize(("program", "ops"), [(scheduled, ["store", "for"]), (shifted, ["store", "call_tir"])])
def test_each_format_has_the_passes_and_the_blame_of_a_recording(program, ops):
    module, pipeline = program(), relax.get_default_pipeline(tvm.target.Target("llvm"))
    (recorded,) = write_own_dumps(tvm, lambda: tvm.compile(module, target="llvm", relax_pipeline=pipeline))
    for path, lacking in FORMATS.items():
        (own,) = irlens.load(path).compiles
        assert (own.name, own.compiler) == (recorded.name, "tvm")
        assert_agree(own, recorded, ops, lacking)


def test_two_compiles_of_one_name_in_one_dump_are_two_compiles():
    write_own_dumps(tvm, lambda: [tvm.compile(scheduled(), target="llvm") for _ in range(2)])
    for path in FORMATS:
        assert [len(each.passes) for each in irlens.load(path).compiles] == [52, 52]


def test_a_sequence_that_the_user_named_is_no_pass_where_the_log_shows_that():
    passes = [tvm.s_tir.transform.LowerInitBlock(), tvm.s_tir.transform.ConvertBlocksToOpaque()]
    write_own_dumps(tvm, lambda: tvm.transform.Sequential(passes, name="mine")(scheduled()))
    found = irlens.load("both.log").compiles[0].passes
    assert [(each.name, each.pipeline) for each in found] == [
        ("LowerInitBlock", "mine"),
        ("ConvertBlocksToOpaque", "mine"),
    ]


@pytest.mark.slow
def test_a_traceback_in_the_log_marks_the_pass_that_threw(tmp_path):
    source = f"""
        import os, runpy, tvm
        os.dup2(os.open("all.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 1)
        os.dup2(1, 2)
        with tvm.transform.PassContext(instruments=[tvm.ir.instrument.PrintBeforeAll()]):
            runpy.run_path({str(WORKLOADS / "tvm_failing.py")!r})
    """
    script(source, tmp_path, code=1)
    (compile,) = irlens.load(Path("all.log")).compiles
    assert (compile.status, compile.passes[-1].name, compile.passes[-1].status) == ("failed", "VectorizeLoop", "failed")
    assert "vectorize" in compile.passes[-1].error.lower()
    assert not compile.pass_table().scope.unread
