"""The fixes of the hints in JAX's terms, and what compiling for a CPU makes look worse than it is."""

from __future__ import annotations

from collections.abc import Mapping

from irlens_instrument.dumps.model import Compile

FIXES: Mapping[str, str] = {
    "not-donated": "Add `donate_argnames={tuple}` to the `jit`, and use only what the call returns from then on.",
    "not-donated unnamed": "Donate it with `donate_argnums`, and use only what the call returns from then on.",
    "not-donated equinox": 'Use `eqx.filter_jit(donate="all")`, or "all-except-first" with what you keep passed first.',
    "upcast": "Cast every operand to {narrow} before the matmul, as a Flax layer's `dtype` does. "
    "`preferred_element_type` can keep the result {wide}.",
    "large-intermediate": "Take a few rows at a time, with `jax.lax.map(jax.checkpoint(f), xs, batch_size=N)`.",
    "large-intermediate attention": 'On a GPU, use `jax.nn.dot_product_attention(..., implementation="cudnn")`. '
    "Elsewhere, take a few queries at a time, with `jax.lax.map(jax.checkpoint(f), q, batch_size=N)`.",
    "large-intermediate ragged": "Use a kernel for grouped matmuls, or `einsum` with a fixed size for each group.",
    "unrolled-loop": "Use `jax.lax.scan` over stacked inputs or weights. It compiles faster, and may run slower.",
    "unrolled-loop independent": "Its trips do not depend on each other: use `jax.vmap` over a stacked axis.",
    "host-callback": "Return the value and use it after the call, or call back only now and then, under `lax.cond`.",
    "both-branches": "If few elements need the costly one, use `lax.map` and not `vmap`, or branch on `pred.any()`.",
    "repeated-collective": "Reshard it once before its first use, with `jax.sharding.reshard` or "
    "`with_sharding_constraint`.",
}
_ON_A_GPU = {
    "reduce-then-slice": "for a GPU, XLA makes such a pair one reduce-scatter",
    "reduce-in-loop": "for a GPU, XLA can move such an all-reduce out of its loop",
    "layout-copies": "for a GPU, XLA chooses other layouts, and folds many transposes into matmuls",
}


def is_for_cpu(compile: Compile) -> bool:
    target = compile.configuration.target
    return (
        target.startswith("cpu")
        if target
        else any("cpu_after_optimizations" in name for name in (compile.path.name, *compile.artifacts))
    )


def caveat(compile: Compile, rule: str) -> str | None:
    if rule in _ON_A_GPU and is_for_cpu(compile):
        return f"This may be an artefact of compiling for a CPU: {_ON_A_GPU[rule]}."
    return None
