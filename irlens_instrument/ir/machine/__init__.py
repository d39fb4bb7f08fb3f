"""Generated code: its languages, its functions, and its instructions with their source lines."""
