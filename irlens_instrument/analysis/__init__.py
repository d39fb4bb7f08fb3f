"""Questions about a compile: data in, data out."""
