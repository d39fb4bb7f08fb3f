"""Which compile of a recording a profile ran."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from irlens_instrument.analysis.skeleton.totals import skeleton_of
from irlens_instrument.compilers.registry import COMPILERS
from irlens_instrument.compilers.timing import ProfileFiles, Timing
from irlens_instrument.dumps.choice import choice_remark, choose, matching
from irlens_instrument.dumps.model import Compile, Listing, Recording
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches


def open_profile(path: Path) -> ProfileFiles:
    """The first compiler takes any path, to say what is wrong with it, and so is asked last."""
    return next(files for compiler in reversed(list(COMPILERS)) if (files := compiler.profile(path)))


def final_timing(files: ProfileFiles, compile: Compile) -> Timing:
    return timing_of(files, compile, branches.final(compile))


def timing_of(files: ProfileFiles, compile: Compile, snapshot: Snapshot) -> Timing:
    return files.timing(compile, module_of(snapshot), skeleton_of(snapshot).roots)


def choose_profiled(
    files: ProfileFiles, recording: Recording, module: str | None, rank: int | None
) -> tuple[Listing, str | None]:
    """As `choose`, but the compile with the most time in the profile, if any has some."""
    matches = matching(recording, module, rank)
    usual, remark = choose(recording, module, rank)
    if len(matches) == 1:
        return usual, remark
    names = files.programs(usual.program)
    fitting: dict[Listing, Timing] = {}
    for listing in matches:
        if listing.program in names:
            with suppress(InputError):
                fitting[listing] = final_timing(files, listing.open())
    if not fitting:
        return usual, remark

    def merit(listing: Listing) -> tuple[float, int, int, int]:
        # Twins that the profile does not keep apart have the same time.
        found = fitting[listing]
        return round(found.seconds, 6), -len(found.doubts), -listing.process, listing.size

    chosen = max(reversed(fitting), key=merit)
    if len(fitting) == 1:
        which = "one that the profile ran"
    else:
        which = f"one with the most time of the {len(fitting)} that fit the profile"
    return chosen, choice_remark(recording, module, len(matches), which, chosen)
