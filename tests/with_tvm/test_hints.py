"""The hints on a program of Relax."""

import tvm
from tvm import relax

import irlens


def module(*, is_promoted):
    x, w = (relax.Var(name, relax.TensorType((1024, 1024), "float16")) for name in "xw")
    builder = relax.BlockBuilder()
    with builder.function("main", [x, w]):
        with builder.dataflow():
            hidden = builder.emit(relax.op.astype(relax.op.matmul(x, w), "float32"))
            hidden = builder.emit(relax.op.nn.softmax(hidden))
            operands = (
                (hidden, relax.op.astype(w, "float32")) if is_promoted else (relax.op.astype(hidden, "float16"), w)
            )
            result = builder.emit_output(relax.op.matmul(*operands))
        builder.emit_func_output(result)
    return builder.get()


def test_a_matmul_after_a_wide_softmax_is_an_upcast_unless_that_is_cast_back():
    found = []
    for is_promoted in (True, False):
        with irlens.trace(level="final") as recording:
            tvm.compile(module(is_promoted=is_promoted), "llvm")
        found.append([(hint.rule, hint.share) for hint in recording.summary().hints])
    assert found == [[("upcast", 0.5)], []]
