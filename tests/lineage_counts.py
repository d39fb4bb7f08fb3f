"""How much of a compile the lineage can follow."""

import re

from irlens_instrument.dumps.inputs import open_recording
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.history import branches
from irlens_instrument.history.hops import hops
from irlens_instrument.history.trails import trails

COLLECTIVE = re.compile(
    r"%(\S+) = .*? (?:all-gather|all-reduce|reduce-scatter|all-to-all|collective-permute)(?:-start)?\("
)


def lost_share(path):
    """Of all instructions in the final IR of the last compile."""
    compile = open_recording(path).listings[-1].open()
    module = module_of(branches.final(compile))
    found = trails(compile, hops(compile), [op.line for name in module.ops.names() for op in module.ops.named(name)])
    return sum(trail.origin is None for trail in found) / len(found)


def collectives(compile):
    """`why` for each collective of the final IR."""
    return [compile.why(name).to_json() for name in COLLECTIVE.findall(compile.final)]
