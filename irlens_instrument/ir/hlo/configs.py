"""The config that an instruction runs with on a GPU: which library or emitter, and its tiles or its algorithm.

An instruction's `backend_config` and the autotuner's logs hold the same messages, as JSON and as protobuf text. So a
field's value may be a list of one, and a number may be a string.
"""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from irlens_instrument.ir.choices import Choice, Config
from irlens_instrument.ir.hlo.diff.dataflow import canonical_form
from irlens_instrument.ir.hlo.disguises import library_call, product_in, true_opcode
from irlens_instrument.ir.hlo.lineage.likeness import outline
from irlens_instrument.ir.hlo.syntax.instruction import Instruction, unquote
from irlens_instrument.ir.hlo.syntax.module import Computation
from irlens_instrument.phrases import counted

Fields = Mapping[str, Any]

NATIVE = Config("XLA's own emitter")
_UNSET = (None, "0", "false")
_NUMBERS = {"split_k": "split K", "num_ctas": "CTAs", "group_size": "groups of", "waves_per_eu": "waves"}
"""Shown from 2 on."""
_SWITCHES = {"is_tma_allowed": "TMA", "is_warp_specialization_allowed": "warp-specialized"}


def config_of(instruction: Instruction) -> Config | None:
    """None for an instruction that is neither a fusion nor a library call with a choice of algorithms."""
    try:
        fields = json.loads(unquote(instruction.attributes.get("backend_config", "{}")))
    except (ValueError, RecursionError):
        return None
    if library_call(instruction) and (gemm := message(fields, "gemm_backend_config")):
        return cublas(scalar(gemm, "selected_algorithm"))
    if library_call(instruction) and (convolution := message(fields, "cudnn_conv_backend_config")):
        return cudnn(message(convolution, "algorithm"))
    if instruction.opcode != "fusion":
        return None
    fusion = message(fields, "fusion_backend_config")
    if tiling := message(fusion, "triton_gemm_config") or message(fusion, "block_level_fusion_config"):
        return triton(tiling)
    if plan := message(fusion, "cudnn_fusion_config"):
        return cudnn({"algo_id": plan.get("plan_id")})
    return None if fusion else native(message(fields, "native_emitter_backend_config"))


def cublas(algorithm: str | None) -> Config:
    return Config("cuBLAS", f"algorithm {algorithm or 0}")


def cudnn(algorithm: Fields) -> Config:
    given = values(algorithm, "tuning_knobs")
    # JSON has a map as an object, and protobuf text as a list of pairs.
    pairs = [(scalar(pair, "key") or "0", scalar(pair, "value") or "0") for pair in given if _is_pair(pair)]
    pairs += (pair for table in given if isinstance(table, Mapping) and not _is_pair(table) for pair in table.items())
    knobs = " ".join(f"k{key}={value}" for key, value in sorted(pairs, key=lambda pair: (len(pair[0]), pair[0])))
    return Config("cuDNN", f"algorithm {scalar(algorithm, 'algo_id') or 0} {knobs}".strip())


def triton(tiling: Fields) -> Config:
    tiles = ["x".join(map(str, values(tile, "sizes"))) for tile in values(tiling, "output_tiles")]
    tiles = tiles or ["x".join(scalar(tiling, f"block_{axis}") or "?" for axis in "mnk")]
    parts = [f"tile {' and '.join(tiles)}" if any(tiles) else "no tile"]
    parts += (counted(number(tiling, f"num_{noun}s"), noun) for noun in ("warp", "stage"))
    parts += (f"{label} {number(tiling, key)}" for key, label in _NUMBERS.items() if number(tiling, key) > 1)
    parts += (label for key, label in _SWITCHES.items() if scalar(tiling, key) not in _UNSET)
    return Config("Triton", ", ".join(parts))


def native(settings: Fields) -> Config:
    unrolling = number(settings, "unroll_factor")
    return NATIVE._replace(settings=f"unrolled {unrolling} times") if unrolling else NATIVE


def choices(program: Computation) -> Iterator[Choice]:
    module = program.module
    for _, instruction in program.holding(" fusion(", " custom-call("):
        if config := config_of(instruction):
            fused = next(iter(module.callees(instruction, ("calls",))), None)
            # The matmul keeps its metadata when it leaves its fusion for a library.
            core = (fused and product_in(fused)) or instruction
            named = core if "op_name" in core.metadata else instruction
            source = module.frames.source(named)
            yield Choice(instruction.name, true_opcode(core), named.metadata.get("op_name"), source, config)


def tuning_key(computation: Computation, instruction: Instruction) -> Hashable:
    """Equal for the instructions that XLA tunes once, together."""
    callees = computation.module.callees(instruction)
    bodies = tuple(
        (str(outline(callee)), *(canonical_form(op).key for op in callee.instructions)) for callee in callees
    )
    return canonical_form(instruction).key, tuple(map(computation.shape_of, instruction.operands)), bodies


def values(fields: object, name: str) -> list[Any]:
    found = fields.get(name, []) if isinstance(fields, Mapping) else []
    return found if isinstance(found, list) else [found]


def message(fields: object, name: str) -> Fields:
    return next((value for value in values(fields, name) if isinstance(value, Mapping)), {})


def scalar(fields: object, name: str) -> str | None:
    value = next(iter(values(fields, name)), None)
    return json.dumps(value) if isinstance(value, bool | int) else value if isinstance(value, str) else None


def number(fields: object, name: str) -> int:
    text = scalar(fields, name) or ""
    return int(text) if text.isdecimal() and len(text) < 20 else 0


def _is_pair(knob: object) -> bool:
    return isinstance(knob, Mapping) and knob.keys() <= {"key", "value"} and bool(knob)
