"""Counts, lists and commands in a sentence, the words for on and off, and text that is safe on a terminal."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence

# A lone surrogate stands for a byte of a file's name, and some streams write it as that byte.
_CONTROL = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_ASCII_CONTROLS = bytes([*range(9), *range(11, 32), 127])
_OFF = ("", "0", "off", "false", "no")
_ON = ("1", "on", "true", "yes")
CREDENTIALS = (
    r"(?<=://)[^/\s:]*+:(?:[^/\s]*@|(?!:|\d++/)\S*@)"
    r"|(?:(?<=http://)|(?<=https://))[^/\s]*@"
    r"|\?(?>(?:[^\s'\":]|:(?=[^\s:]))+)"
)
"""A regex for a URL's name and password, a web address's lone token, and a query. A password may hold a slash."""


def is_off(value: str) -> bool:
    return value.strip().lower() in _OFF


def is_on(value: str) -> bool:
    return value.strip().lower() in _ON


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[object], most: int = 12) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 3]}..."


def duration(seconds: float) -> str:
    if 0 < seconds < 1e-7:
        return f"{seconds * 1e9:.1f} ns" if seconds >= 1e-10 else "<0.1 ns"
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"


def percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"


def size(count: int | None) -> str:
    """`4.0 KiB`."""
    if count is None:
        return "unknown"
    power = min((count.bit_length() - 1) // 10, 5) if count else 0
    return f"{count / 1024**power:.1f} {' KMGTP'[power]}iB" if power and count.bit_length() < 900 else f"{count} B"


def metric(amount: float, unit: str = "") -> str:
    """`1.16 TFLOP`, or with no unit `240 G`."""
    rounded = float(f"{amount:.3g}")
    power = sum(rounded >= 1000**step for step in range(1, 7))
    return f"{rounded / 1000**power:g} {' kMGTPE'[power].strip()}{unit}".strip()


def printable(text: str) -> str:
    """Text from a dump with its control characters spelled out, so that it cannot drive the terminal."""
    if text.isascii() and len(text.encode().translate(None, _ASCII_CONTROLS)) == len(text):
        return text
    return re.sub(_CONTROL, lambda control: control[0].encode("unicode_escape").decode(), text)


def without_credentials(text: str) -> str:
    """Of the URLs in it."""
    return re.sub(r"(?:https?)?://\S*", lambda url: re.sub(CREDENTIALS, "", url[0]), text) if "://" in text else text


def command(*words: str | int | os.PathLike[str]) -> str:
    """A command to paste into a shell, which gives it these very words. It holds no control character.

    Pass a path as a `Path`, so that one with a leading dash is not taken for a flag.
    """
    return " ".join(map(_quoted, words))


def _quoted(word: str | int | os.PathLike[str]) -> str:
    text = str(word)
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
