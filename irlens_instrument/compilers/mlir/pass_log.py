"""Reading what MLIR's pass manager prints: `--mlir-print-ir-after-all` and its kin, or Triton's `MLIR_ENABLE_DUMP`."""

from __future__ import annotations

from pathlib import Path

from irlens_instrument.compilers.logs import sections
from irlens_instrument.compilers.mlir.compiles import listings_of
from irlens_instrument.compilers.mlir.dumps import HEADER
from irlens_instrument.dumps.model import Listing


def read(path: Path) -> list[Listing]:
    return listings_of(sections(path, HEADER), path) if path.is_file() else []
