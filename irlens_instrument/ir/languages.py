"""Telling which language a text is in."""

from __future__ import annotations

import re
from collections.abc import Mapping

from irlens_instrument.ir.plain import PlainText
from irlens_instrument.ir.protocol import Module

# The first line that gives a language away decides.
_SIGNS = re.compile(
    r"""^[ \t]*+(?:
        (?P<mlir>module\ ++(?:@|attributes|\{)|func\.func\ |"builtin\.module"|\#loc\d*+\ =\ loc\()
      | (?P<python>def\ \w++\(|class\ \w++[:(]|@[\w.]++[ \t]*+(?:\(|$)|\#\ from\ tvm\.script)
      | (?P<text>;\ ModuleID|\#include\ |\.version\ \d|target\ triple)
      | (?P<hlo>HloModule\s|ENTRY\s++%?[\w.-]++\s*+[({]
          |(?:%?[\w.-]++\ \{\ ++)?(?:ROOT\s++)?%?[\w.-]++\s*+=\s*+\(*+(?:pred|token|[a-z]{1,2}\d\w*+)\[)
    )""",
    re.MULTILINE | re.VERBOSE,
)


def language_of(text: str) -> str:
    sign = _SIGNS.search(text)
    return (sign and sign.lastgroup) or "text"


def parse(text: str, origin: str, sources: Mapping[int, str] | None = None) -> Module:
    """`origin` names the text in messages. `sources` maps lines to `file:line` where the text does not."""
    match language_of(text):
        case "hlo":
            from irlens_instrument.ir.hlo.language import Hlo

            return Hlo(text, origin)
        case "python":
            from irlens_instrument.ir.python.language import Script

            return Script(text, origin, sources or {})
        case "mlir":
            from irlens_instrument.ir.mlir.language import Mlir

            return Mlir(text, origin)
    return PlainText(text, origin)
