"""What `jax.profiler` writes, and the kernels by which its events find their instructions."""
