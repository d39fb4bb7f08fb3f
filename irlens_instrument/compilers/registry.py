"""The compilers that irlens knows, and which of them a compile is from."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from irlens_instrument.compilers.compiler import Compiler
from irlens_instrument.compilers.mlir import MLIR_PASS_MANAGER
from irlens_instrument.compilers.torch import TORCH
from irlens_instrument.compilers.triton import TRITON
from irlens_instrument.compilers.tvm import TILELANG, TVM
from irlens_instrument.compilers.xla import LIKE_XLA, XLA
from irlens_instrument.errors import InputError
from irlens_instrument.registry import Registry

if TYPE_CHECKING:
    from irlens_instrument.dumps.model import Compile

COMPILERS = Registry("irlens.compilers", Compiler, [XLA, MLIR_PASS_MANAGER, TILELANG, TVM, TRITON, TORCH, LIKE_XLA])
NEUTRAL = Compiler("")


def compiler_of(compile: Compile) -> Compiler:
    """The one that it names, or else the first that recognizes it."""
    if compile.has_known_compiler and (named := COMPILERS.get(compile.compiler)):
        return named
    for compiler in COMPILERS:
        # A snapshot that cannot be read is no evidence, and matters only to a question that needs it.
        with COMPILERS.running(compiler), suppress(InputError):
            if compiler.recognizes(compile):
                return compiler
    return NEUTRAL


def without_glue(compile: Compile) -> Compile:
    return compiler_of(compile).lowering.without_glue(compile)


def completed(compile: Compile) -> Compile:
    """Fill in what a reader left empty."""
    compiler = compiler_of(compile)
    roles = {
        name: role
        for pattern, role in compiler.roles.items()
        for name in filter(re.compile(pattern).fullmatch, compile.artifacts)
    }
    passes = compiler.conventions.completed(compile.passes)
    return replace(compile, passes=passes, roles={**roles, **compile.roles}, conventions=compiler.conventions)
