"""The registry of languages, and telling which one a file is in."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import PurePath

from irlens_instrument.ir.foreign import LLVM_LOG, PRIMFN, PYTHON_SOURCE, RELAY, foreign_language
from irlens_instrument.ir.fx.language import FX
from irlens_instrument.ir.hlo.language import HLO
from irlens_instrument.ir.inductor.language import INDUCTOR
from irlens_instrument.ir.language import Language
from irlens_instrument.ir.machine.languages import AMDGCN, LLVM, PTX, SASS, C
from irlens_instrument.ir.mlir.language import MLIR
from irlens_instrument.ir.script.language import PYTHON, declares_dialect, uses_dialect
from irlens_instrument.registry import Registry

LANGUAGES = Registry(
    "irlens.languages",
    Language,
    [MLIR, LLVM_LOG, RELAY, PRIMFN, PYTHON, LLVM, C, PTX, AMDGCN, SASS, HLO, FX, INDUCTOR],
    Language.validate,
)

TEXT = Language("text", "plain text", (".txt",))
"""For a text in no known language. It still gets statuses and a text diff."""

_COMPRESSED = re.compile(r"\.(?:gz|xz|bz2|zst)$")


def language_of(text: str, file: str = "") -> Language:
    return confirmed(syntax_of(text, file), text)


def confirmed(language: Language, text: str) -> Language:
    """Much that has Python's syntax is no IR that irlens knows. What a plugin claims is its own."""
    if language not in (TEXT, PYTHON, C) or (language is PYTHON and declares_dialect(text)):
        return language
    if foreign := foreign_language(text):
        return foreign
    return PYTHON_SOURCE if language is PYTHON and not uses_dialect(text) else language


def syntax_of(text: str, file: str = "") -> Language:
    """A plugin's suffix decides. Otherwise the first line with a signature does, since people save IR by any name."""
    named = language_of_file(file)
    if named is not TEXT and named not in LANGUAGES.built_in:
        return named
    candidates = [language for language in candidates_for(file) if language.signature]
    signatures = "|".join(f"(?P<language{number}>{each.signature})" for number, each in enumerate(candidates))
    found = re.search(rf"^[ \t]*+(?:{signatures})", text, re.MULTILINE)
    return candidates[int(found.lastgroup.removeprefix("language"))] if found and found.lastgroup else TEXT


def language_of_file(file: str) -> Language:
    """By the suffix alone."""
    return next((language for language in chain([TEXT], LANGUAGES) if _suffix(file) in language.suffixes), TEXT)


def candidates_for(file: str) -> Sequence[Language]:
    return LANGUAGES.built_in if has_built_in_suffix(file) else list(LANGUAGES)


def has_built_in_suffix(file: str) -> bool:
    """No plugin is loaded for such a file, so that it opens at once."""
    return any(_suffix(file) in language.suffixes for language in LANGUAGES.built_in)


def _suffix(file: str) -> str:
    return PurePath(_COMPRESSED.sub("", file)).suffix
