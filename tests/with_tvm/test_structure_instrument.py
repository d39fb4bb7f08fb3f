import pytest
import tvm
import tvm_matmul
from tvm.ir.transform import PassContext, Sequential, module_pass

import irlens
from irlens.tvm import StructureTreePassInstrument, capture_structure


def records(run, **keywords):
    instrument = StructureTreePassInstrument()
    with PassContext(instruments=[instrument], **keywords):
        run(tvm_matmul.scheduled())
    return instrument.records


def build(mod):
    tvm.compile(mod, target="llvm")


@module_pass(opt_level=0)
def Annotate(mod, context):
    return mod.with_attr("note", 1)


@module_pass(opt_level=0)
def Fail(mod, context):
    raise ValueError("no good")


def test_capture_structure_takes_a_module_or_a_function():
    mod = tvm_matmul.scheduled()
    lines = capture_structure(mod)
    assert lines == capture_structure(mod["main"])
    assert lines[:2] == ["function main (T.prim_func)", "  param A: (128, 128) float32"]
    assert "  for i in parallel(128)" in lines


def test_nested_callbacks_give_the_passes_that_the_recorder_gives():
    with irlens.trace() as recording:
        found = records(build)
    assert [(r.sequence + 1, r.name, r.before_ir, r.after_ir, r.changed) for r in found] == [
        (p.index, p.name, p.before, p.after, p.status != "no-op") for p in recording.compiles[0].passes
    ]
    vectorize = next(r for r in found if r.name == "VectorizeLoop")
    assert "vectorized(8)" in "".join(vectorize.before_lines) and "vectorized" not in "".join(vectorize.after_lines)


def test_a_pass_config_switches_a_pass():
    on, off = ([r.name for r in records(build, config={"tirx.disable_cse_tir": flag})] for flag in (False, True))
    assert set(on) - set(off) == {"CommonSubexprElim"}


def test_a_pass_injected_at_run_time_is_changed_though_its_tree_is_not():
    (record,) = records(Sequential([Annotate], name="Mine"))
    assert (record.name, record.changed, record.before_lines == record.after_lines) == ("Annotate", True, True)


def test_an_instrument_can_be_used_again_after_a_failure():
    instrument, mod = StructureTreePassInstrument(), tvm_matmul.scheduled()
    with pytest.raises(ValueError), PassContext(instruments=[instrument]):
        Sequential([Fail])(mod)
    with PassContext(instruments=[instrument]):
        with pytest.raises(ValueError):
            Fail(mod)
        Annotate(mod)
    assert [(r.sequence, r.name) for r in instrument.records] == [(0, "Annotate")]
