"""What can be switched off in the compiles of a failing run."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.record.trials import EVERY_RUN, OTHER_COMPILES, Setting, Switches

Kind = Literal["passes", "options", "settings"]
Tier = Literal["suspect", "ordinary", "required"]


class Site(NamedTuple):
    """A run of a pass that changed the IR, or failed."""

    compile: Compile
    key: str
    """Names the compile from one run of the command to the next."""
    step: Pass
    run: int
    """How many runs of the same pass came before it in the compile."""


@dataclass(frozen=True)
class Switch:
    """A pass to skip, an option of a pass to set, or a setting that belongs to no pass."""

    kind: Kind
    name: str
    off: tuple[tuple[str, range], ...] = ((OTHER_COMPILES, EVERY_RUN),)
    """Which runs are off, by compile."""
    sites: tuple[Site, ...] = field(default=(), compare=False)
    tier: Tier = field(default="ordinary", compare=False)
    by_run: bool = field(default=False, compare=False)
    setting: Setting | None = field(default=None, compare=False)
    exact_rounding: tuple[Switch, ...] = field(default=(), compare=False)
    """For a pass that may round differently, what rules that out."""

    @property
    def title(self) -> str:
        if self.setting:
            return self.setting.title
        return self.sites[0].step.name if self.kind == "passes" else f"what {self.name} switches off"

    @property
    def is_partial(self) -> bool:
        return any(runs != EVERY_RUN for _, runs in self.off)

    @property
    def units(self) -> list[tuple[Site, ...]]:
        """Its sites, in the smallest groups that the compiler can switch off."""
        groups: dict[object, list[Site]] = {}
        for site in self.sites:
            groups.setdefault((site.key, site.run if self.by_run else None), []).append(site)
        return list(map(tuple, groups.values()))

    def starting_at(self, unit: int) -> Switch:
        """Off from one unit on. To skip that unit alone would let a later run make the same change."""
        first, earlier = self.units[unit][0], self.units[:unit]
        off = {OTHER_COMPILES: EVERY_RUN} | {each[0].key: range(0) for each in earlier}
        off[first.key] = EVERY_RUN[first.run :] if self.by_run else EVERY_RUN
        return replace(self, off=tuple(off.items()))

    def after_its_sites(self) -> Switch:
        """Off only in the runs that come after the known ones, and in other compiles."""
        later = {site.key: EVERY_RUN[site.run + 1 :] if self.by_run else range(0) for site in self.sites}
        return replace(self, off=((OTHER_COMPILES, EVERY_RUN), *later.items()))

    def only_at(self, site: Site) -> Switch:
        off = ((OTHER_COMPILES, range(0)), (site.key, range(site.run, site.run + 1)))
        return replace(self, off=off, sites=(site,))


class Candidates(NamedTuple):
    switches: Sequence[Switch]
    never_skipped: Sequence[str]
    """The names of the passes that changed the IR, and without which the code would be wrong in silence."""
    settings: Sequence[Switch]


def candidates(compiles: Sequence[Compile]) -> Candidates:
    found: dict[Switch, Switch] = {}
    never: dict[str, None] = {}
    settings: dict[Switch, None] = {}
    for compile in compiles:
        if compile.trial is None:
            continue
        offer = Switches(**compile.trial["switches"])
        settings |= dict.fromkeys(_settings(offer.settings))
        for site in _sites(compile, compile.trial["key"]):
            if re.fullmatch(offer.never, site.step.qualified_name):
                never[site.step.name] = None
            for switch in _switches(site, offer):
                known = found.get(switch, switch)
                found[switch] = replace(known, sites=(*known.sites, site))
    return Candidates(list(found.values()), list(never), list(settings))


def plan(switches: Sequence[Switch], caches: str) -> str:
    """What `record/trials.py` reads."""
    off: dict[str, dict[str, Mapping[str, list[int]]]] = {"passes": {}, "options": {}, "settings": {}}
    for switch in switches:
        off[switch.kind][switch.name] = {key: [runs.start, runs.stop] for key, runs in switch.off}
    return json.dumps({"caches": caches, **off})


def variables(switches: Sequence[Switch], inherited: Mapping[str, str]) -> dict[str, str]:
    """The command's environment."""
    environment = dict(inherited)
    for setting in filter(None, (switch.setting for switch in switches)):
        environment |= setting.variables
        for name, words in setting.additions.items():
            # Such a variable may also name a file of flags.
            if not os.path.isfile(given := environment.get(name, "")):
                environment[name] = f"{given} {words}".strip()
    return environment


def _settings(offered: Mapping[str, Setting]) -> tuple[Switch, ...]:
    """A manifest holds each as a list."""
    return tuple(Switch("settings", name, setting=Setting(*fields)) for name, fields in offered.items())


def _sites(compile: Compile, key: str) -> Iterator[Site]:
    runs: Counter[str] = Counter()
    for step in compile.walk():
        runs[step.qualified_name] += 1
        if step.kind == "real" and _did_something_itself(step):
            yield Site(compile, key, step, runs[step.qualified_name] - 1)


def _did_something_itself(step: Pass) -> bool:
    """False for a pass whose nested passes account for all that it did."""
    if step.after is None:
        return not step.nested or step.nested[-1].after is not None
    if step.before.same_as(step.after):
        return False
    inner = step.nested
    return not (
        inner and inner[-1].after and inner[0].before.same_as(step.before) and inner[-1].after.same_as(step.after)
    )


def _switches(site: Site, offer: Switches) -> Iterator[Switch]:
    name, known = site.step.qualified_name, site.compile.configuration.options or {}
    options = (each.items() for passes, each in offer.options.items() if re.fullmatch(passes, name))
    unset = [option for each in options for option, value in each if known.get(option) != json.dumps(value)]
    yield from (Switch("options", option) for option in unset)
    if re.fullmatch(offer.never, name):
        return
    tier: Tier = "ordinary"
    if site.step.after is None:
        tier = "suspect"
    elif re.fullmatch(offer.required, name):
        tier = "required"
    elif re.fullmatch(offer.suspects, name):
        tier = "suspect"
    exact_rounding = _settings(offer.exact_rounding) if re.fullmatch(offer.rounding, name) else ()
    yield Switch("passes", name, tier=tier, by_run=offer.by_run, exact_rounding=exact_rounding)
