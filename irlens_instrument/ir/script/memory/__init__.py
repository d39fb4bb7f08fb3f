"""The memory of each dialect of Python-syntax IR: TIR, Relax and PyPTO."""
