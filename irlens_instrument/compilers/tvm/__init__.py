"""What TVM and TileLang write by themselves."""
