"""Triton. Its log of passes is MLIR's."""

from irlens_instrument.compilers.compiler import Compiler, Lowering, Reader
from irlens_instrument.dumps.conventions import Conventions
from irlens_instrument.lazy import imported_on_use

TRITON = Compiler(
    "triton",
    Conventions(decisive=r".*-(?:coalesce|accelerate-matmul|pipeline|warp-specialization|remove-layout-conversions)"),
    readers=[Reader("triton-stages", imported_on_use(f"{__name__}.stages", "read"))],
    lowering=Lowering(
        without_glue=imported_on_use(f"{__name__}.ttgir", "to_last_ttgir"),
        stage_output=imported_on_use(f"{__name__}.ttgir", "stage_output"),
        laid_out=imported_on_use(f"{__name__}.ttgir", "laid_out"),
    ),
)
