"""Runs at the start of the tests' Python processes. `conftest.py` puts it on their PYTHONPATH."""

import gc

# Importing a compiler makes many objects and little garbage, and the default threshold scans them again and again.
gc.set_threshold(200_000, 3, 3)
