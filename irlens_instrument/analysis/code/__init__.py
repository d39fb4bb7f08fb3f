"""`show --code`: from a name or a source line to the generated code that runs it."""
