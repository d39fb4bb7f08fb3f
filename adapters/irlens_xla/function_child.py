"""The command behind `irlens.bisect`: compile one module, run it, and exit with 1 if its results are wrong."""

from __future__ import annotations

import pickle
import re
import sys
import traceback
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy

from irlens.plugin import is_bisecting
from irlens_xla import internals, settings
from irlens_xla.devices import devices_for

_ROUNDING_STEPS = 4
_UNKNOWN_TARGET = re.compile(r"No (?:FFI handler registered|registered implementation)|Custom call target .* not found")


class Check(NamedTuple):
    module: str
    options: bytes
    facts: dict[str, Any]
    inputs: list[Any]
    expected: dict[str, Any]
    rtol: float
    atol: float


def difference(actual: Any, expected: Any, rtol: float, atol: float) -> str | None:
    """A sentence on the first element that is not within the tolerances."""
    # NumPy takes bfloat16 and the smaller types for opaque.
    actual, expected = (each.astype(float) if each.dtype.kind == "V" else each for each in (actual, expected))
    is_close = (actual == expected) | ((actual != actual) & (expected != expected))
    if rtol or atol:
        wide = numpy.result_type(actual, expected, numpy.float64)
        is_close |= numpy.isclose(actual.astype(wide), expected.astype(wide), rtol, atol)
    if is_close.all():
        return None
    at = tuple(map(int, numpy.argwhere(~numpy.asarray(is_close))[0]))
    count = f"{is_close.size - is_close.sum()} of {is_close.size} elements differ"
    return f"{list(at) if at else ''} is {actual[at]!s}, and should be {expected[at]!s} ({count})"


def _rounding_error(expected: Any) -> float:
    """What summing in another order explains, for which no flag exists: a few steps of the largest element."""
    if not jax.dtypes.issubdtype(expected.dtype, numpy.inexact):
        return 0
    sizes = numpy.abs(expected).astype(float)
    return (
        _ROUNDING_STEPS
        * float(jax.dtypes.finfo(expected.dtype).eps)
        * float(sizes[numpy.isfinite(sizes)].max(initial=0))
    )


def compile_and_compare() -> int:
    # The process that started this one wrote the file, into a directory of its own.
    check: Check = pickle.loads(Path(sys.argv[1]).read_bytes())
    jax.config.update("jax_enable_x64", True)
    options = internals.parse_options(check.options)
    devices = devices_for(check.facts, options.num_replicas * options.num_partitions, None)
    module = internals.parse_module(check.module)
    if is_bisecting(settings.PRECISION):
        internals.raise_precision(module)
    internals.load_libraries()
    executable = internals.compile_module(module, options, devices)
    results = internals.execute(executable, module, check.inputs, devices)
    for (name, expected), actual in zip(check.expected.items(), results, strict=True):
        if expected.dtype == jax.dtypes.float0:
            continue
        atol = max(check.atol, _rounding_error(expected)) if is_bisecting(settings.ROUNDING) else check.atol
        if found := difference(actual, expected, check.rtol, atol):
            print(f"{name}{found}")
            return 1
    return 0


def main() -> int:
    """Only a wrong result or a failure in XLA is the function's doing, and not a target that this process lacks."""
    try:
        return compile_and_compare()
    except Exception as error:
        traceback.print_exc()
        return 1 if isinstance(error, jax.errors.JaxRuntimeError) and not _UNKNOWN_TARGET.search(str(error)) else 125


if __name__ == "__main__":
    sys.exit(main())
