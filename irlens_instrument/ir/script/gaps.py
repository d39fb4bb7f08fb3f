"""The lines of Python-syntax IR that were not read, and the signs that some are missing.

Printers write text that Python would reject, so only a statement that also looks damaged counts as unread.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache

from irlens_instrument.ir.brackets import STRING, depth_change
from irlens_instrument.ir.protocol import Gap, missing, unread
from irlens_instrument.ir.script.syntax import Definition, Statement

_STRING = re.compile(STRING)
_KEYWORD = re.compile(r"\b(?:and|as|assert|class|def|elif|else|for|if|in|is|lambda|not|or|return|while|with|yield)\b")
_DAMAGE = re.compile(r"[\w)\]}] ++\w|[)\]}]\w|[-+*/%=<>&|,.]$|^[^\w@\"(\[]|[`\x00-\x08\x0b-\x1f]")
_ONLY_WORDS = re.compile(r"(?!(?:pass|break|continue|return|\.\.\.)$)[^=(\"']*+")
_IR_STATEMENT = re.compile(r"return\b|\w++\[.*\] = |(?:for|with|while|if) .*\b(?:T|R|pl)\.|(?:T|R|pl)\.\w++\(")
_NEEDS_NO_CALL = re.compile(
    r"(?:import|from|return|assert|global|del|raise) |\w++: \w++\.|(?:try|finally|except\b.*):$"
)
_PART_OF_A_STATEMENT = re.compile(r"[#@]|(?:else|try|finally|except|match|case)\b")
_HEADINGS = ("def", "class", "for", "while", "if", "elif", "with")
_LONGEST_PARSED = 20_000


def gaps(roots: Sequence[Statement], definitions: Sequence[Definition], strays: Sequence[int], text: str) -> list[Gap]:
    inside = [each for definition in definitions for each in definition.statement.walk()]
    damaged = [each for each in inside if _is_damaged(each.text)]
    found = unread([*strays, *(line for each in (*damaged, *_outside(roots)) for line in each.lines)])
    if is_cut(roots, text):
        return [*found, missing(text.rstrip().count("\n"), "the module is truncated")]
    return [*found, *_missing(definitions, inside)]


def is_cut(roots: Sequence[Statement], text: str) -> bool:
    """A text that stops between two statements is a whole program, and nothing shows that it went on."""
    last, depth = None, 0
    while code := [each for each in roots if not each.text.startswith("#")]:
        last, roots, depth = code[-1], code[-1].children, depth + 1
    if last is None:
        return True
    tail = text.rpartition("\n")[2]
    if last.opens_block or last.text.startswith("@") or _is_bare_heading(last) or (tail.isspace() and depth > 1):
        return True
    return depth > 1 and last.lines.stop > text.count("\n") and _is_damaged(last.text)


def _is_bare_heading(statement: Statement) -> bool:
    return statement.keyword in _HEADINGS and not _parses(statement.text)


def _outside(statements: Sequence[Statement]) -> Iterator[Statement]:
    """What lies outside all functions, and is not the kind of Python that a script has there."""
    for statement in statements:
        if statement.keyword == "class":
            yield from _outside(statement.children)
        elif statement.keyword != "def":
            is_fragment = _IR_STATEMENT.match(statement.text)
            yield from (each for each in statement.walk() if is_fragment or not _is_python(each.text))


def _is_python(text: str) -> bool:
    return not _is_damaged(text) and (_PART_OF_A_STATEMENT.match(text) is not None or _parses(text))


def _missing(definitions: Sequence[Definition], statements: Sequence[Statement]) -> Iterator[Gap]:
    for statement in statements:
        if statement.opens_block and not statement.children:
            yield missing(statement.lines.start, "this block is empty, so lines are missing")
        elif len(statement.children) > 1 or statement.keyword != "def":
            left_out = (each for each in statement.children if each.text == "...")
            yield from (missing(each.lines.start, "lines were left out here") for each in left_out)
    for each in definitions:
        has_result = re.search(r"\) -> R\.(?!Tuple:)", each.statement.text)
        if has_result and not any(statement.keyword == "return" for statement in each.statement.walk()):
            yield missing(each.lines.stop - 1, f"{each.name} does not return, so lines are missing")


@lru_cache(maxsize=1 << 15)
def _is_damaged(text: str) -> bool:
    if text.startswith(("#", "@")):
        return False
    code = _STRING.sub('""', text)
    if _ONLY_WORDS.fullmatch(code) and not _NEEDS_NO_CALL.match(code):
        return not (code.endswith(":") and _KEYWORD.match(code))
    if depth_change(code):
        return True
    return (
        not code.startswith("except")
        and _DAMAGE.search(_KEYWORD.sub("~", code).lstrip("~ ")) is not None
        and not _parses(text)
    )


def _parses(text: str) -> bool:
    source = re.sub(r"^elif\b", "if", text) + (" pass" if text.endswith(":") else "")
    try:
        with warnings.catch_warnings(action="ignore"):
            return len(text) > _LONGEST_PARSED or bool(ast.parse(source))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
