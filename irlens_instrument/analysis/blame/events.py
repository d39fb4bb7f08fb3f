"""What a change in a query's matches amounts to. An event claims only what the counts bear out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from irlens_instrument.analysis import wording
from irlens_instrument.analysis.blame.history import Change
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.history.hops import Culprit
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import Query, Site, lines_of
from irlens_instrument.ir.structure import Nest, in_branches, placements
from irlens_instrument.ir.traits.mechanisms import Actions, Mechanisms
from irlens_instrument.phrases import listed

Kind = Literal["introduced", "removed", "moved", "rearranged", "lowered", "edited", "lost"]
_NEEDED = {"matmul": "dots", "load": "loads", "store": "stores"}
Sides = tuple[Sequence[Site], Sequence[Site]]
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, kw_only=True)
class Event(Culprit):
    """A change in how often the matches run, in which loops, or what they are."""

    kind: Kind
    count_before: int
    count_after: int
    exact: bool
    """False if the counts are lower bounds."""
    sources: Sequence[str]
    place: str
    """What follows the kind in a sentence: `out of a loop (6 trips)`, `to ptx_mma`."""
    by_source: Mapping[str, int]
    """How many of the executions that came, went or were rearranged each of `sources` has."""
    without_source: int
    """How many of them have no source line."""


def event_of(change: Change, query: Query, *, follows_lowering: bool) -> Event | None:
    culprit, before, after, snapshots, has_strays = change
    if before is after or before is None or after is None:
        return None
    exact = all(site.nest.exact for site in (*before, *after))

    def event(kind: Kind, place: str, counts: Counter[str | None]) -> Event:
        by_source = {source: count for source, count in counts.most_common() if source}
        return Event(
            **vars(culprit),
            kind=kind,
            count_before=executions(before),
            count_after=executions(after),
            exact=exact,
            sources=tuple(sorted(by_source)),
            place=place,
            by_source=by_source,
            without_source=counts[None],
        )

    # When a trip count becomes known, executions jump though nothing happened. So count sites then.
    old, new = (_tally(side, lambda site: site.nest.depth, exact) for side in (before, after))
    left = [site for site in before if site.nest.depth in old - new]
    arrived = [site for site in after if site.nest.depth in new - old]
    ops = [{site.op for site in side} for side in (before, after)]
    kind: Kind
    if snapshots and query.text is None and not follows_lowering and (lower := _lowered_to(before, after, snapshots)):
        return event("lowered", f"to {listed(lower, 8)}", _surplus(before, (), exact))
    if query.source and not follows_lowering and snapshots and (stripped := _stripped(before, after, snapshots)):
        kind, place = "lost", f"among ops with no source line ({listed(stripped, 3)})"
        left = [site for site in before if site.op in stripped]
    elif (
        query.source and not follows_lowering and snapshots and (heirs := _heirs_in_kernel((before, after), snapshots))
    ):
        kind, place = "lost", f"among {heirs}"
    elif follows_lowering and ops[0] - ops[1] and ops[1] - ops[0]:
        kind, place = "lowered", f"to {listed(list(by_op(after)), 8)}"
    elif not left and not arrived:
        # The matches run as often as before, and some of them may be in another form.
        gained = Counter(by_form(after)) - Counter(by_form(before))
        had, has = ([site for site in side if site.form in gained] for side in (before, after))
        return event("lowered", _handed_to_library(gained, after), _surplus(has, had, exact)) if gained else None
    elif left and arrived and snapshots and _is_move((before, after), (left, arrived), snapshots, exact):
        is_out = max(site.nest.depth for site in left) > max(site.nest.depth for site in arrived)
        kind, place = "moved", f"out of {_loops(left)}" if is_out else f"into {_loops(arrived)}"
        if all(site.nest.depth for site in (*left, *arrived)):
            place = f"{'out' if is_out else 'in'} from {_loops(left)} to {_loops(arrived)}"
    elif old.total() == new.total() or not _came_or_went(before, after, is_gain=new.total() > old.total()):
        kind, place = "rearranged", f"as {_spread(after)}"
    else:
        is_gain = new.total() > old.total()
        changed = arrived if is_gain else left
        kind, place = "introduced" if is_gain else "removed", _inside(changed)
        if snapshots and follows_lowering and not after and _are_as_many(changed, snapshots):
            kind, place = "lost", "among ops of its kind whose line is not known"
        elif has_strays:
            kind, place = "lost", "among new ops on its buffers whose line is not known"
        elif snapshots:
            kind, place = _truer(query, (before, after), snapshots, changed, is_gain) or (kind, place)
    counts = _surplus(left, after, exact) if kind in ("removed", "lost") else _surplus(arrived, before, exact)
    counts = _surplus(after, (), exact) if kind == "rearranged" else counts or _surplus(left, after, exact)
    return event(kind, place, counts)


def _handed_to_library(gained: Mapping[str, int], after: Sequence[Site]) -> str:
    changes = []
    for form, count in gained.items():
        ops = {site.op for site in after if site.form == form}
        alike = [site for site in after if site.op in ops]
        kind = "" if len(alike) == len(after) else f" {listed(sorted(ops))}"
        changes.append(f"{count} of {executions(alike)}{kind} became {f'{form}s' if count > 1 else f'a {form}'}")
    return f"({listed(changes)})"


def by_form(sites: Sequence[Site]) -> dict[str, int]:
    """The executions of those that are library calls and the like, the most frequent first."""
    return by_op([site._replace(op=site.form) for site in sites if site.form])


def executions(sites: Sequence[Site]) -> int:
    return sum(site.executions for site in sites)


def by_op(sites: Sequence[Site]) -> dict[str, int]:
    """The executions of each op, the most frequent first."""
    counts: Counter[str] = Counter()
    for site in sites:
        counts[site.op] += site.executions
    return dict(counts.most_common())


def _came_or_went(before: Sequence[Site], after: Sequence[Site], *, is_gain: bool) -> bool:
    """Whether statements account for a change of executions. If not, the loops around them do."""
    old, new = (_tally(side, lambda site: (site.op, site.source)) for side in (before, after))
    return bool(new - old if is_gain else old - new)


def _tally(sites: Sequence[Site], key: Callable[[Site], Key], exact: bool = False) -> Counter[Key]:
    """The call paths of the sites with each key, or their executions if those are `exact`."""
    counts: Counter[Key] = Counter()
    for site in sites:
        counts[key(site)] += max(site.executions, site.paths) if exact else site.paths
    return counts


def _surplus(sites: Sequence[Site], others: Sequence[Site], exact: bool) -> Counter[str | None]:
    """By source line, how many more executions `sites` have than `others` at the same depth."""
    ours, theirs = (_tally(side, lambda site: (site.source, site.nest.depth), exact) for side in (sites, others))
    counts: Counter[str | None] = Counter()
    for (source, _), count in (ours - theirs).items():
        counts[source] += count
    return counts


def _is_move(sides: Sides, changed: Sides, snapshots: tuple[Snapshot, Snapshot], exact: bool) -> bool:
    """Whether instructions of one origin went from one depth to another, across a loop that stays."""
    old, new = (_tally(side, lambda site: site.nest.depth) for side in sides)
    if not (old - new and new - old):
        return False
    is_out = max(old - new) > max(new - old)
    gain = executions(sides[1]) - executions(sides[0])
    if exact and (gain >= 0 if is_out else gain <= 0):
        return False
    gone, come = set(_surplus(changed[0], sides[1], False)), set(_surplus(changed[1], sides[0], False))
    if gone.isdisjoint(come) and None not in gone | come:
        return False
    loops = list(map(_loop_nests, snapshots))
    inner, outer = (_tally(side, lambda site: site.nest) for side in (sides if is_out else sides[::-1]))
    crossed = (site.nest for site in changed[not is_out] if inner[site.nest] > outer[site.nest])
    return any(0 < loops[0][nest] == loops[1][nest] for nest in crossed)


def _loop_nests(snapshot: Snapshot) -> Counter[Nest]:
    """How many loops have each nest inside them."""
    module = module_of(snapshot)
    nodes = placements(module.structure() if module.ops.are_known else ())
    return Counter(placed.inner_nest for placed in nodes if placed.node.kind == "loop")


def _stripped(before: Sequence[Site], after: Sequence[Site], snapshots: tuple[Snapshot, Snapshot]) -> list[str]:
    """The ops of a source line that run as often as before, but now have no source line."""
    stripped = []
    for op in filter(None, Counter(by_op(before)) - Counter(by_op(after))):
        old, new = (module_of(side).find(Query(op=op, is_summed=True)) for side in snapshots)
        if executions(old) == executions(new) and _unplaced(new) > _unplaced(old):
            stripped.append(op)
    return stripped


def _lowered_to(before: Sequence[Site], after: Sequence[Site], snapshots: tuple[Snapshot, Snapshot]) -> list[str]:
    """The new ops on the lines of a kernel's ops that are gone, if they do the same, or spell those out."""
    kept = {(site.op, site.source) for site in after}
    gone = [site for site in before if site.source and (site.op, site.source) not in kept]
    old, new = map(module_of, snapshots) if gone else (None, None)
    if old is None or new is None or old.get(Mechanisms) is None or old.get(Actions) is not None:
        return []
    roles = {op.role for site in gone if (op := old.ops.at(site.line))} & _NEEDED.keys()
    was, has = ((module.get(Mechanisms) or Mechanisms()).is_lowered for module in (old, new))
    is_converted = has and (not was or not any(new.find(Query(op=op)) for op in {site.op for site in gone}))
    heirs: Counter[str] = Counter()
    for source in dict.fromkeys(site.source for site in gone):
        had = {site.op for site in old.find(Query(source=source))}
        for site in new.find(Query(source=source)):
            is_alike = (op := new.ops.at(site.line)) is not None and op.role in roles
            if site.op not in had and (is_alike or is_converted):
                heirs[site.op] += 1
    return [op for op, _ in heirs.most_common()]


