"""One dump of a log of MLIR's passes: its header, its IR, and what was printed after it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from irlens_instrument.compilers.logs import Section
from irlens_instrument.compilers.mlir.diagnostics import output_of
from irlens_instrument.compilers.mlir.runs import Run
from irlens_instrument.dumps.scratch import Spool
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.mlir.language import MLIR
from irlens_instrument.ir.mlir.parts import MODULE, Anchor, functions_in, root_of

HEADER = re.compile(r"// (?:-----//|\*\*\*) IR Dump (Before|After) (.*)")

_ANCHOR = re.compile(r" \('([\w.]++)' operation(?:: @(.*))?\)$")
_PASS = re.compile(r"(.*?)( Failed)?(?:: ([^{]*+).*| \(([^()]*+)\))?")
_ALIASES = r"(?>(?:[#!][\w$.-]++ = .*+(?:\n|\Z))*)"
_START = re.compile(r"(?>(?:\s*+\n|//.*+\n|[#!][\w$.-]++ = .*+\n)*)(.*+)\n?")
_END = re.compile(r"\n\}(?!.*\{ *+$).*+\n?", re.MULTILINE)
_FOOT = re.compile(rf"{_ALIASES}(?:\s*+\{{-#\s++dialect_resources(?s:.*?)#-\}}\n?)?")


def dumps_in(sections: Iterable[Section], spool: Spool) -> Iterator[Run]:
    """Each is a run with one side, or with none if it is cut short."""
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
        run = Run(name, is_failed=bool(failed), short_name=argument, anchor=anchor, functions=functions)
        run.is_whole = bool(stated) or anchor is None
        if section.header[1] == "Before" and not failed:
            run.before, run.outputs = snapshot, [output_of(rest)]
        else:
            run.after, run.later = snapshot, output_of(rest)
        yield run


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
