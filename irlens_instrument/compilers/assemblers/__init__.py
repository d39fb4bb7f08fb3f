"""The registers and spills of a compile's kernels."""
