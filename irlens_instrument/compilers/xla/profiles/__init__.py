"""What `jax.profiler` writes, and how its events become the times of instructions."""
