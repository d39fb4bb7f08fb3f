"""IR that prints as Python: TIR, Relax, TileLang and PyPTO."""
