"""Likely gains in a program of whole arrays. Each hint has a file, and is silent below its threshold."""
