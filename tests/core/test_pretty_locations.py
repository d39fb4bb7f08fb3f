"""XLA logs its kernels' passes with `--mlir-pretty-debuginfo`, which is no MLIR."""

from irlens_instrument.ir.mlir.language import MLIR
from irlens_instrument.ir.mlir.syntax.pretty import with_plain_locations

PRETTY = """\
#loc = [unknown]
#loc1 = /my programs/a.py:6:42 to :71
#loc2 = b.py:7:1
#loc3 = #loc1
 at #loc2
"builtin.module"() ({
  "tt.func"() <{function_type = (i32, i32) -> (), sym_name = "k"}> ({
  ^bb0(%arg0: i32 [unknown], %arg1: i32 "x"(#loc3)):
    %0 = "arith.addi"(%arg0, %arg1) : (i32, i32) -> i32 "add"(#loc3)
    %1 = "arith.muli"(%0, %0) : (i32, i32) -> i32 #loc2
 at #loc1
    %2 = "arith.subi"(%0, %1) : (i32, i32) -> i32 <"CSE">[#loc2, #loc1]
    %3 = "arith.xori"(%0, %2) : (i32, i32) -> i32 c.py:9:2 to 10:4
    "tt.return"() : () -> () [unknown]
  }) : () -> () "k"
}) : () -> () #loc
"""


def test_each_kind_of_location_becomes_mlir():
    plain = with_plain_locations(PRETTY)
    module = MLIR.parse(plain, "log", {})
    assert not module.gaps and with_plain_locations(plain) == plain
    assert {op.opcode: list(op.sources) for op in module.ops if op.sources} == {
        "arith.addi": ["/my programs/a.py:6", "b.py:7"],
        "arith.muli": ["b.py:7", "/my programs/a.py:6"],
        "arith.subi": ["b.py:7", "/my programs/a.py:6"],
        "arith.xori": ["c.py:9"],
    }
    assert '%arg0: i32 loc(unknown), %arg1: i32 loc("x"(#loc3))):' in plain
