"""MLIR, as far as a StableHLO frontend needs it."""
