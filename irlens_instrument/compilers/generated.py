"""The generated code of a compile, one function at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import PurePath
from typing import NamedTuple

from irlens_instrument.compilers.assemblers import cubin, nvcc, ptxas
from irlens_instrument.compilers.assemblers.toolkit import Unavailable
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.text import read_text
from irlens_instrument.errors import InputError
from irlens_instrument.ir.language import Language
from irlens_instrument.ir.machine.languages import AMDGCN, LLVM, PTX, SASS, C
from irlens_instrument.ir.machine.routines import function_alone, function_lines
from irlens_instrument.ir.machine.sass import with_sources
from irlens_instrument.ir.memory.model import Kernel
from irlens_instrument.ir.traits.assembly import Assembly, Instruction
from irlens_instrument.phrases import command


class Kind(NamedTuple):
    title: str
    language: Language
    suffixes: tuple[str, ...] = ()
    made_from: tuple[str, ...] = ()
    """The kinds from which a tool makes it, if the dump lacks it."""

    @property
    def is_source(self) -> bool:
        return self.language is C


KINDS = {
    "ptx": Kind("PTX", PTX, PTX.suffixes, ("cuda",)),
    "amdgcn": Kind("AMDGCN", AMDGCN, AMDGCN.suffixes),
    "cuda": Kind("CUDA", C, (".cu",)),
    "hip": Kind("HIP", C, (".hip",)),
    "llvm": Kind("LLVM IR", LLVM, LLVM.suffixes),
    "c": Kind("C", C, (".c", ".cc")),
    "sass": Kind("SASS", SASS, made_from=("ptx", "cuda")),
}
"""The first that a dump has is shown by default: the device's code before the host's."""
NAMED_ALONE = frozenset(KINDS) - {"c"}
"""The kinds that `show` takes in place of a pass. The other is too likely the name of an op."""
_ASSEMBLIES = ("ptx", "amdgcn")


class CodeFile(NamedTuple):
    name: str
    kind: str
    functions: Mapping[str, range]
    """The lines of each that it defines."""
    is_draft: bool
    """Whether its code does not run as it stands there."""


@lru_cache(maxsize=4)
def instructions_in(text: str, language: Language) -> Sequence[Instruction]:
    assembly = language.parse(text, language.title, {}).get(Assembly)
    return assembly.instructions() if assembly else ()


class GeneratedCode:
    def __init__(self, compile: Compile) -> None:
        self._compile, self._code = compile, compiler_of(compile).code
        self._files = [name for name in sorted(compile.artifacts) if not re.fullmatch(self._code.drafts, name)]
        self._read = cache(lambda name: read_text(compile.artifacts[name]))
        self._functions = cache(lambda name, kind: function_lines(self._read(name), KINDS[kind].language))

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
        return [name for file in self._files_of(kind) for name in self._functions(file, kind)]

    def files(self) -> Iterator[CodeFile]:
        """Those that can be read, in the order of `KINDS`."""
        final = set(self._files)
        for kind in KINDS:
            for name in (name for name in self._compile.artifacts if _is_of(name, kind)):
                with suppress(InputError):
                    yield CodeFile(name, kind, self._functions(name, kind), name not in final)

    def placed_instructions(self, file: CodeFile) -> Sequence[Instruction]:
        """Those of a file that say which source line they are from."""
        if file.kind not in _ASSEMBLIES or ".loc" not in (text := self._read(file.name)).replace(".local", ""):
            return ()
        return [
            instruction for instruction in instructions_in(text, KINDS[file.kind].language) if instruction.positions
        ]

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
            if kind == "sass":
                return self._sass(function)
            built = self._built(function, kind)
        except Unavailable as reason:
            title = KINDS[kind].title
            raise InputError(f"{self._compile.path}: there is no {title} of {function}, since {reason}.") from None
        return built.output.decode(errors="replace"), built.maker

    def instructions(self, function: str) -> Sequence[Instruction]:
        """Of its PTX or AMDGCN, and of the functions that it calls."""
        for kind in _ASSEMBLIES:
            if text := self._text_with(function, kind):
                return instructions_in(function_alone(text, KINDS[kind].language, function), KINDS[kind].language)
        return ()

    def spills(self, kernel: Kernel) -> list[Instruction]:
        """NVIDIA's registers are allocated after the PTX, so only SASS shows those."""
        name = kernel.function
        found = instructions_in(self._sass(name, kernel)[0], SASS) if self.has(name, "ptx") else self.instructions(name)
        return [instruction for instruction in found if instruction.purpose == "spill"]

    def _sass(self, function: str, like: Kernel | None = None) -> tuple[str, str | None]:
        """With its source lines. Without the recorded binary, it is assembled again, and must then be `like` that."""
        ptx = self._text_with(function, "ptx")
        recorded = [path for name, path in self._compile.artifacts.items() if name.endswith(".cubin") and path.exists()]
        if ptx and len(recorded) == len(ptxas.entries_in(ptx)) == 1:
            binary, maker = recorded[0].read_bytes(), None
        else:
            built = self._built(function, "cubin")
            binary, maker = built.output, built.maker
            again = ptxas.kernel_in(built.log, maker, ptxas.Entry(function, None))
            if like and (again.registers, again.spill_bytes) != (like.registers, like.spill_bytes):
                raise Unavailable(f"the dump lacks the binary, and {maker} allocates its registers differently")
        if ptx is None or ".loc" not in ptx:
            return cubin.disassembled(binary), maker
        return with_sources(cubin.disassembled(binary, with_ptx_lines=True), instructions_in(ptx, PTX)), maker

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
        options = self._compile.configuration.known_options
        named = (name for name in options if re.fullmatch(self._code.assembler_options, name))
        return [name for name in named if str(options[name]).strip('"').lower() not in ("", "false", "none", "[]")]

    def _files_of(self, kind: str) -> Iterator[str]:
        return (name for name in self._files if _is_of(name, kind))

    def _text_with(self, function: str, kind: str) -> str | None:
        naming = (file for file in self._files_of(kind) if function in self._read(file))
        return next((self._read(file) for file in naming if function in self._functions(file, kind)), None)


def _is_of(name: str, kind: str) -> bool:
    return not set(PurePath(name).suffixes[-2:]).isdisjoint(KINDS[kind].suffixes)
