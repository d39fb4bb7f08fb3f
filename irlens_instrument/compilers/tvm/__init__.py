"""TVM, and the compilers that are built on it: their own dumps, and how they lower a kernel."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from irlens_instrument.compilers.compiler import Code, Compiler, Lowering, Reader
from irlens_instrument.dumps.conventions import Conventions
from irlens_instrument.lazy import imported_on_use

if TYPE_CHECKING:
    from irlens_instrument.dumps.model import Compile

FILTER = "Filter"
"""Two of these in a row read one module, and so fork the compile."""
_NAMESPACE = r"^(?:s_tir|tirx?|tl|relax)\.(?:\w+\.)*(?=\w)"


def _is_built_on_tvm(compile: Compile) -> bool:
    if any(step.name == FILTER or re.match(_NAMESPACE, step.qualified_name) for step in compile.walk()):
        return True
    return re.search(r"@(?:I\.ir_module|T\.prim_func|R\.function)", compile.frontend.text()) is not None


TVM = Compiler(
    "tvm",
    # TVM and TileLang both take the host's functions first.
    Conventions(
        namespace=_NAMESPACE,
        forks={(FILTER, FILTER): ("host", "device")},
        decisive=r"LayoutInference|LowerTileOp|InjectSoftwarePipeline|.*WarpSpecializ.*|VectorizeLoop|UnrollLoop"
        r"|MergeSharedMemoryAllocations|StorageRewrite|FuseOps|FuseTIR|StaticPlanBlockMemory",
    ),
    readers=[
        Reader("tvm-print-log", imported_on_use(f"{__name__}.print_log", "read"), (" Running Pass: ",)),
        Reader("tvm-dump-ir", imported_on_use(f"{__name__}.dump_ir", "read")),
    ],
    recognizes=_is_built_on_tvm,
    lowering=Lowering(
        lowers=imported_on_use(f"{__name__}.lowering", "lowers"),
        buffer_in_error=r"""\b(?:between|and|for|fragment|buffer)(?= [`"']?(\w++))""",
    ),
    code=Code(symbols=lambda function: (function, f"__tvm_ffi_{function}")),
)
TILELANG = Compiler(
    "tilelang",
    TVM.conventions,
    readers=[Reader("tilelang-lower-trace", imported_on_use(f"{__name__}.lower_trace", "read"))],
    lowering=TVM.lowering,
    code=TVM.code,
)
