"""Triton. Its log of passes is MLIR's."""

from irlens_instrument.compilers.compiler import Compiler, Reader
from irlens_instrument.lazy import imported_on_use

TRITON = Compiler("triton", readers=[Reader("triton-stages", imported_on_use(f"{__name__}.stages", "read"))])
