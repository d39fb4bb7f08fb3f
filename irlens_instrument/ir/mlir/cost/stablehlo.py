"""StableHLO and its relatives, spelled as the HLO that they are translated to."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from math import prod

from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.cost.libraries import work_of_call
from irlens_instrument.ir.cost.products import integers
from irlens_instrument.ir.cost.rules import RULES, work_of
from irlens_instrument.ir.cost.work import Operation, Work, unknown
from irlens_instrument.ir.mlir.dialects.hlo import PREFIXES
from irlens_instrument.ir.mlir.syntax.types import arrays_in, last_type

DIALECTS = (*PREFIXES, "chlo", "sdy")

_OPCODES = {
    **dict.fromkeys(["broadcast_in_dim", "dynamic_broadcast_in_dim"], "broadcast"),
    **dict.fromkeys(["sharding_constraint", "sharding_group", "reshard", "propagation_barrier"], "bitcast"),
    "all_slice": "slice",
    "create_token": "after-all",
    "dot_general": "dot",
    "dynamic_iota": "iota",
    "optimization_barrier": "opt-barrier",
    "real_dynamic_slice": "dynamic-slice",
    "square": "multiply",
    "top_k": "topk",
}
_SIGNATURE = re.compile(r" : (\([^()]*+\)|tensor<\S++) -> (\([^()]*+\)|\S++)")
_TARGET = re.compile(r'custom_call @"?([\w.$-]++)|call_target_name = "([^"]*+)"')
_LIST = r"\[([^\[\]]*+)\]"
_PAIRED_AXES = re.compile(rf"(batch|contracting)(?:ing)?_dims = {_LIST} x {_LIST}")
_AXES = re.compile(rf"([lr]hs_(?:batch|contracting|group))(?:ing)?_dimensions = {_LIST}")
_ALGORITHM = re.compile(r"lhs_precision_type = (\w++).*?num_primitive_operations = (\d++)")
_LABELS = re.compile(rf"{_LIST}x{_LIST}->{_LIST}")
_MOST_AXES = 64
_WINDOW = {
    "size": "window_dimensions",
    "stride": "stride|window_strides",
    "pad": "pad|padding",
    "lhs_dilate": "lhs_dilat(?:e|ion)",
    "rhs_dilate": "rhs_dilat(?:e|ion)",
}


def work(name: str, text: str, operands: int, collective: str | None, combiners: Sequence[Work]) -> Work | None:
    """`operands` is how many it has."""
    opcode = collective or opcode_in_hlo(name)
    given, returned = _types(text, operands)
    if opcode == "custom-call" and (target := _TARGET.search(text)):
        config = {"backend_config": text.replace("\\22", '"')}
        return work_of_call(Operation(target[1] or target[2], given, returned, config))
    # XLA makes a transposition a matter of layout, and drops what changes nothing.
    if opcode == "transpose" or (opcode in ("broadcast", "reshape", "convert") and given[:1] == returned):
        return None
    if opcode not in RULES:
        return unknown(name)
    if applied := re.search(r" applies (\S++)", text):
        combiners = [work(applied[1], " : tensor<f32>", 2, None, ()) or unknown(applied[1])]
    attributes = _attributes(text)
    if _own_name(name) == "dot" and given:
        attributes |= {"lhs_contracting_dims": str(len(given[0].dimensions or ()) - 1), "rhs_contracting_dims": "0"}
    return work_of(Operation(opcode, given, returned, attributes, combiners))


@lru_cache(maxsize=1024)
def opcode_in_hlo(name: str) -> str:
    own = _own_name(name)
    return _OPCODES.get(own) or re.sub(r"^broadcast_", "", own).replace("_", "-")


def _own_name(name: str) -> str:
    return re.sub(r"_v\d$", "", name.partition(".")[2])


def _types(text: str, operands: int) -> tuple[Sequence[ArrayType], Sequence[ArrayType]]:
    """The short form has one type for the result and the operands, after any that differ from it."""
    if signatures := _SIGNATURE.findall(text):
        return arrays_in(signatures[-1][0]), arrays_in(signatures[-1][1])
    types = arrays_in(last_type(text))
    return (*types[:-1], *types[-1:] * (operands - len(types) + 1)), types[-1:]


def _attributes(text: str) -> dict[str, str]:
    found = {f"{name}_dims": axes for name, axes in _AXES.findall(text)}
    for name, left, right in _PAIRED_AXES.findall(text):
        found |= {f"lhs_{name}_dims": left, f"rhs_{name}_dims": right}
    found["operand_precision"] = " ".join(re.findall(r"\bHIGH(?:EST)?\b", text))
    if algorithm := _ALGORITHM.search(text):
        element, passes = algorithm.groups()
        found["algorithm"] = f"dot_{element}_{element}_f32" + ("" if passes == "1" else f"_x{passes}")
    if labels := _LABELS.search(text):
        found["dim_labels"] = "{}_{}->{}".format(*(re.sub(r"\W", "", part) for part in labels.groups()))
    found["fft_length"] = " ".join(map(str, _numbers(text, "(?:fft_)?length")))
    found["dimensions"] = "".join(re.findall(r"\bdimension = (-?\d++)", text)[:1])
    window = {key: _numbers(text, names) for key, names in _WINDOW.items()}
    # The rules need only the padding at the start of each axis.
    window["pad"] = window["pad"][::2]
    found["window"] = " ".join(f"{key}={'x'.join(map(str, numbers))}" for key, numbers in window.items() if numbers)
    return found


def _numbers(text: str, names: str) -> list[int]:
    """From a list, an `array<i64: ...>`, or a `dense<...>`, which has one number where all are equal."""
    forms = r"array<i64:([^>]*+)|dense<([^>]*+)> : tensor<([\dx]*)|(\[[\d\[\], -]*+)"
    found = re.search(rf"\b(?:{names}) = (?:{forms})", text)
    if found is None:
        return []
    numbers = integers(found[1] or found[2] or found[4] or "")
    return numbers * min(prod(integers(found[3] or "")), _MOST_AXES) if len(numbers) == 1 else numbers
