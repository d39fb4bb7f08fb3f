"""Turning a function and its arguments into a command for `irlens.bisect`.

The function is only lowered here. A child compiles and runs the module, so that XLA can abort in safety, and the
function need not be one that can be pickled.
"""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy

from irlens.plugin import Call, InputError
from irlens_xla import dispatch, internals, reproducer
from irlens_xla.function_child import Check

_USE_COMMAND = "Write a script that exits with 1 on the difference, and use `irlens bisect -- python script.py`."


class _Lowered(BaseException):
    """Stops JAX just before XLA would run. The function's own handlers must not catch it."""


def as_command(
    function: Callable[..., Any], args: tuple[Any, ...], reference: Any, rtol: float, atol: float, scratch: Path
) -> list[str]:
    if callable(reference):
        reference = reference(*args)
    keywords: dict[str, Any] = {}
    if isinstance(function, partial) and _is_jitted(function.func):
        args, keywords = (*function.args, *args), function.keywords
        function = function.func
    jitted: Any = function if _is_jitted(function) else jax.jit(function)
    if reference is None:
        reference = _eagerly(function, args, keywords)
    expected = _expected(jitted.eval_shape(*args, **keywords), reference)
    request = _compile_request(jitted, args, keywords)
    check = Check(**request, expected=expected, rtol=rtol, atol=atol)
    (scratch / "check").write_bytes(pickle.dumps(check))
    return [sys.executable, "-P", "-m", Check.__module__, str(scratch / "check")]


def _is_jitted(function: object) -> bool:
    return hasattr(function, "lower") and hasattr(function, "eval_shape")


def _eagerly(function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """NumPy and Python would compute in 64 bits. But a scalar for a function that is already jitted may be static."""
    traced = (numpy.ndarray,) if _is_jitted(function) else (numpy.ndarray, numpy.generic, int, float, complex)
    args, keywords = jax.tree.map(
        lambda each: jax.numpy.asarray(each) if isinstance(each, traced) else each, (args, keywords)
    )
    with jax.disable_jit():
        return function(*args, **keywords)


def _expected(shapes: Any, reference: Any) -> dict[str, Any]:
    """By the name of each result."""
    results, tree = jax.tree_util.tree_flatten_with_path(shapes)
    try:
        values = tree.flatten_up_to(reference)
    except (TypeError, ValueError) as error:
        raise InputError(f"the reference does not have the structure of the function's result, {tree}.") from error
    expected = {}
    for (path, result), value in zip(results, values, strict=True):
        name = f"result{jax.tree_util.keystr(path)}"
        if numpy.shape(value) != result.shape:
            raise InputError(f"{name} has the shape {result.shape}, and in the reference {numpy.shape(value)}.")
        expected[name] = _plain(value)
    return expected


def _compile_request(jitted: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    """What a call would hand to XLA."""
    request: dict[str, Any] = {}

    def stop(call: Call) -> Any:
        module, options = call["computation"], call["compile_options"]
        # Tracing and placing the arguments can compile small modules of their own.
        if not internals.is_compiling(jitted):
            return call.proceed()
        if call["host_callbacks"] or internals.call_into_python(module):
            raise InputError(f"the function calls back into Python, which a child process cannot do. {_USE_COMMAND}")
        if internals.process()[1] > 1:
            raise InputError(f"the function runs in a job of several processes. {_USE_COMMAND}")
        request.update(
            module=module.operation.get_asm(enable_debug_info=True),
            options=options.SerializeAsString(),
            facts=reproducer.describe(options, call["backend"]),
            inputs=list(map(_plain, internals.arguments_of_module())),
        )
        raise _Lowered

    def past_caches(call: Call) -> Any:
        return (
            call.proceed(self=dispatch.uncompiled(call["self"])) if internals.is_compiling(jitted) else call.proceed()
        )

    with (
        dispatch.LOWERING_COMPILE.hooked(past_caches),
        internals.COMPILE.hooked(stop, "compile_options", "backend"),
        suppress(_Lowered),
    ):
        dispatch.call_in_python(jitted, args, keywords)
    if not request:
        raise InputError(f"calling the function compiled nothing. Is jit disabled? {_USE_COMMAND}")
    return request


def _plain(value: Any) -> Any:
    is_key = isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
    return numpy.asarray(jax.random.key_data(value) if is_key else value)
