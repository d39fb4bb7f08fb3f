"""Records TileLang's compiles, on top of the TVM adapter."""
