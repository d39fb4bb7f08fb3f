"""What XLA wrote down about partitioning: the meshes, and the partitioner's warnings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.errors import InputError
from irlens_instrument.ir.hlo.spmd import shardings
from irlens_instrument.ir.traits.lineage import Mesh, Resharding

_MESH = re.compile(r"(?:sdy\.mesh @\w++ = |#sdy\.mesh)<\[([^\]]*+)\]|Mesh\(('[^()]*+)|\bmesh\[('[^\]]*+)\]")
_AXIS = re.compile(r"""["']([^"'\\]++)\\?["'](?:=|: )(\d{1,9})""")
_REPLICATION = re.compile(
    r"Involuntary full rematerialization.*? from sharding (\{.*?\}) to (\{.*?\}) (?:efficiently|without).*? %(\S++) = "
    r"(?:\S++ parameter\((\d++)\))?"
)
_METADATA = re.compile(r" metadata=\{.*\}(?=\})")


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
