"""The dialects that come with MLIR."""

from irlens_instrument.ir.core.roles import Roles

DIALECTS = (
    Roles({"free": "unrealized_conversion_cast"}, ("builtin.",)),
    Roles({"function": "func", "call": "call", "free": "constant"}, ("func.",)),
    Roles({"free": "constant"}, ("arith.", "index.")),
    Roles({"free": "poison"}, ("ub.",)),
    Roles(
        {
            "loop": "for parallel forall",
            "while": "while",
            "branch": "if index_switch",
            "once": "execute_region forall.in_parallel",
            "combiner": "reduce",
            "terminator": "condition",
        },
        ("scf.",),
    ),
    Roles({"loop": "for parallel", "branch": "if", "load": "load", "store": "store"}, ("affine.",)),
    Roles({"terminator": "br cond_br switch"}, ("cf.",)),
    Roles(
        {
            "function": "func",
            "call": "call",
            "global": "mlir.global mlir.alias comdat",
            "allocation": "alloca",
            "terminator": "br cond_br switch indirectbr invoke resume unreachable",
            "free": "mlir.constant mlir.undef mlir.poison mlir.zero mlir.addressof",
        },
        ("llvm.",),
    ),
    Roles(
        {
            "allocation": "alloc alloca",
            "load": "load",
            "store": "store",
            "once": "alloca_scope",
            "combiner": "generic_atomic_rmw",
        },
        ("memref.",),
    ),
    Roles({"allocation": "alloc_tensor"}, ("bufferization.",)),
    Roles({"call": "launch_func", "once": "launch", "allocation": "alloc", "combiner": "all_reduce"}, ("gpu.",)),
)
