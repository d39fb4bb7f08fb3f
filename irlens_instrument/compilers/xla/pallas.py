"""The IR of the Pallas kernel that a custom call holds."""

from __future__ import annotations

import sys
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from irlens_instrument.compilers.xla.kernel_calls import KernelCall, kernel_calls, without_code
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.ir.mlir.language import MLIR
from irlens_instrument.phrases import shortened

_MOST_SECONDS = 60


class KernelIR(NamedTuple):
    snapshot: Snapshot
    grid: tuple[int, ...] | None


def kernel_ir(compile: Compile, instruction: str) -> KernelIR | None:
    """The first IR of the kernel that an instruction of the final HLO calls, if it was recorded. It needs no jaxlib."""
    final = next((step.after for step in reversed(compile.passes) if step.after), compile.frontend)
    call = _calls_in(final).get(instruction.removeprefix("%"))
    if call is None or call.artifact not in compile.artifacts:
        return None
    snapshot = _snapshot(compile.artifacts[call.artifact])
    return KernelIR(snapshot, call.grid(snapshot.text()))


def kernel_text(compile: Compile, op: str) -> str | None:
    """The text of an op as a comment, and then its kernel. If that was not recorded, it takes jaxlib."""
    call = next(kernel_calls(op), None)
    if call is None:
        return None
    recorded = compile.artifacts.get(call.artifact)
    ir = _snapshot(recorded).text() if recorded else _printed(call, compile)
    return f"// {without_code(op).strip()}\n{ir}"


@lru_cache(maxsize=2)
def _calls_in(snapshot: Snapshot) -> dict[str, KernelCall]:
    return {call.op: call for call in kernel_calls(snapshot.text())}


@lru_cache(maxsize=256)
def _snapshot(path: Path) -> Snapshot:
    """One for all the calls of a kernel, which so is parsed once."""
    return Snapshot(str(path), path, language=MLIR)


def _printed(call: KernelCall, compile: Compile) -> str:
    import subprocess

    version = compile.configuration.versions.get("jaxlib")
    install = f"`pip install jaxlib=={version}`" if version else "`pip install jaxlib`, in the release that wrote it"
    subject = f"{compile.path}: %{call.op} holds a Pallas kernel as bytecode"
    advice = f"Run {install}, or record the program again with `irlens run`."
    if find_spec("jaxlib") is None:
        raise InputError(f"{subject}, and printing that needs jaxlib. {advice}")
    script, given = str(Path(__file__).with_name("kernel_printer.py")), call.code + call.locations
    command = [sys.executable, "-P", script, call.compiler, str(len(call.code))]
    try:
        printer = subprocess.run(command, input=given, capture_output=True, timeout=_MOST_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        reason = f"it took more than {_MOST_SECONDS} seconds"
    else:
        if printer.returncode == 0:
            return printer.stdout.decode(errors="replace")
        complaint = printer.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        reason = shortened(complaint.rstrip("."), 200) if printer.returncode == 1 else "it crashed"
    raise InputError(f"{subject}, which the installed jaxlib cannot read: {reason}. {advice}")
