"""Values for the constants of which a recording has only a digest, so that the module compiles again.

Equal constants get equal stand-ins and others get other ones, so XLA merges the same ones. None has a pattern that
XLA could exploit, such as all ones or an iota.
"""

from __future__ import annotations

import json
import re
import zlib
from collections import defaultdict, deque

import ml_dtypes
import numpy

from irlens.plugin import InputError, xla_dump

_TYPE = r"(?P<type>tensor<(?P<shape>(?:\d+x)+)(?P<element>complex<\w+>|\w+)>)"
_CONSTANT = re.compile(rf"{re.escape(xla_dump.ELIDED)} : {_TYPE}")
_DIGEST = re.compile(rf"^{xla_dump.DIGEST} \d+: {_TYPE} (?P<digest>\S+)$", re.MULTILINE)
_NUMPY_NAMES = {"complex<f32>": "complex64", "complex<f64>": "complex128", "bf16": "bfloat16"}
_FAMILIES = {"i": "int", "si": "int", "ui": "uint", "f": "float"}


def with_stand_ins(frontend: str) -> tuple[str, int]:
    """The module with a value for each constant that it leaves out, and how many those are."""
    digests: dict[str, deque[str]] = defaultdict(deque)
    for comment in _DIGEST.finditer(frontend):
        digests[comment["type"]].append(comment["digest"])

    def filled(constant: re.Match[str]) -> str:
        waiting = digests[constant["type"]]
        seed = zlib.crc32(waiting.popleft().encode()) if waiting else constant.start()
        shape = list(map(int, constant["shape"].split("x")[:-1]))
        return f"dense<{_literal(shape, constant['element'], seed)}> : {constant['type']}"

    return _CONSTANT.subn(filled, frontend)


def _literal(shape: list[int], element: str, seed: int) -> str:
    fractions = numpy.random.default_rng(seed).random(shape, numpy.float32)
    if element == "i1":
        # Releases differ in how they pack these.
        return json.dumps((fractions < 0.5).tolist())
    # Every type has several values from 2 to 6, and none of those is neutral.
    values = 2 + 4 * fractions
    return f'"0x{values.astype(_dtype(element)).tobytes().hex()}"'


def _dtype(element: str) -> numpy.dtype[numpy.generic]:
    """MLIR's `f8E4M3FN` is NumPy's `float8_e4m3fn`."""
    name = _NUMPY_NAMES.get(element, element)
    if parts := re.fullmatch(r"(i|si|ui|f)(\d+)(E\w+)?", name):
        name = _FAMILIES[parts[1]] + parts[2] + (f"_{parts[3].lower()}" if parts[3] else "")
    try:
        return numpy.dtype(getattr(ml_dtypes, name, name))
    except TypeError as error:
        raise InputError(f"irlens has no stand-in for a constant of {element}. Record with --constants.") from error
