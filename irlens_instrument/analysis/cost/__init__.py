"""`cost`: what each op computes and moves, how long that need take, and how long it took."""
