"""MLIR, in any dialect, and in its custom or its generic form."""
