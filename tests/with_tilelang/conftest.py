import os
import tempfile

# TileLang reads this on import. The tests must neither see nor fill the user's kernel cache.
CACHE = tempfile.TemporaryDirectory(prefix="irlens-tilelang-")
os.environ["TILELANG_CACHE_DIR"] = CACHE.name
