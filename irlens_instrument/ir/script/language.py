"""The declaration of Python-syntax IR."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from irlens_instrument.ir.language import NUMBER, STRING, Language, TreeStyle
from irlens_instrument.lazy import imported_on_use

_TOP = re.compile(r"^(?:(?P<head># from tvm\.script|import |from \w|@)|(?:class|def) (?P<name>\w++))", re.MULTILINE)
_FUNCTION = re.compile(r"^ *+def (\w++)", re.MULTILINE)
# A printer may be given other prefixes than `T`, `R` and `I`.
_DECLARED = (
    r"(?m)^[ \t]*+(?:# from tvm\.script|# pypto\.|@(?>(?:\w++\.)*)(?:prim_func|ir_module)\b"
    r"|@(?:\w++\.)*?(?:Tx?|R|relax|pl|tilelang)\.(?:function|program|macro|inline|jit|lazy_jit)\b)"
)
_USED = (
    r"(?<![\w.])(?:(?:Tx?|tirx?|R|relax|I)\.[\w.]++[(\[]|T\.handle\b"
    r"|pl\.(?:[A-Z]\w*+\[|MemRef\(|range\(|(?:tile|block|tensor)\.))"
)
_FOREIGN_IMPORT = r"(?m)^[ \t]*+(?:import|from(?= \S++ import)) (?!tvm|tilelang|pypto|__future__|typing)"
METADATA = r'metadata\["[^"\n]*+"\]\[\d++\]'


def spelled_out(text: str) -> dict[str, str]:
    """The values that the printer hides as `metadata[...]`, where a comment has them."""
    return dict(re.findall(rf"(?m)^# ({METADATA}) = (.*)", text))


def declares_dialect(text: str) -> bool:
    """Whether it says that it is TVM's, TileLang's or PyPTO's."""
    return re.search(_DECLARED, text) is not None


def uses_dialect(text: str) -> bool:
    """For an excerpt. In a program, `T` and `pl` may stand for any package."""
    return re.search(_USED, text) is not None and not is_program(text)


def is_program(text: str) -> bool:
    """Printed IR imports nothing but its own compiler."""
    return re.search(_FOREIGN_IMPORT, text) is not None


def _split(text: str) -> Sequence[tuple[str, str]]:
    """A module starts where the printer's header comes again, or where a name is defined again."""
    starts = [0]
    names: set[str] = set()
    head = None
    for line in _TOP.finditer(text):
        is_header = line["head"] == "# from tvm.script"
        head = line.start() if head is None else head
        if names and (is_header or line["name"] in names):
            starts.append(head)
            names.clear()
        if line["name"]:
            names.add(line["name"])
            head = None
    if len(starts) == 1:
        return [("", text)]
    parts = [text[start:stop] for start, stop in pairwise([*starts, len(text)])]
    return [(first[1] if (first := _FUNCTION.search(part)) else "", part) for part in parts]


PYTHON = Language(
    name="python",
    title="Python-syntax IR",
    suffixes=(".py",),
    signature=r"def \w++\(|class \w++[:(]|@[\w.]++[ \t]*+(?:\(|$)|# from tvm\.script",
    parse=imported_on_use("irlens_instrument.ir.script.module", "Script"),
    tree=TreeStyle(is_ordered=True),
    highlighting={
        "comment": r"#.*",
        "string": STRING,
        "keyword": r"\b(?:def|class|for|in|if|elif|else|while|with|as|return|assert|lambda|and|or|not"
        r"|True|False|None)\b",
        "type": r"@[\w.]+",
        "op": r"\b(?:[TRI]|cls|self)\.[\w.]+|\b[A-Za-z_]\w*(?=\()",
        "attribute": r"\b\w+(?==[^=])|\.\w+",
        "number": NUMBER,
        "name": r"[A-Za-z_]\w*",
    },
    comment="#",
    opening=r"# from tvm\.script|@[A-Za-z]++\.(?:ir_module|prim_func|function|program)\b",
    has_footnotes=True,
    elided=lambda text: len(set(re.findall(METADATA, text)) - spelled_out(text).keys()),
    split=_split,
)
