"""The declaration of MLIR."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from irlens_instrument.ir.language import NUMBER, STRING, Language, TreeStyle
from irlens_instrument.ir.mlir.elision import DIGEST, ELIDED
from irlens_instrument.lazy import imported_on_use

_TOP = (
    r'(?m)^(?:(?P<separator>// -----)|(?P<alias>[#!][\w.$-]++) = |(?P<module>(?:builtin\.)?module\b|"builtin\.module")'
    r'|(?:(?:\w++\.)?func (?>(?:\w++ )*)@|"\w++\.func".*\bsym_name = )(?P<function>"[^"]*+"|[\w.$-]++))'
)
_COMPILERS = {"xla": "stablehlo|mhlo|chlo|sdy|xla", "triton": "tt", "mosaic": "tpu"}
_NAME = r'(?m)^// -----// IR Dump (.*?) //-----|^module @"?([\w.$-]++)'


def _split(text: str) -> Sequence[tuple[str, str]]:
    """A module starts after a separator, as in a log of passes, or where something is defined again."""
    starts, has_code = [0], False
    defined: set[str] = set()
    aliases = None
    for line in re.finditer(_TOP, text):
        name = line["alias"] or line["function"] or (line["module"] and "module")
        # The aliases of locations can follow their module, and all others come before it.
        if aliases is None and line["alias"] and not line["alias"].startswith("#loc"):
            aliases = line.start()
        # Two modules that are nested in one may each have a function of the same name.
        is_again = name in defined and not (line["function"] and "module" in defined)
        if has_code and (line["separator"] or is_again):
            starts.append(line.start() if aliases is None else aliases)
            defined.clear()
            has_code = False
        defined.add(name)
        if line["module"] or line["function"]:
            has_code, aliases = True, None
    if not has_code and len(starts) > 1 and not text[starts[-1] :].partition("\n")[2].strip():
        starts.pop()
    if len(starts) == 1:
        return [("", text)]
    parts = [text[start:stop] for start, stop in pairwise([*starts, len(text)])]
    return [(name[1] or name[2] if (name := re.search(_NAME, part)) else "", part) for part in parts]


def _compiler_of(text: str) -> str:
    """Many compilers use MLIR, and each has dialects of its own."""
    found = (name for name, dialects in _COMPILERS.items() if re.search(rf'[\s"#](?:{dialects})\.[a-z]', text))
    return next(found, "unknown")


MLIR = Language(
    name="mlir",
    title="MLIR",
    suffixes=(".mlir", ".ttir", ".ttgir"),
    signature=r'(?:builtin\.)?module ++(?:@|attributes|\{)|(?:\w++\.)?func (?>(?:\w++ )*)@|"\w++\.(?:module|func)"\('
    r"|// (?:-----//|\*\*\*) IR Dump |[#!]\w++ = (?:loc\(|affine_|[#!]\w++\.)|%[\w.:]++ = \"?[a-z_]++\.[a-z_]",
    parse=imported_on_use("irlens_instrument.ir.mlir.module", "Mlir"),
    tree=TreeStyle(is_ordered=False, totals=("communication", "computation")),
    highlighting={
        "comment": r'//.*|^#loc.*|\bloc\((?:"[^"]*"|[^()"]|\((?:"[^"]*"|[^()"])*\))*\)',
        "op": r'(?<=^\s{0,200}(?:%[^=]{1,200}= )?)(?:"[\w.]+"(?=\()|[a-z_][\w.]*)',
        "string": STRING,
        "name": r"[%^][\w.$-]+",
        "attribute": r"[@#][\w.$-]+|\b[\w.]+(?= = )",
        "type": r"![\w.]+|\b(?:tensor|tuple|memref|vector|complex|index|(?:[\d?]+x)*(?:[us]?i|b?f)\d\w*)\b",
        "number": NUMBER,
    },
    opening=r'#loc\d*+ = loc\(|[#!]\w++ = (?:affine_|[#!]\w++\.)|module (?:@[\w"]|attributes \{|\{$)|"builtin\.module"'
    r"|// -----// IR Dump ",
    elided=lambda text: max(0, text.count(ELIDED) - text.count("\n" + DIGEST)),
    positions=imported_on_use("irlens_instrument.ir.mlir.syntax.locations", "positions_in"),
    split=_split,
    compiler_of=_compiler_of,
)
