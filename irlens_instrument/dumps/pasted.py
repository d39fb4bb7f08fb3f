"""Finding the modules in a file, also where they were pasted: in a log, a Markdown fence, a quotation or a string.

Only what a parser rejects is ever dropped, and only if it does not look like IR.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.ir.language import Language
from irlens_instrument.ir.languages import TEXT, candidates_for, confirmed, syntax_of
from irlens_instrument.ir.matching.textual import outside

# A chat lets a fence share its line with the code.
_FENCE = r"(?m)^[ \t>]*+(?:```++|~~~++)(?:[ \t]*+[\w+-]*+[ \t]*+$\n?)?"
_FENCE_AFTER_CODE = r"(?m)(?<=[^\s`>])[ \t]*+```[ \t]*+$"
_PROMPT = r"(?m)^\n?In \[\d*+\]:.*+\n?|^Out\[\d++\]: ?\n?"
_COLOUR = r"\x1b\[[\d;]*+[mK]"
_LOOKS_LIKE_IR = (
    r"^\s*+(?:(?:ROOT )?[\w.-]++(?:\[.*\])? = |[%})@]|ENTRY\s|\d++ [{\"]|#loc|def \w++\(|return \w++$)"
    r"|\w\[[\d,]*+\]|\b(?:T|R|pl)\.\w++\(|%[\w.]++ = |tensor<|\{$|^\S*[^\[\s]\]$|\w\[\w++, |\] [-+*/=] |=True\)"
    r"|^\W*?(?:\.\.\.|…|<snip)|\btruncated\b"
)


class Piece(NamedTuple):
    """One module of a file."""

    name: str
    snapshot: Snapshot
    rank: int = 0


def modules_in(text: str, origin: str, file: str) -> list[Piece]:
    """There is always one. A text that is valid as it stands, or that holds no IR, is left as it is."""
    pieces = _pieces(text, origin, file)
    languages = [confirmed(piece.snapshot.language, piece.snapshot.text()) for piece in pieces]
    if all(language is not piece.snapshot.language for language, piece in zip(languages, pieces, strict=True)):
        # What is no IR has no modules to be cut into, and a text diff must see all of it.
        whole = confirmed(pieces[0].snapshot.language, text)
        return [Piece("", Snapshot(origin, text, language=whole if whole.is_refused else languages[0]))]
    for language, piece in zip(languages, pieces, strict=True):
        piece.snapshot.language = piece.snapshot.declared_language = language
    return pieces


def _pieces(text: str, origin: str, file: str) -> list[Piece]:
    plain = _split(text, syntax_of(text, file), origin)
    if all(_is_valid(piece.snapshot) for piece in plain):
        return plain
    # What looked like the first line of IR may be in a string or a comment of another language.
    for language in candidates_for(file):
        if language.opening and re.search(rf"(?m)^[ \t]*+(?:{language.signature})", text):
            other = _split(text, language, origin) if language is not plain[0].snapshot.language else []
            if other and all(_is_valid(piece.snapshot) for piece in other):
                return other
    return _unwrapped(_unquoted(re.sub(_PROMPT, "", re.sub(_COLOUR, "", text))), origin, file) or plain


def _split(text: str, language: Language, origin: str, rank: int = 0) -> list[Piece]:
    if language.opening and re.match(r"\n*+[ \t]", text):
        text = textwrap.dedent(text)
    return [Piece(name, Snapshot(origin, part, language=language), rank) for name, part in language.split(text)]


def _is_valid(snapshot: Snapshot) -> bool:
    with suppress(InputError):
        return snapshot.language is not TEXT and not any(gap.lines for gap in module_of(snapshot).gaps)
    return False


def _unquoted(text: str) -> str:
    """A notebook shows `as_text()` as a string literal."""
    literal = text.strip()
    if "\n" not in literal and re.match("b?['\"]", literal):
        import ast
        import warnings

        with suppress(SyntaxError, ValueError, MemoryError, RecursionError), warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(literal.removeprefix("b"))
            return value if isinstance(value, str) else text
    return text


def _unwrapped(text: str, origin: str, file: str) -> list[Piece]:
    from irlens_instrument.dumps.prefixes import streams

    languages = [language for language in candidates_for(file) if language.opening]
    opening = re.compile(rf"(?<![^\s\]>|:])(?:{'|'.join(str(each.opening) for each in languages)})", re.MULTILINE)
    written, unread = streams(text, opening)
    blocks = [
        (rank, block, syntax_of(block, file))
        for stream, rank in written
        for fenced in re.split(_FENCE, re.sub(_FENCE_AFTER_CODE, "\n```", stream))
        for block in _by_language(fenced, languages)
    ]
    # Beside a module with a proper start, code in another language is a script or a command that goes with it.
    opened = {language for _, block, language in blocks if opening.search(block)}
    pieces: list[Piece] = []
    for rank, block, language in blocks:
        is_fragment = len(written) > 1 and block in written[-1].text and not opening.search(block)
        if language in (opened or languages) and not is_fragment:
            pieces += _split(_without_prose(block, language, origin), language, origin, rank)
        elif language is TEXT or language in opened:
            unread += filter(re.compile(_LOOKS_LIKE_IR).search, block.split("\n"))
    for piece in pieces:
        piece.snapshot.unread = unread
    return pieces


def _by_language(text: str, languages: Sequence[Language]) -> Iterator[str]:
    """Cut where a module in another language starts, and take off the indentation of each module's first line."""
    pattern = "|".join(f"(?P<language{number}>{each.opening})" for number, each in enumerate(languages))
    openings = re.finditer(rf"^([ \t]*+)(?:{pattern})", text, re.MULTILINE)
    firsts = [next(group) for _, group in groupby(openings, key=lambda opening: opening.lastgroup)]
    starts = [0, *(first.start() for first in firsts[1:])]
    for first, start, stop in zip(firsts, starts, [*starts[1:], len(text)], strict=False):
        yield re.sub(rf"(?m)^{first[1]}", "", text[start:stop]) if first[1] else text[start:stop]
    if not firsts:
        yield text


def _without_prose(text: str, language: Language, origin: str) -> str:
    """Drop what the parser cannot read between and around the functions, unless it looks like IR."""
    kept = []
    for _, part in language.split(text):
        lines = part.split("\n")
        with suppress(InputError):
            module = language.parse(part, origin, {})
            rejected = {line for gap in module.gaps for line in gap.lines} & set(outside(module.functions, len(lines)))
            prose = {line for line in rejected if not re.search(_LOOKS_LIKE_IR, lines[line])}
            lines = [line for number, line in enumerate(lines) if number not in prose]
        kept.append("\n".join(lines).lstrip("\n"))
    return "".join(kept)
