"""A whole bisection: confirm the failure, search, and confirm the cure."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from irlens_instrument.dumps.locations import holds_compiles
from irlens_instrument.dumps.unrecorded import read_unrecorded
from irlens_instrument.errors import InputError
from irlens_instrument.record.directories import new_directory
from irlens_instrument.rerun.bisect.candidates import Site, Switch, candidates
from irlens_instrument.rerun.bisect.evidence import Evidence
from irlens_instrument.rerun.bisect.runs import Command, Run, Runs
from irlens_instrument.rerun.bisect.search import Group, Search, Verdict

Outcome = Literal["found", "not-reproduced", "flaky", "no-pass"]

_FOLDER = "bisect"
_RUNS_FOR_ONE = 20
"""A cure is confirmed twice over where that stays within so many runs."""


class Blamed(NamedTuple):
    switch: Switch
    sites: Sequence[Site]
    """Several if the runs of the pass could not be told apart."""


class Cure(NamedTuple):
    parts: Sequence[Blamed]
    """Several if it takes them all."""
    workarounds: Sequence[str]
    recording: Path
    rounding: Run | None = None
    """For the likes of a fusion: the run that succeeded with it, once it could not round differently."""


@dataclass
class Bisection:
    path: Path
    """The recording of the first run."""
    outcome: Outcome
    runs: Sequence[Run]
    evidence: Evidence
    """Of the first run."""
    contradiction: Run | None = None
    """If it is flaky, the run that showed so."""
    cures: list[Cure] = field(default_factory=list)
    tried: Sequence[str] = ()
    untestable: Sequence[str] = ()
    never_skipped: Sequence[str] = ()
    settings_tried: Sequence[str] = ()


class _Flaky(Exception):
    """A run contradicted an earlier one."""

    def __init__(self, run: Run) -> None:
        self.run = run


def bisect(
    command: Command, output: Path, *, find_all: bool, progress: Callable[[Run], None], warn: Callable[[str], None]
) -> Bisection:
    """The failing run is recorded into `output`, and the logs and the cured runs into a folder in it."""
    runs = Runs(command, new_directory(output / _FOLDER), progress)
    try:
        result = _bisected(runs, _place_of_first_run(output, runs.folder), find_all=find_all)
    finally:
        if runs.has_passes_off:
            # The terminal may be gone.
            with suppress(OSError):
                warn("stopped after a run with passes off. Run the command again before you use what it saved.")
    if result.outcome == "no-pass":
        _require_full_sight(result, runs, command)
    return result


def _place_of_first_run(output: Path, folder: Path) -> Path:
    """Its compiles must not be mixed with those of another recording, or of another bisection."""
    is_shared = folder.name != _FOLDER or holds_compiles(output) or any(read_unrecorded(output))
    return new_directory(folder / "failing") if is_shared else output


def _bisected(runs: Runs, recording: Path, *, find_all: bool) -> Bisection:
    first, evidence = runs.recorded((), recording)
    result = Bisection(recording, "not-reproduced", runs.done, evidence)
    if first.verdict != "bad":
        return result
    try:
        _expect(runs.unkept(()), "bad")
        _search(result, runs, find_all=find_all)
        if runs.has_passes_off:
            _expect(runs.unkept(()), "bad")
        result.outcome = "found" if result.cures else "no-pass"
    except _Flaky as flaky:
        result.outcome, result.cures, result.contradiction = "flaky", [], flaky.run
    # What the command saves is then what it would have saved without irlens.
    if runs.has_passes_off:
        runs.unkept(())
    return result


def _require_full_sight(result: Bisection, runs: Runs, command: Command) -> None:
    """That no pass cures the failure is known only if every pass was seen."""
    first = result.runs[0]
    logs = f"The output of each run is in {first.log.parent}."
    if gaps := result.evidence.gaps or runs.unseen:
        # The first has the cause, and the last any cure that was seen.
        causes = "; ".join(dict.fromkeys([gaps[0], gaps[-1]]))
        advice = "Raise IRLENS_MAX_BYTES, or narrow the search with --only. " if "IRLENS_MAX_BYTES" in causes else ""
        raise InputError(f"cannot tell which pass is to blame: {causes}. {advice}{logs}")
    if not result.evidence.compiles:
        what = f"nothing that matches {command.only!r}" if command.only else "nothing"
        last_line = f" The first run's last line: {first.last_line}" if first.last_line else ""
        raise InputError(
            f"nothing was recorded, so there is no pass to try. The command compiled {what}, its Python lacks irlens, "
            f"or the disk is full. JAX's small eager operations need --only. {logs}{last_line}"
        )


def _search(result: Bisection, runs: Runs, *, find_all: bool) -> None:
    switches, result.never_skipped, settings = candidates(result.evidence.compiles)
    search, remaining = Search(lambda group: runs.unkept(group).verdict), switches
    while (find_all or not result.cures) and (cure := search.cure(remaining)):
        remaining = [switch for switch in remaining if all(switch.name != part.name for part in cure)]
        if result.evidence.gaps and search.is_cured_elsewhere(cure):
            titles = " and ".join(switch.title for switch in cure)
            gap = f"the failure went away without {titles}, in a part of the run that was not recorded"
            result.evidence = result.evidence._replace(gaps=[*result.evidence.gaps, gap])
            continue
        parts = [Blamed(part, _sites_to_blame(part, search) if len(cure) == 1 else part.sites) for part in cure]
        result.cures.append(_confirmed(parts, runs))
    if find_all or not result.cures:
        untestable = search.untestable(remaining)
        result.untestable = list(dict.fromkeys(switch.title for switch in untestable))
        result.tried = list(dict.fromkeys(switch.title for switch in remaining if switch not in untestable))
    # A pass that was not recorded might have cured it.
    if not result.cures and not result.evidence.gaps:
        _try_settings(result, settings, runs, find_all=find_all)


def _try_settings(result: Bisection, settings: Group, runs: Runs, *, find_all: bool) -> None:
    for setting in settings:
        verdict = runs.unkept([setting]).verdict
        if verdict == "good":
            result.cures.append(_confirmed([Blamed(setting, ())], runs))
            if not find_all:
                return
        elif verdict == "bad":
            result.settings_tried = [*result.settings_tried, setting.title]


def _cured_by_rounding(cure: Group, runs: Runs) -> Run | None:
    if not all(switch.exact_rounding for switch in cure):
        return None
    run = runs.unkept(cure[0].exact_rounding)
    return run if run.verdict == "good" and run.workarounds else None


def _sites_to_blame(switch: Switch, search: Search) -> list[Site]:
    return [site for unit in search.units_to_blame(switch) for site in switch.units[unit]]


def _confirmed(parts: Sequence[Blamed], runs: Runs) -> Cure:
    """The failure is run again after it, since a command can also stop failing for a reason of its own."""
    cure, recording = [part.switch for part in parts], new_directory(runs.folder / "cured")
    if len(runs.done) + 4 <= _RUNS_FOR_ONE:
        _expect(runs.unkept(cure), "good")
        _expect(runs.unkept(()), "bad")
    cured, evidence = runs.recorded(cure, recording)
    _expect(cured, "good")
    # A recording that was cut short may lack the compile in which the pass was off.
    if not (cured.workarounds or evidence.gaps):
        raise _Flaky(cured)
    _expect(runs.unkept(()), "bad")
    return Cure(parts, cured.workarounds, recording, _cured_by_rounding(cure, runs))


def _expect(run: Run, verdict: Verdict) -> None:
    if run.verdict != verdict:
        raise _Flaky(run)
