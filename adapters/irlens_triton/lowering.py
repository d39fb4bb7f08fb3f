"""Recording a kernel that came from a cache, by lowering the IR that it holds once more.

The frontend does not run, so nothing of the program's is read again. The program keeps the kernel that it had, and
no cache is written.
"""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from irlens_triton import internals
from irlens_triton.session import Session

_CODE = ("ptx", "amdgcn", "cubin")


def obstacle(kernel: Any) -> str | None:
    """Why lowering it again would not show how this kernel was made."""
    if internals.first_ir(kernel) is None:
        return "it does not hold its frontend's IR"
    if internals.is_overridden(kernel):
        return "a file may have overridden one of its stages"
    if changed := internals.changed_variables(kernel):
        return f"{changed[0]} has changed since it was compiled"
    return None


def lower_again(session: Session, kernel: Any, options: dict[str, Any]) -> None:
    """The hooks record it as they do any compile. `options` are those that the kernel was asked for with."""
    session.is_repetition = True
    text = internals.first_ir(kernel) or ""
    backend, stages, metadata = internals.stages_of(kernel, options)
    if not session.begin(text):
        return
    with tempfile.TemporaryDirectory(prefix="irlens-") as directory:
        path = Path(directory, "kernel.mlir")
        path.write_text(text)
        module, _context = internals.parse(path, backend)
    made = {}
    for name, stage in stages.items():
        if session.writer.stopped:
            return
        # The binary is not recorded, and only ptxas has a log that is.
        if name == "hsaco":
            break
        made[name] = module = stage(module, metadata)
    code = next((name for name in _CODE if name in made and name in kernel.asm), None)
    if code and made[code] != kernel.asm[code]:
        session.writer.stop(f"lowering the cached kernel again gave other {code} than the program runs")
