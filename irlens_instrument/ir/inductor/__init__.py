"""Inductor's schedule: kernels, the buffers between them, and the FX nodes that each computes."""
