"""Which compile of one input is which of another. The ranks of a job are inputs too."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from irlens_instrument.dumps.model import Listing
from irlens_instrument.dumps.tuning import is_winner
from irlens_instrument.phrases import listed


class Input(NamedTuple):
    label: str
    listings: Sequence[Listing]
    lost_some: bool = False
    """Whether some compile of it could not be read."""

    @property
    def is_cut_short(self) -> bool:
        return self.lost_some or any(listing.status == "incomplete" for listing in self.listings)


Pair = Sequence[tuple[str, Listing]]
"""One compile in each of two or more inputs, with the input's label."""


class Unmatched(NamedTuple):
    sentence: str
    is_difference: bool
    """False if each input that lacks the compile was cut short."""


def pair_compiles(inputs: Sequence[Input], *, by_position: bool) -> tuple[list[Pair], list[Unmatched]]:
    """By name and by what an autotuner chose it for, and among equals by their order. `by_position` ignores both."""
    are_tuned = all(any(map(is_winner, source.listings)) for source in inputs)
    found: dict[tuple[int, Hashable], dict[int, Listing]] = {}
    places: dict[tuple[int, Hashable], tuple[int, str]] = {}
    for number, source in enumerate(inputs):
        for position, key in enumerate(_keys(source.listings, by_position, are_tuned)):
            listing = source.listings[position]
            found.setdefault(key, {})[number] = listing
            places[key] = min(places.get(key, (position, listing.name)), (position, listing.name))
    pairs: list[Pair] = []
    unmatched = []
    for key in sorted(found, key=places.__getitem__):
        present = found[key]
        if len(present) > 1:
            pairs.append([(inputs[number].label, listing) for number, listing in present.items()])
        if lacking := [each for number, each in enumerate(inputs) if number not in present]:
            name = places[key][1] + (f" (its compile {key[0]})" if key[0] > 1 and not by_position else "")
            won = _won(next(iter(present.values()))) if are_tuned else ""
            name += f" for {won}" if won else ""
            sentence = f"{name} was compiled only {_where([inputs[number].label for number in present])}"
            is_difference = not all(each.is_cut_short for each in lacking)
            unmatched.append(
                Unmatched(sentence + ("" if is_difference else "; the others were cut short"), is_difference)
            )
    return pairs, unmatched


def _keys(listings: Sequence[Listing], by_position: bool, are_tuned: bool) -> Iterator[tuple[int, Hashable]]:
    ranks = sorted({listing.process for listing in listings})
    seen: Counter[Hashable] = Counter()
    for listing in listings:
        identity = ranks.index(listing.process), None if by_position else (listing.program, are_tuned and _won(listing))
        seen[identity] += 1
        yield seen[identity], identity


def _won(listing: Listing) -> str:
    """The first of the keys for which an autotuner chose it."""
    return min(
        (measurement.key or "" for measurement in listing.invocation.measurements if measurement.chosen), default=""
    )


def _where(labels: Sequence[str]) -> str:
    if all(label.startswith("rank ") for label in labels):
        return f"on rank {listed([label.removeprefix('rank ') for label in labels])}"
    return f"in {listed(sorted(labels))}"
