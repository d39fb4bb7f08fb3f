"""The thunks of a GPU compile: what XLA's runtime launches for each instruction, and in which order.

`thunk_sequence*.txt` has their tree and their kernels, and `thunk_metadata.txt` their instructions.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from irlens_instrument.compilers.xla.profiles.events import Dimensions, dimensions_in
from irlens_instrument.dumps.text import read_text

COMMAND_BUFFER, CONDITIONAL, WHILE = "kCommandBuffer", "kConditional", "kWhile"

_THUNK = re.compile(r"( *)(?:(\d{1,18}): )?(k[A-Z]\w*)\s*(?:\[[^\]]*\|[^\]]*\])? ?(.*)")
_REGION = re.compile(r"( *)(condition|body|\w+_branch|branch_\d+):")
_KERNEL = re.compile(r"kernel ?= ?(?P<named>[^,\s]+)|^(?P<bare>\S+) grid: ")
_ANNOTATION = re.compile(r"profile_annotation ?= ?([^,\s]+)")
_DIMENSIONS = re.compile(r"(?:grid|blocks): [\[{]([\d, ]+)[\]}],? threads(?:/block)?: [\[{]([\d, ]+)[\]}]")
_SHARED = re.compile(r"(?:shared_memory: |shmem_bytes ?= ?)(\d{1,18})")
_METADATA = re.compile(
    r'thunk_info \{\s*(?:profile_annotation: "([^"\s]*)[^"]*"\s*)?(?:thunk_id: (\d{1,18}))?'
    r'[^{}]*\}\s*thunk_kind: "(\w+)"'
)


@dataclass(eq=False)
class Thunk:
    kind: str
    """As XLA prints it: `kCustomKernel`."""
    number: int = 0
    """XLA's id. It is 0 for one that a pass over the thunks made."""
    name: str | None = None
    """Its instruction, or for a command buffer the name that a profile gives it."""
    kernel: str | None = None
    """The kernel that XLA launches itself. Equal fusions share one, which is named after the first."""
    dimensions: Dimensions | None = None
    shared_bytes: int | None = None
    """What the launch asks for, besides the shared memory that the kernel declares itself."""
    regions: dict[str, list[Thunk]] = field(default_factory=dict)
    """The thunks inside it, by their heading: `condition`, `body`, `branch_0`, or an empty one."""

    @property
    def children(self) -> list[Thunk]:
        return [child for region in self.regions.values() for child in region]


def read_thunks(artifacts: Mapping[str, Path]) -> list[Thunk]:
    """The outermost thunks, as they run. There are none if the compile has no such files."""
    sequence = _text(artifacts, "thunk_sequence_after_thunk_passes") or _text(artifacts, "thunk_sequence")
    thunks = _tree(sequence)
    _add_names(thunks, _text(artifacts, "thunk_metadata"))
    return thunks


def walk(thunks: Sequence[Thunk]) -> Iterator[Thunk]:
    """Each thunk before those inside it."""
    waiting = list(reversed(thunks))
    while waiting:
        thunk = waiting.pop()
        yield thunk
        waiting += reversed(thunk.children)


def _text(artifacts: Mapping[str, Path], stem: str) -> str:
    path = next((path for name, path in artifacts.items() if name.startswith(f"{stem}.txt")), None)
    return read_text(path) if path else ""


def _tree(text: str) -> list[Thunk]:
    root = Thunk("")
    around = [(-1, root)]
    # No newline follows these words, so the next heading is on their line.
    for line in re.sub(r"(?<! ) *No thunks\.", "", text).splitlines():
        if heading := _REGION.fullmatch(line):
            # XLA does not indent this one heading.
            if heading[2] != "condition":
                _leave(around, len(heading[1]))
            around[-1][1].regions[heading[2]] = []
        for indent, thunk in _thunks_on(line):
            _leave(around, indent)
            regions = around[-1][1].regions
            regions.setdefault(next(reversed(regions), ""), []).append(thunk)
            around.append((indent, thunk))
    return root.children


def _leave(around: list[tuple[int, Thunk]], indent: int) -> None:
    while around[-1][0] >= indent:
        around.pop()


def _thunks_on(line: str) -> Iterator[tuple[int, Thunk]]:
    """With their indentation. The first thunk of a sequence stands on the sequence's own line."""
    indent = len(line) - len(line.lstrip(" "))
    while match := _THUNK.fullmatch(line):
        _, number, kind, line = match.groups()
        thunk = Thunk(kind, int(number or 0))
        yield indent, thunk
        if kind != "kSequential":
            _describe(thunk, line)
            return
        indent += 2


def _describe(thunk: Thunk, description: str) -> None:
    if kernel := _KERNEL.search(description):
        thunk.kernel = kernel["named"] or kernel["bare"]
    if annotation := _ANNOTATION.search(description):
        thunk.name = annotation[1]
    if launch := _DIMENSIONS.search(description):
        thunk.dimensions = dimensions_in(launch[1], launch[2])
    if shared := _SHARED.search(description):
        thunk.shared_bytes = int(shared[1])


def _add_names(thunks: Sequence[Thunk], metadata: str) -> None:
    entries = _METADATA.findall(metadata)
    names = {(int(number), kind): name for name, number, kind in entries if number}
    # Command buffers have no id, and none is inside another, so both files have them in one order.
    buffers = iter([name for name, _, kind in entries if kind == COMMAND_BUFFER])
    for thunk in walk(thunks):
        if thunk.kind == COMMAND_BUFFER:
            first = thunk.children[0].number if thunk.children else 0
            thunk.name = next(buffers, f"command_buffer_{first}")
            continue
        thunk.name = names.get((thunk.number, thunk.kind)) or thunk.name
        # The metadata leaves out the thunks that are only parts of an instruction.
        for child in thunk.regions.get("", ()):
            child.name = child.name or thunk.name
