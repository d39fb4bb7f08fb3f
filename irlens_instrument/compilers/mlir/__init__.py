"""What MLIR's pass manager writes, in any compiler that uses it."""

from irlens_instrument.compilers.compiler import Compiler, Reader
from irlens_instrument.lazy import imported_on_use

_HEADERS = ("// IR Dump ", "// *** IR Dump ")

MLIR_PASS_MANAGER = Compiler(
    "mlir",
    readers=[
        Reader("mlir-pass-log", imported_on_use(f"{__name__}.compiles", "read_log"), _HEADERS),
        Reader("mosaic", imported_on_use(f"{__name__}.mosaic", "read")),
        Reader("mlir-pass-tree", imported_on_use(f"{__name__}.pass_tree", "read")),
    ],
)
