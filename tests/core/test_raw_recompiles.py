"""Why a function was compiled again, in a dump that has no signatures."""

import pytest

from support import cli_json, write_dump

HLO = """\
HloModule jit_f

ENTRY %main.{n} (x.{n}: f32[{size},3], y.{n}: f32[]) -> f32[{size},3] {{
  %x.{n} = f32[{size},3]{{1,0}} parameter(0), metadata={{op_name="x"}}
  %y.{n} = f32[] parameter(1)
  ROOT %result.{n} = f32[{size},3]{{1,0}} {op}(%x.{n})
}}
"""
MLIR = """\
module @jit_f {{
  func.func public @main(%arg0: tensor<{size}x3xf32>, %arg1: tensor<f32>) -> tensor<{size}x3xf32> {{
    %0 = stablehlo.{op} %arg0 : tensor<{size}x3xf32>
    return %0 : tensor<{size}x3xf32>
  }}
}}
"""
SCRIPT = """\
@T.prim_func
def main(a: T.handle, B: T.Buffer((3,), "float32")):
    A = T.match_buffer(a, ({size}, 3))
    B[0] = T.{op}(A[0, 0])
"""


@pytest.mark.parametrize(
    ("text", "suffix", "cause"),
    [
        (HLO, ".hlo", "x: f32[4,3] -> f32[8,3]"),
        (MLIR, ".mlir", "arg0: tensor<4x3xf32> -> tensor<8x3xf32>"),
        (SCRIPT, ".py", "A: (4, 3) -> (8, 3)"),
    ],
)
def test_another_shape_is_named_and_is_not_blamed_for_another_program(tmp_path, text, suffix, cause):
    for number, (size, op) in enumerate([(4, "tanh"), (8, "tanh"), (8, "abs")], 1):
        directory = tmp_path / f"passes_dump_{number}" / "passes_dump_f"
        write_dump(directory, text.format(n=number, size=size, op=op), suffix=suffix)
    causes = [compile["recompiled_because"] for compile in cli_json("list", tmp_path)["compiles"]]
    assert causes == [[], [cause], ["another program, and the dump does not have all its arguments"]]
