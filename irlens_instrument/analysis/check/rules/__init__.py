"""The registry of rules. The built-in ones have a file each."""

from importlib import import_module

from irlens_instrument.analysis.check.rule import Rule
from irlens_instrument.registry import Registry

_BUILT_IN = (
    "gather_then_slice",
    "reduce_in_loop",
    "invariant_collective",
    "reduce_then_slice",
    "stacked_reduce",
    "full_replication",
    "replicated_op",
    "copy_in_loop",
)
RULES = Registry("irlens.rules", Rule, (import_module(f"{__name__}.{name}").RULE for name in _BUILT_IN))
