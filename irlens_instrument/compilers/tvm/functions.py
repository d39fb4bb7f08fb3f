"""The functions of a TVMScript module, found without parsing it."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

from irlens_instrument.dumps.scratch import Spool
from irlens_instrument.dumps.snapshot import Snapshot

_NAME = re.compile(r"^(?: {4})?def (\w++)", re.MULTILINE)
_FUNCTION = re.compile(r"^(?= {4}@[\w.]*+(?:\(|$))", re.MULTILINE)
_KERNEL = re.compile(r'"calling_conv": (?:T\.int\d++\()?2\b')


@lru_cache(maxsize=256)
def names_in(snapshot: Snapshot) -> frozenset[str]:
    return frozenset(_NAME.findall(snapshot.text()))


def is_kernel(function: str) -> bool:
    return _KERNEL.search(function) is not None


def is_relax(function: str) -> bool:
    return function.lstrip().startswith("@R.")


def only(snapshot: Snapshot, is_kept: Callable[[str], bool], spool: Spool) -> Snapshot:
    """The module with some of its functions, as TVM would hand it to a pass."""
    head, *functions = _FUNCTION.split(snapshot.text())
    if len(kept := list(filter(is_kept, functions))) == len(functions):
        return snapshot
    text = head + ("".join(kept) or "    pass").rstrip() + "\n"
    return spool.snapshot(text, f"{snapshot.origin}, in part", snapshot.language)


def first_function(snapshot: Snapshot) -> str:
    """By which a compile is known: a Relax function before those that it calls."""
    text = snapshot.text()
    found = re.search(r"^ *+@R\.function\n *+def (\w++)", text, re.MULTILINE) or _NAME.search(text)
    return found[1] if found else "module"
