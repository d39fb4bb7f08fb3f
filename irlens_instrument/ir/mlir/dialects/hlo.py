"""XLA's dialects: StableHLO and its relatives, Shardy, and that of its kernel emitters."""

from irlens_instrument.ir.core.roles import Roles

PREFIXES = ("stablehlo", "mhlo", "vhlo")

DIALECTS = (
    Roles(
        {
            "call": "composite",
            "while": "while",
            "branch": "case if",
            "once": "async_start fusion",
            "combiner": "map reduce reduce_window scatter select_and_scatter sort",
            "collective": "all_gather all_reduce all_to_all collective_broadcast collective_permute ragged_all_to_all "
            "recv reduce_scatter send",
            "matmul": "convolution dot dot_general",
            "move": "bitcast_convert broadcast_in_dim convert reshape transpose",
            "free": "constant get_tuple_element tuple",
        },
        tuple(f"{prefix}." for prefix in PREFIXES),
    ),
    Roles(
        {
            "once": "manual_computation named_computation",
            "collective": "all_gather all_reduce all_to_all collective_permute reduce_scatter",
            "free": "constant",
        },
        ("sdy.",),
    ),
    Roles({"call": "pure_call"}, ("xla.",)),
)
