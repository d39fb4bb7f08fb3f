"""All the generated code of a compile at once, with the ops and the source lines that each part of it is for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from irlens_instrument.analysis.code.search import search_in
from irlens_instrument.analysis.instructions import runners_of
from irlens_instrument.analysis.kernel.statements import generated_in
from irlens_instrument.compilers.generated import KINDS, CodeFile, GeneratedCode
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.source_text import users_lines
from irlens_instrument.dumps.text import read_text
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.ir.core.op import Op
from irlens_instrument.ir.core.ops import Ops
from irlens_instrument.ir.launches import Runner, Runners
from irlens_instrument.ir.protocol import Query, is_in_library


@dataclass
class Started:
    """An op of the final IR that starts kernels, or calls a library."""

    runner: Runner
    op: Op | None = None
    parts: list[range] = field(default_factory=list)
    """The lines of the final IR that it runs, its own among them."""
    sources: set[str] = field(default_factory=set)
    """The lines that it does work for."""


@dataclass(frozen=True)
class CodeIndex:
    files: Sequence[CodeFile]
    kernels: Sequence[str] = ()
    started: Sequence[Started] = ()
    """Empty for a compiler that generates code for whole functions."""
    kernels_of_lines: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For such a compiler, if it made several."""
    kernels_of_functions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    stacks: Mapping[str, Mapping[int, tuple[str, ...]]] = field(default_factory=dict)
    """For each file that tells, the call stack of each of its lines."""
    lack: str | None = None
    """Why there is no code."""


def code_index(compile: Compile) -> CodeIndex:
    """It gives the kernels that `machine_code` gives for one line, but reads the final IR once for all lines."""
    code = GeneratedCode(compile)
    files = list(code.files())
    started: list[Started] = []
    try:
        runners = runners_of(compile)
        started += _started(module_of(branches.final(compile)).ops, runners) if runners else ()
        code.required_kinds()
        search = search_in(compile, code)
        kernels = search.kernels(None)
    except InputError as error:
        return CodeIndex(files, started=started, lack=str(error).removeprefix(f"{compile.path}: "))
    of_lines = {}
    for source in _sources(compile) if not runners and kernels[1:] else ():
        with suppress(InputError):
            of_lines[source] = search.on_line(Query(source=source)).functions
    stacks = {file.name: own for file in files if not file.is_draft and (own := _stacks(compile, code, file))}
    return CodeIndex(files, kernels, started, of_lines, search.of_functions(), stacks)


def _sources(compile: Compile) -> Iterator[str]:
    return (f"{path}:{line}" for path, lines in users_lines(compile.frontend).items() for line in lines)


def _stacks(compile: Compile, code: GeneratedCode, file: CodeFile) -> dict[int, tuple[str, ...]]:
    if not KINDS[file.kind].is_source:
        return {instruction.line: instruction.sources for instruction in code.placed_instructions(file)}
    with suppress(InputError):
        return {found.line: (found.source,) for found in generated_in(compile, read_text(compile.artifacts[file.name]))}
    return {}


def _started(ops: Ops, runners: Runners) -> list[Started]:
    found: dict[str, Started] = {}
    bodies = {function: function.walk()[1:] for function in ops.functions}
    # Many ops share one combiner, which has the line of only one of them.
    combiners = {name for members in bodies.values() for op in members for name in op.mentions}
    combiners -= {name for members in bodies.values() for op in members for name in op.callees}
    for function, members in bodies.items():
        if function.name in combiners:
            continue
        groups: defaultdict[str, list[Op]] = defaultdict(list)
        # All of a fused function has one runner, which is asked for only once.
        outer = runners.of(members[0].line) if members else None
        if outer and all(op.name != outer.op for op in members):
            groups[outer.op] = members
            found.setdefault(outer.op, Started(outer)).parts.append(function.lines)
        else:
            for op in members:
                if runner := runners.of(op.line):
                    groups[runner.op].append(op)
                    found.setdefault(runner.op, Started(runner)).parts.append(op.lines)
        for name, own in groups.items():
            found[name].sources.update(source for op in own for source in _worked_for(op))
    for name, started in found.items():
        started.op = next(iter(ops.named(name)), None)
    return list(found.values())


def _worked_for(op: Op) -> Sequence[str]:
    """Its own line, and the user's among its callers."""
    return _lines_in(tuple(op.sources), op.source) if op.source and op.source_in(Query(source=op.source)) else ()


@lru_cache(maxsize=4096)
def _lines_in(stack: tuple[str, ...], own: str) -> Sequence[str]:
    return [source for source in stack if source == own or not is_in_library(source)]
