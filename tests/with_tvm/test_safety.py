"""A recording of TVM holds no large constant, and a full disk costs one warning."""

import os
import struct
from pathlib import Path

import numpy as np
import pytest
import tvm
from tvm import relax, te

import irlens
from leaks import everything_shown
from support import manifest, script

VALUES = np.arange(128, dtype="float32") + 12345.625
# The second value: in decimal, as LLVM spells it, and raw.
SPELLINGS = [b"12346.6", b"1.23466", struct.pack(">d", VALUES[1]).hex().upper().encode(), VALUES[:4].tobytes()]


def leaked(recording):
    shown = everything_shown(recording)
    return [spelling for spelling in SPELLINGS if spelling in shown]


def with_bound_weights():
    builder, constant = relax.BlockBuilder(), relax.const(VALUES)
    # TVM 0.25 has the older name.
    kind = constant.ty if hasattr(constant, "ty") else constant.struct_info
    x, weights = relax.Var("x", kind), relax.Var("weights", kind)
    with builder.function("main", [x, weights]):
        with builder.dataflow():
            folded = builder.emit(relax.op.add(weights, relax.const(np.zeros_like(VALUES))))
            result = builder.emit_output(relax.op.multiply(x, folded))
        builder.emit_func_output(result)
    return builder.get().with_attr("params", [tvm.runtime.tensor(VALUES)])


def with_tables():
    """One is an attribute, and one is in LLVM IR that the function imports."""
    elements = ", ".join(f"float 0x{struct.pack('>d', value).hex().upper()}" for value in VALUES)
    imported = f"""
        @table = constant [128 x float] [{elements}]
        define float @look(i32 %index) {{
          %at = getelementptr float, ptr @table, i32 %index
          %value = load volatile float, ptr %at
          ret float %value
        }}"""
    looked_up = te.compute((128,), lambda i: tvm.tirx.call_pure_extern("float32", "look", i), name="B")
    schedule = tvm.s_tir.Schedule(te.create_prim_func([looked_up]).with_attr("rows", VALUES.reshape(8, 16).tolist()))
    schedule.annotate(schedule.get_loops(schedule.get_sblock("B"))[0], "pragma_import_llvm", imported)
    return schedule.mod


@pytest.mark.parametrize("level", ["all", "final"])
def test_bound_and_folded_weights_are_in_no_file(level):
    with irlens.trace("d", level=level):
        bound = relax.transform.BindParams("main", {"weights": VALUES})(with_bound_weights())
        tvm.compile(relax.transform.FoldConstant()(bound), target="llvm")
    assert leaked("d") == []


def test_a_table_is_stored_only_with_constants():
    for path, constants in (("digested", False), ("whole", True)):
        with irlens.trace(path, constants=constants):
            built = tvm.compile(with_tables(), target="llvm")
        result = tvm.runtime.tensor(np.zeros_like(VALUES))
        built["main"](result)
        assert (result.numpy() == VALUES).all()
    assert leaked("digested") == [] and len(leaked("whole")) >= 2
    assert irlens.load("digested").compiles[0].skeleton().scope.complete


def test_a_table_in_an_error_is_not_stored():
    @tvm.transform.module_pass(opt_level=0)
    def refuse(mod, context):
        raise ValueError(f"bad weights {VALUES.tolist()}")

    with irlens.trace("d"), pytest.raises(ValueError, match="12346"):
        refuse(with_bound_weights())
    assert leaked("d") == [] and "bad weights" in manifest(irlens.load("d").compiles[0])["error"]


def test_a_full_disk_costs_one_warning(tmp_path):
    program = """
        import resource
        import irlens, numpy as np, tvm
        from tvm import te

        a = te.placeholder((64,))
        function = te.create_prim_func([a, te.compute(a.shape, lambda i: a[i] + 1)])
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
        with irlens.trace("d"):
            built = [tvm.compile(function, target="llvm") for _ in range(2)]
        x, y = (tvm.runtime.tensor(np.ones(64, "float32")) for _ in range(2))
        built[1]["main"](x, y)
        print(y.numpy().sum())
    """
    result = script(program, tmp_path)
    assert (result.out, result.err.count("\n"), "write-failed" in result.err) == ("128.0\n", 1, True)


def test_files_honour_the_umask():
    usual = os.umask(0o077)
    try:
        with irlens.trace("d"):
            tvm.compile(with_tables(), target="llvm")
    finally:
        os.umask(usual)
    assert {path.stat().st_mode & 0o077 for path in Path("d").rglob("*")} == {0}


def test_passes_that_are_run_by_hand_at_level_final_are_no_recompiles():
    function = with_bound_weights()["main"].with_attr("global_symbol", "forward")
    with irlens.trace("d", level="final") as recording:
        for _ in range(2):
            relax.transform.FuseOps()(relax.transform.LegalizeOps()(tvm.IRModule({"forward": function})))
    assert (len(recording.compiles), list(recording.compile_table().recompiled_because)) == (4, [3])
