"""Assembling one kernel of a dump's PTX, and reading the binary back as SASS.

Of the dump, only the kernel's name and its architecture reach a command. Both are single words.
"""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from irlens_instrument.compilers.assemblers import toolkit
from irlens_instrument.compilers.assemblers.ptxas import Entry


class Built(NamedTuple):
    """What a tool of this machine made of a dump's code."""

    output: bytes
    log: str
    tool: str
    version: str | None

    @property
    def maker(self) -> str:
        return f"{self.tool} {self.version or ''}".strip()


def assembled(ptx: str, entry: Entry) -> Built:
    if entry.architecture is None:
        raise toolkit.Unavailable("the PTX names no architecture")
    arguments = ["-v", f"--gpu-name={entry.architecture}", f"--entry={entry.name}", "-o", "kernel.cubin", "kernel.ptx"]
    arguments += ["-lineinfo"] if ".loc" in ptx else []
    with tempfile.TemporaryDirectory(prefix="irlens-") as scratch:
        Path(scratch, "kernel.ptx").write_text(ptx, encoding="utf-8", errors="replace")
        program, log = toolkit.run_any("ptxas", arguments, scratch)
        return Built(Path(scratch, "kernel.cubin").read_bytes(), log, "ptxas", toolkit.version(program, scratch))


def disassembled(cubin: bytes, *, with_ptx_lines: bool = False) -> str:
    arguments = ["--print-code", *(["--print-line-info-ptx"] if with_ptx_lines else []), "kernel.cubin"]
    with tempfile.TemporaryDirectory(prefix="irlens-") as scratch:
        Path(scratch, "kernel.cubin").write_bytes(cubin)
        _, sass = toolkit.run_any("nvdisasm", arguments, scratch)
    return re.sub(r"\n{3,}", "\n\n", sass).strip("\n") + "\n"
