"""A compile's artifacts for the page, with the ops and the source lines that its generated code is for."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from irlens_instrument.analysis.code.index import CodeIndex, Started, code_index
from irlens_instrument.compilers.generated import KINDS, CodeFile
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.text import read_text
from irlens_instrument.errors import InputError
from irlens_instrument.ir.language import Language
from irlens_instrument.ir.languages import language_of_file
from irlens_instrument.ir.protocol import users_own
from irlens_instrument.phrases import listed
from irlens_instrument.report.viewer.places import Places
from irlens_instrument.report.viewer.store import Json, Store, differences, packed_index

_BINARY = (".o", ".so", ".pb", ".cubin", ".bc")
_MOST_IN_A_LABEL = 2


@dataclass(frozen=True)
class CodeData:
    blob: bytes
    labels: dict[str, str]
    """For each file whose name does not say which kernels it has."""


def code_data(compile: Compile) -> CodeData:
    index = code_index(compile)
    places = Places(compile)
    functions: dict[str, dict[str, tuple[str, int, int]]] = {}
    for file in (file for file in index.files if not file.is_draft):
        for name, lines in file.functions.items():
            functions.setdefault(name, {}).setdefault(file.kind, (file.name, lines.start, lines.stop))
    data = {
        "lack": index.lack and index.lack[0].upper() + index.lack[1:],
        "titles": {kind: own.title for kind, own in KINDS.items()},
        "functions": list(functions.items()),
        "kernels": index.kernels,
        "started": [_started(started, places) for started in index.started],
        "kernelsOfLines": list(index.kernels_of_lines.items()),
        "kernelsOfFunctions": list(index.kernels_of_functions.items()),
        "stacks": [(name, _stacks(stacks)) for name, stacks in index.stacks.items()],
    }
    return CodeData(packed_index(data), _labels(index))


def _started(started: Started, places: Places) -> Json:
    runner, op = started.runner, started.op
    parts = [(*place, len(part)) for part in started.parts if (place := places.of_line(part.start))]
    return {
        "name": runner.op,
        "place": op and places.of_line(op.line),
        "source": op and op.source,
        "parts": parts,
        "sources": sorted(started.sources),
        "kernels": list(dict.fromkeys(launch.kernel for launch in runner.launches)),
        "emitter": runner.emitter and str(runner.emitter),
        "library": runner.library and str(runner.library),
        "unknownBecause": runner.unknown_because,
    }


def _stacks(stacks: Mapping[int, tuple[str, ...]]) -> Json:
    numbers = dict(zip(dict.fromkeys(stacks.values()), count()))
    lines = sorted(stacks)
    return {
        "stacks": list(numbers),
        "own": list(map(users_own, numbers)),
        "lines": differences(lines),
        "of": [numbers[stacks[line]] for line in lines],
    }


def _labels(index: CodeIndex) -> dict[str, str]:
    kernels = set(index.kernels)
    return {file.name: label for file in index.files if (label := _label(file, kernels))}


def _label(file: CodeFile, kernels: Collection[str]) -> str | None:
    """`fusion_136.ptx` for `73.ptx`. Before it is optimized, a file also has the functions that a kernel calls."""
    names = [name for name in file.functions if name in kernels] or list(file.functions)
    stem, _, suffixes = file.name.partition(".")
    if not names or stem in names or any(name in file.name for name in names):
        return None
    return f"{listed(names, _MOST_IN_A_LABEL)}.{suffixes}"


def artifact_entries(compile: Compile, code: CodeData, store: Store, use: Callable[[Language], str]) -> list[Json]:
    """What is not text is only listed."""
    entries, generated = [], set(compile.code)
    names = list(dict.fromkeys([*compile.code, *compile.artifacts]))
    # A file that the compiler only numbered goes by its kernel's name, after the others.
    names.sort(key=lambda name: (name not in generated, code.labels.get(name, "") if name[:1].isdecimal() else ""))
    for name in names:
        entry: Json = {"name": name, "label": code.labels.get(name, name), "isCode": name in generated, "text": None}
        entry["language"] = use(language_of_file(name))
        if not name.endswith(_BINARY):
            with suppress(InputError):
                entry |= store.add_file(read_text(compile.artifacts[name]))
        entries.append(entry)
    return entries
