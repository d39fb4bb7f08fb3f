"""Which compiles of a recording `--module` and `--rank` pick."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from irlens_instrument.dumps.model import Compile, Listing, Recording
from irlens_instrument.dumps.source_text import positions
from irlens_instrument.dumps.tuning import contenders, doubts, is_winner
from irlens_instrument.dumps.unrecorded import Unrecorded
from irlens_instrument.errors import InputError
from irlens_instrument.ir.protocol import Query
from irlens_instrument.phrases import command, listed

Needs = Callable[[Listing], int]
"""The bytes of memory that a compile needs, or 0."""


def choose(
    recording: Recording, module: str | None, rank: int | None, needs: Needs | None = None
) -> tuple[Listing, str | None]:
    """The compile that `--module` and `--rank` pick, and a note if there was more than one."""
    matches = matching(recording, module, rank)
    candidates = contenders(matches)
    weights = {listing: needs(listing) if needs and len(candidates) > 1 else 0 for listing in candidates}
    # Among equals: the lowest rank, which has every pass, and then the latest.
    chosen = max(reversed(candidates), key=lambda listing: (weights[listing], listing.size, -listing.process))
    alike = [listing for listing in reversed(candidates) if _alike(listing, chosen)]
    chosen = min(alike, key=lambda listing: listing.process)
    if len(matches) == 1:
        return chosen, None
    which = "one that needs the most memory" if weights[chosen] else "largest"
    if is_winner(chosen):
        which = "config that the autotuner chose" if len(candidates) == 1 else f"{which} of the autotuners' winners"
    elif len(candidates) < len(matches):
        which += " apart from the configs that an autotuner passed over"
    remark = choice_remark(recording, module, len(matches), which, chosen)
    return chosen, " ".join([remark, *doubts(matches, [chosen])])


def choice_remark(recording: Recording, module: str | None, matches: int, which: str, chosen: Listing) -> str:
    number = recording.listings.index(chosen) + 1
    return (
        f"{recording.path} holds {matches} compiles{'' if module is None else ' that match'}; this is the "
        f"{which}, {number} ({chosen.name}). `irlens list` shows them all, and --module picks one."
    )


def choose_for_line(
    source: str, recording: Recording, module: str | None, rank: int | None
) -> tuple[Listing, str | None]:
    """As `choose`, for a question about a `FILE:LINE`. It takes another compile if only that has the line."""
    chosen, remark = choose(recording, module, rank)
    children = [listing for listing in recording.listings if listing.parent and recording.parent_of(listing) is chosen]
    query = Query(source=source)
    siblings = matching(recording, module, rank)
    if not (children or siblings[1:]) or _names_line(chosen, query):
        return chosen, remark
    if others := [listing for listing in reversed(siblings) if _names_line(listing, query)]:
        chosen = max(others, key=lambda listing: (listing.size, -listing.process))
        return chosen, choice_remark(recording, module, len(siblings), f"largest that has {source}", chosen)
    holders = [child for child in children if _names_line(child, query)]
    if not holders:
        return chosen, remark
    first, *rest = (f"{recording.listings.index(child) + 1} ({child.name})" for child in holders)
    also = f" It is also in {listed(rest)}, which --module picks." if rest else ""
    return holders[0], f"{source} is in a kernel of {chosen.name}, compile {first}.{also}"


def _names_line(listing: Listing, query: Query) -> bool:
    try:
        return any(map(query.names_source, positions(listing.open().frontend)))
    except InputError:
        return False


def matching(
    recording: Recording, module: str | None, rank: int | None, *, with_children: bool = False
) -> Sequence[Listing]:
    """A compile stands for its children, which are part of its program. `with_children` lists them beside it."""
    listings: Sequence[Listing] = recording.listings
    if module is not None:
        listings = [each for number, each in enumerate(listings, 1) if _is_named(each, number, module)]
        if not listings:
            choices = [f"{number} ({each.name})" for number, each in enumerate(recording.listings, 1)]
            raise InputError(f"{recording.path}: no compile matches {module!r}. It has {listed(choices)}.")
    if rank is not None:
        ranks = sorted({each.process for each in listings})
        listings = [each for each in listings if each.process == rank]
        if not listings:
            raise InputError(f"{recording.path}: no such compile on rank {rank}, only on {listed(ranks)}.")
    picked = {(listing.path, listing.name) for listing in listings}
    children = {listing for listing in recording.listings if listing.parent and listing.parent[:2] in picked}
    if with_children:
        wanted = children.union(listings)
        return [listing for listing in recording.listings if listing in wanted]
    # A damaged dump may name itself as its parent.
    return [listing for listing in listings if listing not in children] or listings


def narrowed(recording: Recording, module: str | None, rank: int | None) -> Recording:
    """The recording, with only those of its unrecorded compiles that `--module` and `--rank` might have picked."""

    def is_picked(compile: Unrecorded) -> bool:
        if module is not None and module.isdecimal():
            return False
        if compile.name is None:
            return True
        return rank in (None, compile.process) and (module is None or _matches(compile.name, module))

    return replace(recording, unrecorded=tuple(filter(is_picked, recording.unrecorded)))


def how_to_replay(recording: Recording, listing: Listing, compile: Compile) -> list[str]:
    """A sentence with the command that supplies its passes, if it lacks them and there is one."""
    if compile.level != "final" or compile.reproducer is None:
        return []
    module = ["--module", str(recording.listings.index(listing) + 1)] if len(recording.listings) > 1 else []
    replay = command("irlens", "replay", recording.path, *module)
    return [f"{compile.name} was recorded without its passes. `{replay}` supplies them."]


def _alike(one: Listing, other: Listing) -> bool:
    return one is other or (one.name == other.name and one.process != other.process)


def _is_named(listing: Listing, number: int, pattern: str) -> bool:
    if pattern.isdecimal():
        return pattern.lstrip("0") == str(number)
    return _matches(listing.name, pattern) or _matches(listing.path.name, pattern)


def _matches(name: str, pattern: str) -> bool:
    return any(form == pattern or fnmatchcase(form, pattern) for form in (name, name.removeprefix("jit_")))
