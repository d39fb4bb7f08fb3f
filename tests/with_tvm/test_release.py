"""The short test of `make versions`: whatever depends on the release of TVM."""

import inspect

import numpy as np
import pytest
import tvm
from tvm import relax, te
from tvm.relax.frontend import nn

import irlens
from support import WORKLOADS, cli_json, python


def increment():
    a = te.placeholder((8, te.var("n")), name="A")
    return te.create_prim_func([a, te.compute(a.shape, lambda i, j: a[i, j] + 1, name="B")])


def arguments(compile):
    return [(each["name"], each["shape"], each["dtype"]) for each in compile.signature["arguments"]]


def test_a_build_has_its_passes_its_code_its_time_its_site_and_its_signature():
    with irlens.trace(level="timed") as recording:
        line = inspect.currentframe().f_lineno + 1
        tvm.compile(increment(), target="llvm")
    (compile,) = recording.compiles
    assert (compile.status, len(compile.passes) > 40, list(compile.code)) == ("complete", True, ["host.ll"])
    assert compile.site == f"{__file__}:{line}"
    assert arguments(compile) == [("A", [8, "n"], "float32"), ("B", [8, "n"], "float32")]
    total, *parts = cli_json("passes", compile.path)["time"].values()
    assert min(parts) > 0 and sum(parts) == pytest.approx(total, abs=1e-5)


def test_the_variable_records_a_relax_build(tmp_path):
    assert "IrlensWarning" not in python(WORKLOADS / "tvm_relax_mlp.py", cwd=tmp_path, IRLENS_DUMP="d").err
    (compile,) = irlens.load("d").compiles
    assert (compile.name, compile.status, len(compile.passes) > 55) == ("forward", "complete", True)
    assert arguments(compile)[0] == ("x", [4, 64], "float32")


def test_a_module_with_effects_is_named_after_its_entry_function():
    class Decoder(nn.Module):
        def __init__(self):
            self.cache = nn.KVCache(8, [4])

        def decode(self, x):
            self.cache.append(x)
            return x + x

    mod = Decoder().export_tvm({"decode": {"x": nn.spec.Tensor((1, 4), "float32")}})[0]
    assert "_initialize_effect" in mod.script()
    with irlens.trace(level="final") as recording:
        relax.transform.LegalizeOps()(mod)
    assert [each.name for each in recording.compiles] == ["decode"]


def with_foldable_constant():
    builder, table = relax.BlockBuilder(), relax.const(np.float32([1, 2, 3, 4]))
    x = relax.Var("x", getattr(table, "struct_info", None) or table.ty)
    with builder.function("main", [x]):
        with builder.dataflow():
            out = builder.emit_output(relax.op.multiply(x, builder.emit(relax.op.exp(table))))
        builder.emit_func_output(out)
    return builder.get()


def test_what_constant_folding_builds_for_itself_is_not_the_programs_code():
    def stop(mod, context):
        raise RuntimeError("stop here")

    target = tvm.target.Target("llvm")
    folding = tvm.transform.Sequential([relax.transform.LegalizeOps(), relax.transform.FoldConstant()])
    whole = tvm.transform.Sequential([folding, relax.get_default_pipeline(target)])
    broken = tvm.transform.Sequential([whole, tvm.transform.module_pass(stop, opt_level=0)])
    with irlens.trace() as recording:
        tvm.compile(with_foldable_constant(), target=target, relax_pipeline=whole)
        with pytest.raises(RuntimeError, match="stop here"):
            tvm.compile(with_foldable_constant(), target=target, relax_pipeline=broken)
    built, failed = recording.compiles
    assert built.find("FoldConstant#1").nested
    assert (list(built.code), failed.status, list(failed.code)) == (["host.ll"], "failed", [])
    assert "multiply" in built.code["host.ll"].read_text()
