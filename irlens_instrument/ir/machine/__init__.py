"""Generated code: languages that are shown and compared, and not parsed."""
