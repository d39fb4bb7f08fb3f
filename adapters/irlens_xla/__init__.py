"""Records what XLA compiles for JAX."""
