"""XLA's HLO text."""
