"""The functions in a file of generated code, and cutting one of them out with all that it needs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from irlens_instrument.ir.language import STRING, Language
from irlens_instrument.ir.machine.languages import AMDGCN, LLVM, PTX, C


class _Piece(NamedTuple):
    """A part of the text that is needed only by what mentions it."""

    symbol: str
    start: int
    stop: int
    function: str | None = None
    """Its name, if it is the definition of one."""


class _Syntax(NamedTuple):
    pieces: Callable[[str], Iterator[_Piece]]
    symbol: str
    """A regex for a mention of a piece."""


_BRACES = re.compile(rf"//.*+|/\*[\s\S]*?\*/|{STRING}|'(?:\\.|[^\\'\n])'|[{{}}]")

_LLVM_NAME = r'(?:"[^"\n]*+"|[\w.$-]++)'
_LLVM_PIECE = re.compile(
    rf"^(?:; Function Attrs:.*+\n)?(?:define [^@\n]*+(?P<function>@{_LLVM_NAME}).*+\n(?>(?:(?!\}}|define ).*+\n)*)\}}"
    rf"|(?:declare [^@\n]*+|attributes )?(?P<other>@{_LLVM_NAME}|#\d++|!\d++|!nvvm\.annotations)).*+\n*+",
    re.MULTILINE,
)
_PTX_PIECE = re.compile(
    r"^(?:[ \t]*+// \.globl.*+\n(?>(?:[ \t]*+(?://.*+)?\n)*))?[ \t]*+(?:\.(?:visible|weak|extern)\s++)?"
    r"(?:\.(?:entry|func)\s++(?:\([^()]*+\)\s*+)?(?P<function>[\w$]++)[^{;]*+[{;]"
    r"|\.(?:global|const|shared)\s[^\[=;\n]*?(?P<variable>[\w$]++)\s*+[\[=;].*+"
    r"|\.section\s++(?P<section>\.debug_(?!str)\w++)\s*+\{)",
    re.MULTILINE,
)
# Helpers may be templates or operators, which no name leads to. So only what is exported is a piece.
_C_PIECE = re.compile(
    r'^(?:#ifdef __cplusplus\nextern "C"\n#endif\n|extern "C" )(?>(?:__\w++\([^()]*+\) |[\w:]*+[ *])*)'
    r"(?P<function>\w++)\([^{;]*+[{;]",
    re.MULTILINE,
)
_LINE_END = re.compile(r".*+\n*+")


def _llvm_pieces(text: str) -> Iterator[_Piece]:
    for match in _LLVM_PIECE.finditer(text):
        function = match["function"] and match["function"][1:].strip('"')
        yield _Piece(match["function"] or match["other"], *match.span(), function)


def _braced_pieces(opening: re.Pattern[str], text: str) -> Iterator[_Piece]:
    """`opening` ends with the brace of a body, if there is one. A body that is cut short defines nothing."""
    position = 0
    while match := opening.search(text, position):
        has_body = match.lastgroup != "variable" and match[0].endswith("{")
        end = _closing(text, match.end() - 1) if has_body else match.end()
        rest = _LINE_END.match(text, end) if end else None
        position = rest.end() if rest else len(text)
        function = match["function"] if has_body and end else None
        yield _Piece(match[match.lastgroup or 0], match.start(), position, function)


def _closing(text: str, start: int) -> int | None:
    depth = 0
    for token in _BRACES.finditer(text, start):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0:
            return token.end()
    return None


def _amdgcn_pieces(text: str) -> Iterator[_Piece]:
    """Triton writes one kernel to a file."""
    for name in re.findall(r"^\s*+\.amdhsa_kernel (\S++)", text, re.MULTILINE):
        yield _Piece(name, 0, 0, name)


_SYNTAXES = {
    LLVM: _Syntax(_llvm_pieces, rf"@{_LLVM_NAME}|[#!]\d++"),
    PTX: _Syntax(lambda text: _braced_pieces(_PTX_PIECE, text), r"[\w$]++"),
    C: _Syntax(lambda text: _braced_pieces(_C_PIECE, text), r"\w++(?=\()"),
    AMDGCN: _Syntax(_amdgcn_pieces, "(?!)"),
}


def functions_in(text: str, language: Language) -> list[str]:
    return [piece.function for piece in _SYNTAXES[language].pieces(text) if piece.function]


def function_lines(text: str, language: Language) -> dict[str, range]:
    """Where each function is defined, from 0. One whose bounds the text does not mark has the whole file."""
    found, position, line = {}, 0, 0
    for piece in _SYNTAXES[language].pieces(text):
        if piece.function:
            line, position = line + text.count("\n", position, piece.start), piece.start
            found[piece.function] = range(line, line + text[piece.start : piece.stop or None].rstrip().count("\n") + 1)
    return found


def function_alone(text: str, language: Language, name: str) -> str:
    """The text without the functions, variables and metadata that this function does not lead to."""
    syntax = _SYNTAXES[language]
    pieces = list(syntax.pieces(text))
    unneeded: dict[str, list[_Piece]] = {}
    for piece in pieces:
        unneeded.setdefault(piece.symbol, []).append(piece)
    symbols = [piece.symbol for piece in pieces if piece.function == name]
    symbols += re.findall(syntax.symbol, _without(text, pieces))
    for symbol in symbols:
        for piece in unneeded.pop(symbol, ()):
            symbols += dict.fromkeys(re.findall(syntax.symbol, text[piece.start : piece.stop]))
    return _without(text, [piece for piece in pieces if piece.symbol in unneeded]).rstrip() + "\n"


def _without(text: str, pieces: list[_Piece]) -> str:
    starts = [0, *(piece.stop for piece in pieces)]
    stops = [*(piece.start for piece in pieces), len(text)]
    return "".join(text[start:stop] for start, stop in zip(starts, stops, strict=True))
