"""What a GPU's kernel does, whatever its language, and what each target offers it."""
