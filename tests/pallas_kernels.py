"""Pallas kernels for each of its backends. Lowering one needs no device."""

import inspect

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl


def product(a, b, out):
    out[...] = jnp.tanh(a[...] @ b[...])


def add_one(x, out):
    out[...] = x[...] + 1


def _tiled(a, b, **keywords):
    rows, whole = pl.BlockSpec((64, 128), lambda i: (i, 0)), pl.BlockSpec((128, 128), lambda i: (0, 0))
    result = jax.ShapeDtypeStruct(a.shape, a.dtype)
    return pl.pallas_call(product, result, grid=(len(a) // 64,), in_specs=[rows, whole], out_specs=rows, **keywords)(
        a, b
    )


def on_triton(a, b):
    from jax.experimental.pallas import triton

    older = {"backend": "triton"} if "backend" in inspect.signature(pl.pallas_call).parameters else {}
    return _tiled(a, b, compiler_params=triton.CompilerParams(), **older)


def on_tpu(a, b):
    return _tiled(a, b)


def on_mosaic_gpu(x):
    from jax.experimental.pallas import mosaic_gpu

    result = jax.ShapeDtypeStruct(x.shape, x.dtype)
    keyword = "out_type" if "out_type" in inspect.signature(mosaic_gpu.kernel).parameters else "out_shape"
    return mosaic_gpu.kernel(add_one, **{keyword: result}, grid=(3, 2), grid_names=("a", "b"))(x)
