"""What a dump holds, and one reader per directory format."""
