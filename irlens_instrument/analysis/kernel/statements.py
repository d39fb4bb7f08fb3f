"""What the statements of a TIR kernel do on the hardware, and which generated code they become."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.text import read_text
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.history.final_owners import final_owners
from irlens_instrument.history.hops import hops
from irlens_instrument.ir.kernels.activity import Survey
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import Query, lines_of
from irlens_instrument.ir.traits.statements import Generated, Origins, Statements


@lru_cache(maxsize=8)
def surveys(compile: Compile) -> Sequence[Survey]:
    """One for each GPU kernel of a compile that has lowered TIR to the end."""
    statements = _statements(compile)
    return statements.surveys(_origins(compile)) if statements and statements.has_threads() else []


def generated_statements(compile: Compile, file: str, line: int) -> list[tuple[int, str]]:
    """The lines of CUDA, HIP or C that a source line leads to, each with its number, which counts from 1."""
    return [(found.line + 1, text) for found, text in _generated(compile, Query(source=f"{file}:{line}"))]


def generated_calls(compile: Compile, query: Query) -> list[str]:
    """The functions that the generated code calls for a source line."""
    return list(dict.fromkeys(found.callee for found, _ in _generated(compile, query) if found.callee))


def generated_in(compile: Compile, code: str) -> Sequence[Generated]:
    """The lines of a file of CUDA, HIP or C whose source lines are known."""
    statements = _statements(compile)
    return list(statements.generated(_origins(compile), code)) if statements else []


def _statements(compile: Compile) -> Statements | None:
    """Those of the final IR."""
    with suppress(InputError):
        if compile.has_succeeded and module_of(compile.start).get(Statements) is not None:
            return module_of(branches.final(compile)).get(Statements)
    return None


@lru_cache(maxsize=8)
def _origins(compile: Compile) -> Origins:
    options = compile.configuration.known_options
    with suppress(InputError):
        if compile.start.sources():
            return Origins(_scheduled(compile), final_owners(compile), options)
    return Origins(module_of(compile.start), {}, options)


def _scheduled(compile: Compile) -> Module:
    modules = map(module_of, [compile.start, *(hop.after for hop in hops(compile))])
    with_threads = (module for module in modules if (own := module.get(Statements)) and own.has_threads())
    return next(with_threads, None) or module_of(compile.start)


def _generated(compile: Compile, query: Query) -> Iterator[tuple[Generated, str]]:
    if _statements(compile) is None:
        return
    for name in compile.code:
        code = read_text(compile.artifacts[name])
        lines = lines_of(code)
        own = (found for found in generated_in(compile, code) if query.names_source(found.source))
        yield from ((found, lines[found.line]) for found in own)
