"""XLA's dialects: StableHLO and its relatives, Shardy, and that of its kernel emitters."""

from irlens_instrument.ir.mlir.dialects.table import Dialect

PREFIXES = ("stablehlo", "mhlo", "vhlo")

DIALECTS = (
    Dialect(
        PREFIXES,
        {
            "call": "composite",
            "while": "while",
            "branch": "case if",
            "once": "async_start fusion",
            "combiner": "map reduce reduce_window scatter select_and_scatter sort",
            "collective": "all_gather all_reduce all_to_all collective_broadcast collective_permute ragged_all_to_all "
            "recv reduce_scatter send",
            "free": "constant get_tuple_element tuple",
        },
    ),
    Dialect(
        ("sdy",),
        {
            "once": "manual_computation named_computation",
            "collective": "all_gather all_reduce all_to_all collective_permute reduce_scatter",
            "free": "constant",
        },
    ),
    Dialect(("xla",), {"call": "pure_call"}),
)
