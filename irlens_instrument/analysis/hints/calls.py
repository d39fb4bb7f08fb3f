"""The hints that need no IR, since they are about how the program came to be compiled."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irlens_instrument.analysis.finding import Finding
from irlens_instrument.analysis.hints import graph_break, recompiled
from irlens_instrument.dumps.model import Listing

OF_CALLS = {hint.NAME: hint.hints for hint in (recompiled, graph_break)}


def hints_on_calls(listings: Sequence[Listing]) -> Iterator[tuple[Sequence[Listing], Finding]]:
    """Each with the compiles that it is about."""
    return (found for hints in OF_CALLS.values() for found in hints(listings))
