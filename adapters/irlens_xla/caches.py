"""When JAX's caches may be bypassed."""

from __future__ import annotations

import jax

from irlens.plugin import Block, is_bisecting
from irlens_xla import internals

PROFILES_NOTE = (
    "JAX's caches were left alone, since profile-guided compilation is on: a cached executable may have been "
    "optimized with a profile, which a new compile would lack. To see the passes, start with empty caches."
)


def follows_profiles() -> bool:
    return any(getattr(jax.config, name, False) for name in ("jax_enable_pgle", "jax_compilation_cache_expect_pgle"))


def is_bypassed(block: Block) -> bool:
    return is_bisecting() or (block.settings.bypasses_caches(internals.process()[1]) and not follows_profiles())
