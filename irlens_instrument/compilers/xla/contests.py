"""What XLA's autotuner chose for an instruction, joined with the times in its logs.

The choice is read from the IR. The logs have one entry for each group of equal instructions that was timed.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from irlens_instrument.compilers.xla import protobuf, textproto
from irlens_instrument.compilers.xla.autotuning import BEFORE_TUNING, CHOICES, LEVEL, TIMES, holds_choices, is_for_gpu
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.dumps.text import read_text
from irlens_instrument.errors import InputError
from irlens_instrument.ir.choices import Candidate, Choice, Config, Contest
from irlens_instrument.ir.hlo import configs
from irlens_instrument.ir.hlo.configs import Fields, message, number, scalar, values
from irlens_instrument.ir.hlo.diff.dataflow import canonical_form
from irlens_instrument.ir.hlo.language import HLO
from irlens_instrument.ir.hlo.lineage.graph import instruction
from irlens_instrument.ir.hlo.module import Hlo
from irlens_instrument.ir.hlo.syntax.instruction import parse_instruction, unquote

Place = tuple[Snapshot, str]
"""An instruction, by its name."""

_NAME_FIELD = 1
"""Of an `HloInstructionProto`."""


class _Entry(NamedTuple):
    name: str
    text: str | None
    """The instruction's line, which the logs have since jax 0.11."""
    candidates: Sequence[Candidate]


def choices(compile: Compile, snapshot: Snapshot) -> list[Choice]:
    module = module_of(snapshot)
    if not (isinstance(module, Hlo) and is_for_gpu(compile)):
        return []
    programs = module.programs()
    return [choice for program in programs for choice in configs.choices(program)]


def has_times(compile: Compile) -> bool:
    return TIMES in compile.artifacts


def before_tuning(compile: Compile) -> Snapshot | None:
    path = compile.artifacts.get(BEFORE_TUNING)
    return Snapshot(str(path), path, language=HLO) if path else None


def contest(compile: Compile, before: Place | None, after: Place) -> Contest | None:
    """`before` is the instruction as the autotuner got it, if the dump shows that. None if it had no choice to make."""
    module = module_of(after[0])
    at = module.ops.graph.named(after[1]) if isinstance(module, Hlo) and is_for_gpu(compile) else None
    chosen = configs.config_of(instruction(at)) if at else None
    if chosen is None:
        return None
    try:
        entries = _entries(read_text(compile.artifacts[TIMES])) if before and TIMES in compile.artifacts else []
    except (InputError, ValueError):
        return None if chosen == configs.NATIVE else Contest(chosen, (), f"{TIMES} is damaged")
    for candidates in _timed_as(before, entries) if before and entries else ():
        found = Contest(chosen, _with_settings(candidates, chosen))
        if found.winner and found.winner.seconds is not None:
            return found
    return None if chosen == configs.NATIVE else Contest(chosen, (), _untimed_because(compile, is_seen=bool(before)))


def _untimed_because(compile: Compile, *, is_seen: bool) -> str:
    if (compile.configuration.options or {}).get(LEVEL) == "0":
        return "autotuning was off"
    if not is_seen or TIMES not in compile.artifacts:
        kept = is_seen and compile.reproducer is not None and holds_choices(compile.artifacts.get(CHOICES))
        if not kept:
            return "the dump does not have the candidates' times"
    return "XLA logged no time for it in this compile, as when a choice comes from its cache or has no rival"


def _timed_as(place: Place, entries: Sequence[_Entry]) -> Iterator[Sequence[Candidate]]:
    """The candidates of the instruction, or of one that is equal to it."""
    module = module_of(place[0])
    if not isinstance(module, Hlo) or (own := module.ops.graph.named(place[1])) is None:
        return
    key = configs.tuning_key(own[0], instruction(own))
    for entry in entries:
        at = module.ops.graph.named(entry.name)
        if at is None or instruction(at).shape != instruction(own).shape:
            continue
        # The user's own file may also hold other compiles, with the same names.
        logged = parse_instruction(entry.text) if entry.text else instruction(at)
        is_same = logged is not None and canonical_form(logged) == canonical_form(instruction(at))
        if is_same and configs.tuning_key(at[0], instruction(at)) == key:
            yield entry.candidates


def _with_settings(candidates: Sequence[Candidate], chosen: Config) -> Sequence[Candidate]:
    """Older logs name some backends without their settings. That is enough for one that has a single candidate."""
    alike = [candidate for candidate in candidates if candidate.config.backend == chosen.backend]
    if len(alike) != 1 or alike[0].config.settings:
        return candidates
    return [other._replace(config=chosen) if other is alike[0] else other for other in candidates]


@lru_cache(maxsize=1)
def _entries(printed: str) -> list[_Entry]:
    logs = textproto.parse(printed)
    entries = []
    for entry in values(logs, "instruction_profiles"):
        text = unquote(scalar(entry, "hlo_text") or "")
        tried = [*values(entry, "config_profiles"), *values(entry, "failed_configs")]
        candidates = [_candidate(message(message(one, "config"), "backend_config"), one, one) for one in tried]
        entries.append(_Entry(text.partition(" ")[0].lstrip("%"), text, _ranked(candidates)))
    for entry in values(logs, "logs"):
        candidates = [_candidate(one, one, message(one, "failure")) for one in values(entry, "results")]
        entries.append(_Entry(_older_name(entry), None, _ranked(candidates)))
    return entries


def _older_name(entry: Fields) -> str:
    """Up to jax 0.10 the logs hold the instruction as a packed message."""
    if name := scalar(entry, "fusion_name"):
        return unquote(name)
    packed = textproto.string_bytes(scalar(message(entry, "instr"), "value") or '""')
    with suppress(ValueError):
        return protobuf.text(memoryview(packed), _NAME_FIELD)
    return ""


def _candidate(config: Fields, result: Fields, failure: Fields) -> Candidate:
    if error := scalar(failure, "message") or scalar(failure, "msg") or scalar(failure, "kind"):
        return Candidate(_config(config), None, unquote(error).partition(", context: ")[0])
    time = message(result, "run_time")
    seconds = number(time, "seconds") + number(time, "nanos") / 1e9
    return Candidate(_config(config), seconds or None, None, number(result, "scratch_bytes"))


def _config(fields: Fields) -> Config:
    if "gemm" in fields:
        return configs.cublas(scalar(message(fields, "gemm"), "algorithm"))
    if "algorithm" in fields:
        return configs.cudnn(message(fields, "algorithm"))
    if tiling := message(fields, "triton") or message(fields, "block_level"):
        return configs.triton(tiling)
    name = unquote(scalar(message(fields, "other"), "name") or next(iter(fields), "unknown"))
    if "native" in name.lower():
        return configs.native(message(fields, name))
    return Config("Triton" if "block" in name.lower() else name)


def _ranked(candidates: Sequence[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: (candidate.seconds is None, candidate.seconds or 0))