def _heirs_in_kernel(sides: Sides, snapshots: tuple[Snapshot, Snapshot]) -> str | None:
    """The ops that may now do the work of a kernel's line."""
    modules = list(map(module_of, snapshots)) if sides[0] else []
    if not modules or not all(module.get(Mechanisms) for module in modules):
        return None
    if ops := _handed_over(sides, modules):
        return f"{ops} that have another line"
    return "the same ops of another branch" if not sides[1] and _branches_merged(sides[0], modules) else None


def _handed_over(sides: Sides, modules: Sequence[Module]) -> str | None:
    """The loads, stores or dots of a kernel's line, if it has none left and the module has no fewer.

    Passes may respell those, but must keep them while they are needed.
    """
    had, has = (
        {op.role for site in side if (op := module.ops.at(site.line))}
        for module, side in zip(modules, sides, strict=True)
    )
    for role, ops in _NEEDED.items():
        if role in had - has:
            old, new = (sum(op.role == role for op in module.ops) for module in modules)
            if new >= old:
                return ops
    return None


def _branches_merged(gone: Sequence[Site], modules: Sequence[Module]) -> bool:
    """Whether a kernel's line went from a branch as its twin left another. MLIR merges such blocks into one."""

    def templates(module: Module, lines: Iterable[int | None]) -> Counter[str]:
        ops = (module.ops.at(line) for line in set(lines) if line is not None)
        return Counter(op.template for op in ops if op and op.role not in ("free", "terminator"))

    own = templates(modules[0], (site.line for site in gone))
    were, are = (templates(module, (node.line for node in in_branches(module.structure()))) for module in modules)
    had, has = (Counter(op.template for op in module.ops) for module in modules)
    return bool(own) and all(were[each] - are[each] > count >= had[each] - has[each] for each, count in own.items())


