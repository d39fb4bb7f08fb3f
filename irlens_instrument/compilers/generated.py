"""The generated code of a compile, one function at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import PurePath
from typing import NamedTuple

from irlens_instrument.compilers.assemblers import cubin, nvcc, ptxas
from irlens_instrument.compilers.assemblers.toolkit import Unavailable
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.text import read_text
from irlens_instrument.errors import InputError
from irlens_instrument.ir.language import Language
from irlens_instrument.ir.machine.languages import AMDGCN, LLVM, PTX, C
from irlens_instrument.ir.machine.routines import function_alone, functions_in
from irlens_instrument.ir.memory.model import Kernel
from irlens_instrument.phrases import command


class Kind(NamedTuple):
    title: str
    language: Language
    suffixes: tuple[str, ...] = ()
    made_from: tuple[str, ...] = ()
    """The kinds from which a tool makes it, if the dump lacks it."""


KINDS = {
    "ptx": Kind("PTX", PTX, PTX.suffixes, ("cuda",)),
    "amdgcn": Kind("AMDGCN", AMDGCN, AMDGCN.suffixes),
    "cuda": Kind("CUDA", C, (".cu",)),
    "hip": Kind("HIP", C, (".hip",)),
    "llvm": Kind("LLVM IR", LLVM, LLVM.suffixes),
    "c": Kind("C", C, (".c", ".cc")),
    "sass": Kind("SASS", PTX, made_from=("ptx", "cuda")),
}
"""The first that a dump has is shown by default: the device's code before the host's."""


class GeneratedCode:
    def __init__(self, compile: Compile) -> None:
        self._compile, self._code = compile, compiler_of(compile).code
        self._files = [name for name in sorted(compile.artifacts) if not re.fullmatch(self._code.drafts, name)]
        self._read = cache(lambda name: read_text(compile.artifacts[name]))

    def required_kinds(self) -> list[str]:
        """Those that the dump has files of. It refuses a dump with none."""
        compile = self._compile
        if kinds := [kind for kind in KINDS if any(self._files_of(kind))]:
            return kinds
        if compile.code:
            everything = command("irlens", "show", compile.path, "code")
            raise InputError(f"{compile.path}: irlens cannot split {compile.code[0]}. `{everything}` prints all of it.")
        if (parent := compile.parent) and parent.op:
            there = command("irlens", "show", parent.path, f"%{parent.op}", "--code")
            raise InputError(f"{compile.path}: there is no generated code in it. Its parent may have that: `{there}`.")
        why = self._code.advice if compile.status == "complete" else f"The compile is {compile.status}."
        raise InputError(f"{compile.path}: there is no generated code in it. {why}".rstrip())

    def functions(self, kind: str) -> list[str]:
        language = KINDS[kind].language
        return [name for file in self._files_of(kind) for name in functions_in(self._read(file), language)]

    def defines(self, function: str) -> bool:
        return any(self.has(function, kind) for kind in KINDS)

    def has(self, function: str, kind: str) -> bool:
        return self._text_with(function, kind) is not None

    def can_give(self, function: str, kind: str) -> bool:
        return any(self.has(function, source) for source in (kind, *KINDS[kind].made_from))

    def text(self, function: str, kind: str) -> tuple[str, str | None]:
        """The function alone, and the tool of this machine that made it, unless it is the dump's own text."""
        if text := self._text_with(function, kind):
            return function_alone(text, KINDS[kind].language, function), None
        try:
            built = self._built(function, "cubin" if kind == "sass" else kind)
            text = cubin.disassembled(built.output) if kind == "sass" else built.output.decode(errors="replace")
        except Unavailable as reason:
            title = KINDS[kind].title
            raise InputError(f"{self._compile.path}: there is no {title} of {function}, since {reason}.") from None
        return text, built.maker

    def usage(self, function: str) -> tuple[Kernel, str | None]:
        """The registers of a GPU's kernel, and the tool of this machine that counted them."""
        try:
            if not self.has(function, "ptx"):
                raise Unavailable("the dump has no PTX of it")
            built = self._built(function, "cubin")
        except (Unavailable, InputError) as reason:
            return Kernel(function, unknown_because=str(reason).removesuffix(".")), None
        return ptxas.kernel_in(built.log, "the output of ptxas", ptxas.Entry(function, None)), built.maker

    def _built(self, function: str, output: str) -> cubin.Built:
        if ptx := self._text_with(function, "ptx"):
            if switches := self._assembler_options():
                raise Unavailable(f"it was assembled with {switches[0]}, which irlens does not pass on from a dump")
            if entry := next((entry for entry in ptxas.entries_in(ptx) if entry.name == function), None):
                return cubin.assembled(ptx, entry)
            raise Unavailable("it is no kernel, and is assembled only as a part of one")
        source = function_alone(self._text_with(function, "cuda") or "", C, function)
        return nvcc.compiled(source, self._compile.configuration, output)

    def _assembler_options(self) -> Sequence[str]:
        configuration = self._compile.configuration
        options = {**configuration.some_options, **(configuration.options or {})}
        named = (name for name in options if re.fullmatch(self._code.assembler_options, name))
        return [name for name in named if str(options[name]).strip('"').lower() not in ("", "false", "none", "[]")]

    def _files_of(self, kind: str) -> Iterator[str]:
        return (name for name in self._files if set(PurePath(name).suffixes[-2:]) & set(KINDS[kind].suffixes))

    def _text_with(self, function: str, kind: str) -> str | None:
        texts = (text for text in map(self._read, self._files_of(kind)) if function in text)
        return next((text for text in texts if function in functions_in(text, KINDS[kind].language)), None)
