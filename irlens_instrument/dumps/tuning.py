"""What autotuners made of a recording's compiles: which ran, which were discarded, and for which that is unknown."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

from irlens_instrument.dumps.model import Compile, Listing

Tuned = TypeVar("Tuned", Listing, Compile)


def is_winner(compile: Listing | Compile) -> bool:
    return any(measurement.chosen for measurement in compile.invocation.measurements)


def discarded(compiles: Sequence[Tuned]) -> set[Tuned]:
    """The configs that lost every tuning which they were in, to another of these compiles.

    So where every config failed, none is discarded. Nor is a kernel that the program first compiled by itself.
    """
    measurements = [measurement for compile in compiles for measurement in compile.invocation.measurements]
    won = {measurement.id for measurement in measurements if measurement.chosen}
    # A tuning that never ended has still given up the configs that failed.
    timed = {
        measurement.id for measurement in measurements if measurement.seconds is not None and not measurement.error
    }
    losers = set()
    for compile in compiles:
        own = compile.invocation.measurements
        defeats = [entry.chosen is False and entry.id in (timed | won if entry.error else won) for entry in own]
        if own and all(defeats) and compile.invocation.config is not None:
            losers.add(compile)
    return losers


def without_discarded(listings: Sequence[Listing]) -> list[Listing]:
    losers = discarded(listings)
    return [listing for listing in listings if listing not in losers]


def winners_if_all_tuned(inputs: Sequence[Sequence[Listing]]) -> Sequence[Sequence[Listing]]:
    """For a comparison. Against an input that names no winner, each config is held against its like."""
    if all(any(map(is_winner, listings)) for listings in inputs):
        return [without_discarded(listings) for listings in inputs]
    return inputs


def contenders(listings: Sequence[Listing]) -> list[Listing]:
    """Those that may have run. Of a kernel that has a winner, no other config is one."""
    decided = {_kernel(listing) for listing in listings if is_winner(listing)}
    return [
        listing
        for listing in without_discarded(listings)
        if is_winner(listing) or listing.invocation.config is None or _kernel(listing) not in decided
    ]


def doubts(listings: Sequence[Listing], about: Iterable[Listing]) -> list[str]:
    """A sentence for each kernel among `about` that has several configs in `listings`, and no winner."""
    kernels: dict[Hashable, list[Listing]] = {}
    for listing in listings:
        if listing.invocation.config is not None:
            kernels.setdefault(_kernel(listing), []).append(listing)
    asked = dict.fromkeys(_kernel(listing) for listing in about if listing.invocation.config is not None)
    sentences = (_doubt(kernels[kernel]) for kernel in asked)
    return list(dict.fromkeys(filter(None, sentences)))


def _doubt(listings: Sequence[Listing]) -> str | None:
    count = len({str(listing.invocation.config) for listing in listings})
    if count < 2 or any(map(is_winner, listings)):
        return None
    name = listings[0].name
    measurements = [measurement for listing in listings for measurement in listing.invocation.measurements]
    if not measurements:
        return f"{name} has {count} configs, and it is not known which ran: the recording has no autotuner's result."
    if all(listing.invocation.measurements for listing in listings):
        if all(measurement.error and measurement.chosen is False for measurement in measurements):
            return f"All {count} recorded configs of {name} failed."
        if all(measurement.chosen is False for measurement in measurements):
            return f"The autotuner chose none of these {count} configs of {name}."
    return f"{name} has {count} configs, and it is not known which would have run: the tuning did not end."


def _kernel(listing: Listing) -> Hashable:
    function = (listing.invocation.signature or {}).get("function")
    return listing.process, function or listing.name
