"""The registry of rules. The built-in ones have a file each."""

from irlens_instrument.analysis.check.rule import Rule
from irlens_instrument.analysis.check.rules import (
    copy_in_loop,
    full_replication,
    gather_then_slice,
    invariant_collective,
    reduce_in_loop,
    reduce_then_slice,
    replicated_op,
    stacked_reduce,
)
from irlens_instrument.registry import Registry

RULES = Registry(
    "irlens.rules",
    Rule,
    [
        gather_then_slice.RULE,
        reduce_in_loop.RULE,
        invariant_collective.RULE,
        reduce_then_slice.RULE,
        stacked_reduce.RULE,
        full_replication.RULE,
        replicated_op.RULE,
        copy_in_loop.RULE,
    ],
)
