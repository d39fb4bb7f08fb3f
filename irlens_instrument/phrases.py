"""Counts, lists and commands in a sentence."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[object], most: int = 12) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


def command(*words: str | int | os.PathLike[str]) -> str:
    """A command to paste into a shell, which gives it these very words. It holds no control character.

    Pass a path as a `Path`, so that one with a leading dash is not taken for a flag.
    """
    return " ".join(map(_quoted, words))


def _quoted(word: str | int | os.PathLike[str]) -> str:
    text = str(word) if isinstance(word, str | int) else os.fspath(word)
    # A lone dash is standard input.
    if isinstance(word, os.PathLike) and text.startswith("-") and text != "-":
        text = f"./{text}"
    if text.isprintable():
        return shlex.quote(text)
    return f"$'{''.join(map(_escaped, text))}'"


def _escaped(character: str) -> str:
    """A quote is spelled in octal too, so that a shell without `$'...'` still sees one word."""
    if character.isprintable() and character not in "'\\":
        return character
    try:
        data = os.fsencode(character)
    except UnicodeEncodeError:
        # A name from a dump need not be one that a file could have.
        data = character.encode(errors="surrogatepass")
    return "".join(f"\\{byte:03o}" for byte in data)
