"""Reading what `TORCH_COMPILE_DEBUG=1` writes: `run_*/torchinductor/model__0_forward_1.0/`, and so for each half."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from irlens_instrument.compilers.torch.logged import Assembly, Half, Logged
from irlens_instrument.dumps.locations import COMPRESSED, contents
from irlens_instrument.dumps.model import Compile, Listing
from irlens_instrument.dumps.passes import CompileStatus
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.dumps.text import read_text
from irlens_instrument.ir.fx.graphs import BACKWARD, FORWARD

_HALF = re.compile(r"(.+)_(forward|backward|inference)_\d++\.\d++")
_ON_THE_WAY = re.compile(r"torch_compile_debug|run_\d{4}_.*|torchinductor")
_FIRST, _CODE = "fx_graph_readable.py", "output_code.py"
_LACKS = (
    "{}: TORCH_COMPILE_DEBUG writes Inductor's input and the ends of its stages, and lacks Dynamo's graph, its breaks "
    "and most passes. `irlens run` records those"
)


def read(directory: Path) -> list[Listing]:
    graphs: dict[tuple[Path, str], dict[str, Path]] = {}
    for folder in _halves(directory) if directory.is_dir() else ():
        named = _HALF.fullmatch(folder.name)
        graph, half = named.groups() if named else (folder.name, FORWARD)
        graphs.setdefault((folder.parent, graph), {})[BACKWARD if half == BACKWARD else FORWARD] = folder
    return [_listing(name, dict(sorted(halves.items(), reverse=True))) for (_, name), halves in graphs.items()]


def _halves(directory: Path) -> Iterator[Path]:
    if _file(directory, _FIRST):
        yield directory
    for name in contents(directory)[1]:
        if _ON_THE_WAY.fullmatch(name) or _HALF.fullmatch(name):
            yield from _halves(directory / name)


def _file(folder: Path, name: str) -> Path | None:
    return next((folder / own for own in contents(folder)[0] if re.fullmatch(re.escape(name) + COMPRESSED, own)), None)


def _text(folder: Path, name: str) -> str:
    return read_text(file) if (file := _file(folder, name)) else ""


def _listing(name: str, halves: dict[str, Path]) -> Listing:
    path = next(iter(halves.values()))
    status: CompileStatus = "complete" if all(_file(folder, _CODE) for folder in halves.values()) else "incomplete"
    error = None if status == "complete" else f"there is no {_CODE}"
    compile = Compile(name, path, "torch", Snapshot("", ""), status=status, error=error, missing=(_LACKS.format(path),))
    size = sum(file.stat().st_size for folder in halves.values() if (file := _file(folder, _FIRST)))
    return Listing(name, path, "torch", status, 0, size, cache(partial(_open, compile, halves)))


def _open(compile: Compile, folders: dict[str, Path]) -> Compile:
    logged = Logged(runnable=_text(compile.path, "fx_graph_runnable.py"))
    for name, folder in folders.items():
        logged.partition[name] = _text(folder, _FIRST)
        transformed = _text(folder, "fx_graph_transformed.py")
        logged.halves[name] = Half(
            [("post_grad", transformed)] if transformed else [],
            [_text(folder, f"ir_{when}_fusion.txt") for when in ("pre", "post")],
            _text(folder, _CODE) or None,
            _text(folder, "inductor_provenance_tracking_node_mappings.json"),
        )
    return Assembly(logged, str(compile.path)).completed(compile)
