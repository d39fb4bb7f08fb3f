"""Renderers of what the analyses return."""
