"""IR languages, each behind the `Module` protocol."""
