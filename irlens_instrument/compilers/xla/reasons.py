"""What XLA wrote down about its decisions: the partitioner's warnings, and the log of fusion on GPU."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.dumps.text import read_text
from irlens_instrument.errors import InputError
from irlens_instrument.ir.hlo.spmd import shardings
from irlens_instrument.ir.hlo.syntax.instruction import unquote
from irlens_instrument.ir.traits.lineage import Mesh, Resharding

_MESH = re.compile(r"(?:sdy\.mesh @\w++ = |#sdy\.mesh)<\[([^\]]*+)\]|Mesh\(('[^()]*+)|\bmesh\[('[^\]]*+)\]")
_AXIS = re.compile(r"""["']([^"'\\]++)\\?["'](?:=|: )(\d{1,9})""")
_REPLICATION = re.compile(
    r"Involuntary full rematerialization.*? from sharding (\{.*?\}) to (\{.*?\}) (?:efficiently|without).*? %(\S++) = "
    r"(?:\S++ parameter\((\d++)\))?"
)
_METADATA = re.compile(r" metadata=\{.*\}(?=\})")
_STEP = re.compile(r"^  (fusion|update_priority|producer_ineligible) \{\n((?>(?:    .*+\n)*))", re.MULTILINE)
_FIELD = re.compile(r"^    (\w++): (.*+)", re.MULTILINE)


def meshes(compile: Compile) -> list[Mesh]:
    """Shardy names them in the program. For GSPMD, only the arguments' shardings do."""
    texts = [str(compile.invocation.signature or "")]
    with suppress(InputError):
        texts.append(compile.frontend.text())
    spelled = dict.fromkeys("".join(groups) for text in texts for groups in _MESH.findall(text))
    return [{name: int(size) for name, size in _AXIS.findall(each)} for each in spelled]


def partitioner_warnings(compile: Compile, step: Pass, found: Resharding, known: Sequence[Mesh]) -> Iterator[str]:
    """XLA names the producer and the sharding that it could not reach."""
    messages = (each for top in compile.passes[step.index - 1].walk() for each in top.warnings)
    for match in filter(None, map(_REPLICATION.search, dict.fromkeys([*messages, *compile.warnings]))):
        source, target = (shardings.describe(_METADATA.sub("", each), known) for each in match.group(1, 2))
        is_named = match[3] in found.partitioned_names or (match[4] is not None and match[4] == found.parameter)
        if is_named and source == found.producer.sharding:
            yield (
                f"XLA warned of an involuntary full rematerialization: it cannot go from {source} to {target} "
                f"directly, so every device gets the whole of {found.producer.what} first."
            )


def fusion_verdict(compile: Compile, name: str) -> str | None:
    """XLA weighs an instruction anew whenever a neighbour changes, so only its last word counts."""
    logs = compile.artifacts_with("fusion-log")
    verdict = None
    with suppress(InputError):
        for kind, body in _STEP.findall(read_text(compile.artifacts[logs[0]])) if logs else ():
            fields = {key: unquote(value) for key, value in _FIELD.findall(body)} if f'"{name}"' in body else {}
            if fields.get("producer_name") == name:
                verdict = _verdict(kind, fields)
            elif fields.get("fusion_name") == name:
                verdict = None
    return verdict and f"XLA's fusion log says of %{name}: {verdict}."


def _verdict(kind: str, fields: dict[str, str]) -> str | None:
    if kind == "producer_ineligible":
        return fields.get("reason", "").strip().removesuffix(".") or None
    with suppress(ValueError):
        fused, unfused = (float(fields.get(key, 0)) for key in ("us_fused", "us_unfused"))
        if kind == "update_priority" and fused > unfused:
            return f"it estimates {fused:g} microseconds fused, against {unfused:g} unfused"
    return None
