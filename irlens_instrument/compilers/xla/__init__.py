"""What XLA writes with `--xla_dump_to`, and what its passes and files mean."""
