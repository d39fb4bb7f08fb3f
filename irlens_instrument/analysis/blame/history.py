"""What a query matches before and after each change of the IR. `blame` and `check` both read this."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from irlens_instrument.analysis.scope import Scope, joined, of_text
from irlens_instrument.analysis.work import Work
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import are_comparable, function_names, module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.history import branches
from irlens_instrument.history.hops import FRONTEND, Culprit, Hop, walk
from irlens_instrument.history.owners import Owned, gained_strays, with_owners
from irlens_instrument.ir.core.calls import Entries, Entry, paths_to
from irlens_instrument.ir.protocol import Query, Site
from irlens_instrument.ir.structure import ONCE, Paths
from irlens_instrument.ir.traits.mechanisms import Action, Actions, actions_of

Sites = Sequence[Site] | None
"""None for a snapshot whose ops are not known."""

_ONCE: Paths = {ONCE: 1}


class Change(NamedTuple):
    culprit: Culprit
    before: Sites
    after: Sites
    snapshots: tuple[Snapshot, Snapshot] | None = None
    """None at the frontend and in the generated code."""
    has_strays: bool = False
    """Whether all matches are gone, and may have become statements on their buffers that have no known line."""


class _Found(NamedTuple):
    sites: Sites
    actions: Sequence[Action] | None
    scope: Scope
    entries: Mapping[str, Entries]
    uncalled: frozenset[str]


class History:
    def __init__(self, compile: Compile, query: Query, work: Work) -> None:
        self._compile, self._query = compile, query
        # A translation only respells ops, so they are followed from its output on.
        skipped = compile.translation if query.text is None else None
        start = compile.start if skipped else compile.frontend
        ends = (each for step in compile.walk() for each in (step.before, step.after))
        snapshots = list(dict.fromkeys([start, *(each for each in ends if each and each is not compile.frontend)]))
        self._found = dict(zip(snapshots, work(self._find, snapshots, [1] * len(snapshots)), strict=True))
        self._callers: dict[str, Paths] = {}
        """For a function that passes go on with, after its callers went to another branch or were compiled."""
        self._never_called = self._found[start].uncalled
        """The frontend's own private functions count once even so, or they could not be asked about."""
        actions = self._found[start].actions or ()
        self._lines = {site.source for action in actions for site in action.sites if site.source}
        self.follows_lowering = any(map(query.names_source, self._lines))
        """Whether the matches are all the statements that a source line became, whatever line they now have."""
        self._lowering = compiler_of(compile).lowering
        self._owned = {start: with_owners(actions, (), self._lines, self._lowering)}
        self.may_lack_statements = False
        """Whether a pass replaced statements of the line, and made some on their buffers that have no known line."""
        self.changes = [Change(FRONTEND, [], self._sites(start))]
        for hop in walk(compile):
            if not (skipped and skipped.after and hop.culprit.index == 1):
                change = self._change(hop, hop.parted(compile))
                self.changes += [] if hop.is_between and hop.is_idle else [change]
        self._end = branches.final(compile)
        self._last_versions: dict[str, Snapshot] = {}
        self.final = self._final(self._end)
        self.scope = joined(found.scope for found in self._found.values())

    def home(self, site: Site) -> Snapshot:
        """The text whose line a site of `final` is."""
        return self._last_versions.get(site.function, self._end)

    def _find(self, snapshot: Snapshot) -> _Found:
        module = module_of(snapshot)
        sites = module.find(self._query) if module.ops.are_known or self._query.text is not None else None
        actions = actions_of(module) if self._query.source and module.sources and module.get(Actions) else None
        return _Found(sites, actions, of_text(snapshot), module.ops.entries, module.ops.uncalled)

    def _sites(self, snapshot: Snapshot, without: Collection[str] = ()) -> Sites:
        """The matches in a snapshot, but for those in the functions `without`."""
        if snapshot not in self._found:
            self._found[snapshot] = self._find(snapshot)
        sites = self._found[snapshot].sites
        if self.follows_lowering and snapshot in self._owned and sites is not None:
            sites = [site._replace(source=each.owner) for each in self._mine(snapshot) for site in each.action.sites]
        dead = self._found[snapshot].uncalled - self._never_called - self._callers.keys()
        if not sites or not (without or self._callers or dead):
            return sites
        return [
            site._replace(nest=outer.around(site.nest), paths=paths * site.paths)
            for site in sites
            if site.function not in without and site.entry not in dead
            for outer, paths in self._callers.get(site.entry, _ONCE).items()
        ]

    def _mine(self, snapshot: Snapshot) -> Iterator[Owned]:
        """The statements that the queried line became."""
        return (each for each in self._owned.get(snapshot, ()) if each.owner and self._query.names_source(each.owner))

    def _final(self, final: Snapshot) -> Sites:
        if self.follows_lowering and final not in self._owned:
            # It is put together from the last version of each function.
            for change in self.changes:
                for snapshot in change.snapshots or ():
                    self._last_versions |= dict.fromkeys(function_names(snapshot), snapshot)
            latest = {name: self._owned.get(snapshot, ()) for name, snapshot in self._last_versions.items()}
            kept = ((name, each) for name in function_names(final) for each in latest.get(name, ()))
            self._owned[final] = [each for name, each in kept if each.action.sites[0].function == name]
        return self._sites(final)

    def _change(self, hop: Hop, without: Collection[str]) -> Change:
        culprit, before, after = hop.culprit, hop.before, hop.after
        old = self._sites(before, without)
        if before is after and not without:
            return Change(culprit, old, old, (before, after))
        if self.follows_lowering and after not in self._owned:
            earlier = [each for each in self._owned.get(before, ()) if each.action.sites[0].function not in without]
            self._owned[after] = with_owners(self._found[after].actions or (), earlier, self._lines, self._lowering)
        self._keep_callers(self._found[before].entries, self._found[after].entries)
        new = self._sites(after)
        # What a damaged text lacks was not removed.
        is_seen = all(self._found[each].scope.complete for each in (before, after)) or are_comparable(before, after)
        has_strays = self.follows_lowering and self._has_strays(before, after, old or (), new or ())
        self.may_lack_statements |= has_strays and bool(new)
        return Change(culprit, old, new if is_seen else None, (before, after), has_strays and not new)

    def _has_strays(self, before: Snapshot, after: Snapshot, old: Sequence[Site], new: Sequence[Site]) -> bool:
        """Whether statements of the line are gone, and some on their buffers that have no known line are new."""
        if not Counter(site.op for site in old) - Counter(site.op for site in new):
            return False
        buffers = frozenset(name for owned in self._mine(before) for name in owned.action.buffers)
        has_no_lines = self._found[after].actions is None
        return has_no_lines or gained_strays(buffers, self._owned.get(before, ()), self._owned.get(after, ()))

    def _keep_callers(self, before: Mapping[str, Entries], after: Mapping[str, Entries]) -> None:
        """A function runs as often as ever when its callers leave the module."""
        for name in before.keys() & after.keys():
            if Entry(name, ONCE) in after[name] and not any(entry in after for entry, _ in before[name]):
                self._callers[name] = paths_to(before[name])
