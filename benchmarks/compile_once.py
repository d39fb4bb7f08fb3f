"""Compile one workload, and print the seconds that it took, to the end of the recording's block.

Usage: compile_once.py WORKLOAD OBSERVER [DIR]
WORKLOAD: scan:4, unrolled:12, relax:16, tilelang:3, triton:90 or torch:2
OBSERVER: none; all, timed, changed or final (irlens); `.+` or `.*` (XLA's own dump); DumpIR (TVM's);
          MLIR_ENABLE_DUMP (Triton's, to stderr) or MLIR_DUMP_PATH (the same, to a file)
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path

sys.path.append(str(Path(__file__).parent / "workloads"))


def prepare(workload: str, size: int, observer: str, directory: str) -> Callable[[], object]:
    """Does all that comes before the compile."""
    if workload == "triton":
        os.environ["TRITON_CACHE_DIR"] = os.path.abspath("cache")
        if observer.startswith("MLIR_"):
            os.environ["MLIR_ENABLE_DUMP"] = "1"
        if observer == "MLIR_DUMP_PATH":
            os.environ[observer] = f"{directory}.log"
        matmul = import_module("triton_matmul")
        return lambda: matmul.build(f"sm_{size}")
    if workload == "tilelang":
        gemm = import_module("tilelang_gemm")
        function, target = gemm.kernel(size), gemm.tvm.target.Target({"kind": "cuda", "arch": "sm_80"})

        def lower() -> None:
            with target:
                gemm.tilelang.lower(function, target=target)

        return lower
    if workload == "torch":
        # Without its caches of graphs, and with that of C++: the compiler's time is then all in Python.
        os.environ |= {"TORCHINDUCTOR_FX_GRAPH_CACHE": "0", "TORCHINDUCTOR_AUTOGRAD_CACHE": "0"}
        import_module("torch._inductor.compile_fx")

        def train() -> None:
            sys.argv[1:] = [str(size)]
            import_module("torch_gpt")

        return train
    if workload == "relax":
        mlp = import_module("tvm_relax_mlp")
        module, _ = mlp.Mlp(size).export_tvm({"forward": {"x": mlp.nn.spec.Tensor((4, 64), "float32")}})

        def build() -> None:
            instruments = [mlp.tvm.ir.instrument.DumpIR(directory)] if observer == "DumpIR" else []
            with mlp.tvm.transform.PassContext(instruments=instruments):
                mlp.tvm.compile(module, target="llvm")

        return build
    transformer = import_module("jax_transformer")
    transformer.jax.config.update("jax_num_cpu_devices", 8)
    lowered = transformer.lower(workload, size, transformer.jax.devices("cpu"))
    options = {"xla_dump_to": directory, "xla_dump_hlo_pass_re": observer} if observer in (".+", ".*") else None
    return lambda: lowered.compile(options)


def main() -> None:
    workload, _, size = sys.argv[1].partition(":")
    observer, directory = sys.argv[2], sys.argv[3] if len(sys.argv) > 3 else "dump"
    compile = prepare(workload, int(size), observer, directory)
    start = time.perf_counter()
    block: AbstractContextManager[object] = nullcontext()
    if observer in ("all", "timed", "changed", "final"):
        block = import_module("irlens").trace(directory, level=observer)
    with block:
        compile()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
