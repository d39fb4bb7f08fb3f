"""Passes that run inside JAX's compiles. Unlike recording, these change the program."""

from irlens_xla.live_rewrite import gather_to_permute

__all__ = ["gather_to_permute"]
