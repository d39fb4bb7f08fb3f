"""Snapshots as parsed modules. Only the last few are kept, so memory does not grow with the dump."""

from __future__ import annotations

from functools import lru_cache

from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.ir.module import Module


@lru_cache(maxsize=4)
def module_of(snapshot: Snapshot) -> Module:
    return snapshot.language.parse(snapshot.text(), snapshot.origin, snapshot.sources())


def refuse_unread(snapshot: Snapshot) -> None:
    """For a question that the text alone cannot answer."""
    if snapshot.language.is_refused:
        raise InputError(
            f"{snapshot.origin}: this is {snapshot.language.title}, which irlens does not read. "
            "`irlens diff` and `irlens show` take it as text."
        )


@lru_cache(maxsize=1024)
def function_names(snapshot: Snapshot) -> frozenset[str]:
    return frozenset(function.name for function in module_of(snapshot).functions)
