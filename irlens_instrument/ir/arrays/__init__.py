"""A program as the flow of its arrays, whatever its language."""
