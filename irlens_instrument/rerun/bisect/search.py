"""The search for a few switches that cure a failure, in as few runs as it can."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import isqrt
from typing import Literal

from irlens_instrument.rerun.bisect.candidates import Switch

Verdict = Literal["good", "bad", "untestable"]
Group = Sequence[Switch]


class Search:
    def __init__(self, run: Callable[[Group], Verdict]) -> None:
        self._run = run
        self._verdicts: dict[frozenset[Switch], Verdict] = {}

    def cure(self, switches: Group) -> Group | None:
        """Switches that cure it, of which none can be left out. None only once each has been tried alone."""
        suspects, ordinary, required = (
            [each for each in switches if each.tier == tier] for tier in ("suspect", "ordinary", "required")
        )
        likely = [*suspects, *ordinary]
        # One pass's absence can fail the command too, and so hide a cure in the same group.
        groups = [suspects, ordinary, likely, *_chunks(likely, isqrt(len(likely)) + 1), *_chunks(likely + required, 1)]
        found = next(filter(None, map(self._cure_within, filter(None, groups))), None)
        return found or next(filter(None, map(self._cure_within, self._single_runs(switches))), None)

    def units_to_blame(self, switch: Switch) -> range:
        """Of a switch that cures it alone: the first unit with which the failure is back, or those that it may be."""
        good, bad = 0, len(switch.units)
        untried = list(range(1, bad))
        while untried:
            middle = untried.pop(len(untried) // 2)
            verdict = self._test([switch.starting_at(middle)])
            good, bad = (middle, bad) if verdict == "good" else (good, middle) if verdict == "bad" else (good, bad)
            untried = [unit for unit in untried if good < unit < bad]
        return range(good, bad)

    def is_cured_elsewhere(self, cure: Group) -> bool:
        """Whether it takes none of the runs that were recorded."""
        return self._test([switch.after_its_sites() for switch in cure]) == "good"

    def untestable(self, switches: Group) -> Group:
        """Those that were tried alone, and could not be tested."""
        return [each for each in switches if self._verdicts.get(frozenset([each])) == "untestable"]

    def _test(self, group: Group) -> Verdict:
        key = frozenset(group)
        if key not in self._verdicts:
            self._verdicts[key] = self._run(group)
        return self._verdicts[key]

    def _cure_within(self, group: Group) -> Group | None:
        verdict = self._test(group)
        if verdict == "untestable":
            return self._cure_within_broken(group)
        return self._narrowed(group) if verdict == "good" else None

    def _cure_within_broken(self, group: Group) -> Group | None:
        """If the build works without the first half, what it needs is in the second, which is split untested."""
        if len(group) == 1:
            return None
        first, second = _halves(group)
        search_second = self._cure_within if self._test(first) == "untestable" else self._cure_within_broken
        return self._cure_within(first) or search_second(second)

    def _narrowed(self, cure: Group) -> Group:
        """Takes it that one switch is enough, and so tests one half of each group, until that proves wrong."""
        group = cure
        while len(group) > 1:
            first, second = _halves(group)
            verdict = self._test(first)
            if verdict == "good":
                group = cure = first
            else:
                group = second if verdict == "bad" or self._test(second) == "good" else first
        return group if self._test(group) == "good" else self._minimal(cure)

    def _minimal(self, cure: Group) -> Group:
        size = len(cure)
        while size > 1:
            size = (size + 1) // 2
            for chunk in _chunks(cure, size):
                rest = [each for each in cure if each not in chunk]
                cure = rest if rest and self._test(rest) == "good" else cure
        return cure

    def _single_runs(self, switches: Group) -> Iterator[Group]:
        """A build that needs one run of a pass may do without another."""
        for switch in self.untestable(switches):
            if switch.by_run and len(switch.sites) > 1:
                yield from ([switch.only_at(site)] for site in switch.sites)


def _halves(group: Group) -> tuple[Group, Group]:
    middle = len(group) // 2
    return group[:middle], group[middle:]


def _chunks(group: Group, size: int) -> list[Group]:
    return [group[start : start + size] for start in range(0, len(group), size)]
