"""From text to operations, regions, blocks and values. Nothing here depends on what an op means."""
