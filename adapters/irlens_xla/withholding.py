"""Taking a module's large constants out of the files that XLA has dumped.

A snapshot leaves them out by itself. Shardy's MLIR and the log of fusion have them, and so has the code of a kernel
that XLA built them into. Once LLVM has optimized such a kernel, its values can be in any instruction, so only a digest
of that code is kept. So it is for a file of any kind that is not known.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from irlens.plugin import digest, without_constants_in_code, without_constants_in_ir, xla_dump

_CODE = re.compile(r"(?P<kernel>.*?)\.(?P<form>ir-no-opt\.ll|ir-with-opt\.ll|ptx|o)")
_UNOPTIMIZED = "ir-no-opt.ll"
_TEXTS = (".txt", ".pbtxt", ".mlir", ".log")


def withhold_constants(files: Iterable[Path], harmless: str) -> list[Path]:
    """Rewrite the files in place. Returns those of which only a digest is left."""
    code: dict[Path, re.Match[str]] = {}
    withheld = []
    for path in files:
        if match := _CODE.fullmatch(path.name.replace(".obj-file.", ".")):
            code[path] = match
        elif re.search(harmless, path.name):
            continue
        elif path.suffix in _TEXTS:
            _rewrite(path, without_constants_in_ir)
        else:
            withheld.append(path)
    withheld += _clear_code(code)
    for path in withheld:
        _replace(path, f"; Left out, since it may hold a large constant. {digest(path.read_bytes())}\n")
    return withheld


def _clear_code(code: dict[Path, re.Match[str]]) -> list[Path]:
    """Returns the files that cannot be cleared. A kernel's unoptimized IR tells whether it has a constant."""
    has_constant, uses_constant = {}, {}
    for path, name in code.items():
        if name["form"] == _UNOPTIMIZED:
            cleared = _rewrite(path, without_constants_in_code)
            has_constant[name["kernel"]] = cleared is not None
            # On a GPU the constants have a module of their own, with no function.
            uses_constant[name["kernel"]] = cleared is not None and "\ndefine " in cleared
    withheld = []
    for path, name in code.items():
        if name["form"] == _UNOPTIMIZED:
            continue
        facts = has_constant if name["form"] == "o" else uses_constant
        # A module may have been split after it was dumped.
        if facts.get(name["kernel"], not facts or any(facts.values())):
            withheld.append(path)
        elif name["form"] != "o":
            _rewrite(path, without_constants_in_code)
    return withheld


def _rewrite(path: Path, clear: Callable[[str], str]) -> str | None:
    """The new text, if it is another."""
    text = xla_dump.read_fresh(path)
    if (cleared := clear(text)) == text:
        return None
    _replace(path, cleared)
    return cleared


def _replace(path: Path, text: str) -> None:
    """It keeps its time, by which a warning finds its pass."""
    status = path.stat()
    path.write_text(text, encoding="utf-8")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