def _are_as_many(gone: Sequence[Site], snapshots: tuple[Snapshot, Snapshot]) -> bool:
    """Whether a pass that seems to have removed statements has left as many of their kinds as there were."""
    ops = {site.op for site in gone}
    old, new = (sum(len(module_of(side).find(Query(op=op))) for op in ops) for side in snapshots)
    return new >= old > 0


def _unplaced(sites: Sequence[Site]) -> int:
    return executions([site for site in sites if site.source is None])


def _truer(
    query: Query, sides: Sides, snapshots: tuple[Snapshot, Snapshot], changed: Sequence[Site], is_gain: bool
) -> tuple[Kind, str] | None:
    """An instruction can start or stop matching a text, or lose its source line, and yet be there all along."""
    ops = {site.op for site in changed}
    if query.op is not None or "" in ops or (query.source and sides[1] and not is_gain):
        return None
    queries = [Query(op=op, is_summed=True) for op in ops]
    everything = [[site for own in queries for site in module_of(side).find(own)] for side in snapshots]
    if query.source is not None and not sides[1]:
        if ops == {"let"}:
            return "lost", "as its value was inlined or not used"
        if _unplaced(everything[1]) > _unplaced(everything[0]):
            return "lost", "among ops with no source line"
    if not everything[0] or executions(everything[0]) != executions(everything[1]):
        return None
    if query.text is None:
        return ("edited", f"existing {listed(sorted(ops), 3)} to have this source line") if is_gain else None
    what, lines = listed(sorted(ops), 3), lines_of(module_of(snapshots[is_gain]).text)
    matches = ((site.op, query.text.search(lines[site.line])) for site in changed)
    if any(match and op in match[0] for op, match in matches):
        return "edited", f"an existing {what} {'into' if is_gain else 'out of'} a match"
    if is_gain:
        return "introduced", f"by editing an existing {what}"
    return "removed", f"by editing a {what} that stays"


def _inside(sites: Sequence[Site]) -> str:
    return f"in {_loops(sites)}" if all(site.nest.depth for site in sites) else ""


def _spread(sites: Sequence[Site]) -> str:
    """`1 outside any loop and 7 in a loop (7 trips)`."""
    outside, inside = ([site for site in sites if bool(site.nest.depth) == is_in] for is_in in (False, True))
    parts = [f"{executions(outside)} outside any loop"] if outside else []
    return " and ".join([*parts, f"{executions(inside)} in {_loops(inside)}"] if inside else parts)


def _loops(sites: Sequence[Site]) -> str:
    nests = {site.nest for site in sites if site.nest.depth}
    if len(nests) > 1:
        kinds = {
            "loops": any(nest.depth > nest.regions for nest in nests),
            "regions": any(nest.regions for nest in nests),
        }
        return " and ".join(kind for kind, is_there in kinds.items() if is_there)
    return wording.place(nests.pop()).replace("while", "a loop")
