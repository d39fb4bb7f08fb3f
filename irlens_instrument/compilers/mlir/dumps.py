"""One dump of a log of MLIR's passes: its header, its IR, and what was printed after it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from irlens_instrument.compilers.logs import Section
from irlens_instrument.compilers.mlir.diagnostics import Output, output_of
from irlens_instrument.dumps.scratch import Spool
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.mlir.language import MLIR
from irlens_instrument.ir.mlir.parts import MODULE, Anchor, functions_in, root_of

HEADER = re.compile(r"// (?:-----//|\*\*\*) IR Dump (Before|After) (.*)")

_ANCHOR = re.compile(r" \('([\w.]++)' operation(?:: @(.*))?\)$")
_PASS = re.compile(r"(.*?)( Failed)?(?:: ([^{]*+).*| \(([^()]*+)\))?")
_ALIASES = r"(?:[#!][\w$.-]++ = .*+(?:\n|\Z))*+"
_START = re.compile(r"(?:\s*+\n|//.*+\n|[#!][\w$.-]++ = .*+\n)*+(.*+)\n?")
_END = re.compile(r"\n\}(?!.*\{ *+$).*+\n?", re.MULTILINE)
_FOOT = re.compile(rf"{_ALIASES}(?:\s*+\{{-#\s++dialect_resources(?s:.*?)#-\}}\n?)?")


class Dump(NamedTuple):
    when: Literal["before", "after", "failed"]
    name: str
    """The pass's class."""
    argument: str
    """Its name on a command line."""
    anchor: Anchor | None
    """None for a pass on the whole module."""
    is_whole: bool
    """Whether the text is the whole module. If not, it is the anchor alone."""
    snapshot: Snapshot | None
    """None if it is cut short."""
    functions: Mapping[Anchor, int]
    output: Output


def dumps_in(sections: Iterable[Section], spool: Spool) -> Iterator[Dump]:
    known: dict[Snapshot, tuple[Anchor | None, Mapping[Anchor, int]]] = {}
    outer: Mapping[Anchor, int] = {}
    for section in sections:
        code, rest = _split(section.text)
        snapshot = spool.snapshot(code, section.origin, MLIR) if code else None
        if snapshot and snapshot not in known:
            known[snapshot] = root_of(code), functions_in(code)
        root, functions = known[snapshot] if snapshot else (None, {})
        title = re.sub(r" (?://----- //|\*\*\*)", "", section.header[2]).rstrip()
        if stated := _ANCHOR.search(title):
            title = title[: stated.start()]
            anchor = Anchor(stated[1], stated[2]) if root and Anchor(stated[1], stated[2]) != root else None
        else:
            anchor = root if root and root.op != MODULE else _inner_module(root, functions, outer)
        outer = functions if anchor is None else outer
        name, failed, new, old = parts.groups("") if (parts := _PASS.fullmatch(title)) else (title, "", "", "")
        argument = name.rpartition("::")[2] if (new or old or "unknown<").startswith("unknown<") else new or old
        when: Literal["before", "after", "failed"] = "before" if section.header[1] == "Before" else "after"
        is_whole = bool(stated) or anchor is None
        yield Dump("failed" if failed else when, name, argument, anchor, is_whole, snapshot, functions, output_of(rest))


def _split(text: str) -> tuple[str, str]:
    """The printed operation with its aliases, and what follows it. The first is empty if the operation does not end."""
    start = _START.match(text)
    assert start is not None
    end = _END.search(text, start.end() - 1) if start[1].rstrip().endswith("{") else start
    if end is None or not start[1].strip() or start[1][0] in "#!":
        return "", text
    foot = _FOOT.match(text, end.end())
    stop = foot.end() if foot else end.end()
    return text[:stop].strip("\n") + "\n", text[stop:]


def _inner_module(root: Anchor | None, functions: Mapping[Anchor, int], outer: Mapping[Anchor, int]) -> Anchor | None:
    """A module that is nested in another prints as the outer one does. Its functions lay deep in the last of those."""
    depths = {each.symbol: depth for each, depth in outer.items()}
    shared = [each.symbol for each, depth in functions.items() if depths.get(each.symbol, 0) > depth]
    is_inner = root and shared and all(depths.get(each.symbol, depth + 1) > depth for each, depth in functions.items())
    return Anchor(MODULE, root.symbol or shared[0]) if root and is_inner else None
