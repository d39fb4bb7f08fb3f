"""Rewrites of IR."""
