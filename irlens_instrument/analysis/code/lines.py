"""The part of a kernel's code that is one source line's own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from irlens_instrument.analysis.kernel.statements import generated_statements
from irlens_instrument.compilers.generated import KINDS, instructions_in
from irlens_instrument.dumps.model import Compile
from irlens_instrument.ir.protocol import Query, lines_of
from irlens_instrument.ir.traits.assembly import Instruction


def own_code(compile: Compile, text: str, kind: str, source: str) -> str | None:
    """Of the text of one function. None if that does not say which source line its parts are from."""
    language, lines = KINDS[kind].language, lines_of(text)
    instructions = instructions_in(text, language)
    # Code that nvcc has made names the lines of the generated CUDA.
    files = {own.rpartition(":")[0] for instruction in instructions for own in instruction.sources}
    query = Query(source=source)
    if any(query.names_source(f"{file}:{source.rpartition(':')[2]}") for file in files):
        own = [instruction for instruction in instructions if any(map(query.names_source, instruction.sources))]
        return "".join(f"{line}\n" for line in _with_loops(own, lines, language.comment))
    if not KINDS[kind].is_source:
        return None
    file, _, number = source.rpartition(":")
    present = set(lines)
    statements = [(at, line) for at, line in generated_statements(compile, file, int(number)) if line in present]
    return "".join(f"{line}  {language.comment} line {at}\n" for at, line in statements) or None


def _with_loops(instructions: Sequence[Instruction], lines: Sequence[str], comment: str) -> Iterator[str]:
    has_loop = any(instruction.depth for instruction in instructions)
    for depth, run in groupby(instructions, key=lambda instruction: instruction.depth):
        if has_loop:
            yield f"{comment} {f'in a loop of depth {depth}' if depth else 'outside any loop'}"
        yield from (lines[number] for number in dict.fromkeys(instruction.line for instruction in run))
