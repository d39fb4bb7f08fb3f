"""What compilers that are built on MLIR write by themselves."""
