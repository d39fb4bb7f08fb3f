"""From an op of the schedule to the code that runs it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from irlens_instrument.compilers.torch.program import Program
from irlens_instrument.compilers.torch.wrapper import CPP, TRITON, definitions
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.dumps.text import read_text
from irlens_instrument.ir.choices import Config
from irlens_instrument.ir.fx.graphs import BACKWARD, FORWARD
from irlens_instrument.ir.fx.ops import EXTERN, SUM, KernelOp, NodeOp
from irlens_instrument.ir.launches import Launch, Runner

_INCIDENTAL = re.compile(r"(?m)^ *+#(?!include|pragma).*\n|\bindex=\d++|(?<=cuda)[:(]\d++|(?<=device\()\d++|"
                         r"(?<=Guard\()\d++|(?<=stream)\(?\d++|(?<=#include \")[^\"]*+")  # fmt: skip


def files_of(half: str, code: str, program: Program | None) -> dict[str, str]:
    """Inductor's own file, and its C++ kernels, in which each function has the name of its op."""
    kernels = program.kernels.items() if program else ()
    sources = [
        re.sub(r'(extern "C"\s++void)\s++kernel\b', rf"\1 {name}", own.source)
        for name, own in kernels
        if own.kind == CPP
    ]
    return {f"{half}.py": code} | ({f"{half}.cc": "".join(sources)} if sources else {})


def normalize(code: str) -> str:
    """Without its comments, which have the paths of the cache, and without the number of the rank's GPU."""
    return _INCIDENTAL.sub("", code)


def kernel_text(compile: Compile, op: str) -> str | None:
    """A Triton kernel's source. `op` is the line of the schedule."""
    found = re.match(rf"kernel (\w++)\S*+ = {TRITON}\[(\w++)\]", op)
    files = (f"{half}.py" for half in (FORWARD, BACKWARD)[bool(found and found[1] != found[2]) :])
    for path in filter(None, map(compile.artifacts.get, files if found else ())):
        if found and (definition := definitions(read_text(path)).get(found[2])):
            return f"# {op}\n{definition.source.strip()}\n"
    return None


class TorchRunners:
    def __init__(self, compile: Compile, final: Snapshot) -> None:
        self._ops = module_of(final).ops

    def of(self, line: int) -> Runner | None:
        op = self._ops.at(line)
        kernel = (op.kernel or op) if isinstance(op, NodeOp) else None
        if not isinstance(kernel, KernelOp) or kernel.role == "free":
            return None
        first = re.sub(r"\.\d++$", "", kernel.name)
        if kernel.opcode == CPP:
            return Runner(kernel.name, Config("C++"), [Launch(first)])
        if kernel.opcode in (EXTERN, SUM):
            return Runner(kernel.name, library=Config("ATen", kernel.syntax.target))
        if kernel.opcode == TRITON:
            return Runner(kernel.name, Config("Triton"), [Launch(first)], child=first)
        return Runner(kernel.name, unknown_because=f"irlens does not read the code of a {kernel.opcode} kernel")

    def launches(self) -> Mapping[str, Sequence[Launch]]:
        runners = (self.of(op.line) for op in self._ops if isinstance(op, KernelOp) and op.kernel is None)
        return {runner.op: runner.launches for runner in runners if runner and runner.launches}
