"""The dialects that come with MLIR."""

from irlens_instrument.ir.mlir.dialects.table import Dialect

DIALECTS = (
    Dialect(("builtin",), {"free": "unrealized_conversion_cast"}),
    Dialect(("func",), {"function": "func", "call": "call", "free": "constant"}),
    Dialect(("arith", "index"), {"free": "constant"}),
    Dialect(("ub",), {"free": "poison"}),
    Dialect(
        ("scf",),
        {
            "for": "for parallel forall",
            "while": "while",
            "branch": "if index_switch",
            "once": "execute_region forall.in_parallel",
            "combiner": "reduce",
            "terminator": "condition",
        },
    ),
    Dialect(("affine",), {"for": "for parallel", "branch": "if"}),
    Dialect(("cf",), {"terminator": "br cond_br switch"}),
    Dialect(
        ("llvm",),
        {
            "function": "func",
            "call": "call",
            "global": "mlir.global mlir.alias comdat",
            "allocation": "alloca",
            "terminator": "br cond_br switch indirectbr invoke resume unreachable",
            "free": "mlir.constant mlir.undef mlir.poison mlir.zero mlir.addressof",
        },
    ),
    Dialect(("memref",), {"allocation": "alloc alloca", "once": "alloca_scope", "combiner": "generic_atomic_rmw"}),
    Dialect(("bufferization",), {"allocation": "alloc_tensor"}),
    Dialect(("gpu",), {"call": "launch_func", "once": "launch", "allocation": "alloc", "combiner": "all_reduce"}),
)
