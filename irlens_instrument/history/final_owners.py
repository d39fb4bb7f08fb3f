"""The source line of every statement of a compile's final IR."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import function_names, module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.history import branches
from irlens_instrument.history.hops import hops
from irlens_instrument.history.owners import Owned, with_owners
from irlens_instrument.ir.traits.mechanisms import actions_of


def final_owners(compile: Compile) -> dict[int, str]:
    """By the statements' lines. The final IR is put together from the last version of each function."""
    latest: dict[str, Iterator[Owned]] = {}
    for snapshot, owned in _owned_in_turn(compile):
        own: dict[str, list[Owned]] = {name: [] for name in function_names(snapshot)}
        for statement in owned:
            own.setdefault(statement.action.sites[0].function, []).append(statement)
        latest |= {name: iter(statements) for name, statements in own.items()}
    sites = (action.sites[0] for action in actions_of(module_of(branches.final(compile))) if action.sites)
    paired = ((site, next(latest.get(site.function, iter(())), None)) for site in sites)
    return {site.line: found.owner for site, found in paired if found and found.owner}


def _owned_in_turn(compile: Compile) -> Iterator[tuple[Snapshot, Sequence[Owned]]]:
    lowering, actions = compiler_of(compile).lowering, actions_of(module_of(compile.start))
    lines = {site.source for action in actions for site in action.sites if site.source}
    if not lines:
        return
    owned = {compile.start: with_owners(actions, (), lines, lowering)}
    yield compile.start, owned[compile.start]
    for hop in hops(compile):
        if hop.after not in owned:
            parted = hop.parted(compile)
            before = next((found for snapshot, found in reversed(owned.items()) if snapshot.same_as(hop.before)), [])
            earlier = [statement for statement in before if statement.action.sites[0].function not in parted]
            owned[hop.after] = with_owners(actions_of(module_of(hop.after)), earlier, lines, lowering)
        yield hop.after, owned[hop.after]
