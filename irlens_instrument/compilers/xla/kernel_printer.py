"""Printing the module of a Pallas kernel with jaxlib. Checked on jaxlib 0.6.2 to 0.12.2.

The adapter calls `printed`. For a dump, `pallas.py` runs this file as a script, since MLIR may abort on damaged
bytecode. It starts no backend, and changes no context but its own.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

_EXTENSIONS = {"triton": "_triton_ext", "mosaic-gpu": "_mosaic_gpu_ext", "mosaic": "_tpu_ext"}
_DESERIALIZERS = {"mosaic-gpu": "mosaic_gpu-serde", "mosaic": "mosaic-serde"}
_LIBRARIES = "jaxlib.mlir._mlir_libs"


def printed(compiler: str, code: bytes, most_elements: int | None) -> str:
    """With its locations. A constant of more than `most_elements` is left out."""
    ir = import_module("jaxlib.mlir.ir")
    try:
        module = _in_own_syntax(compiler, code, _context(ir))
    except ir.MLIRError:
        if compiler not in _DESERIALIZERS:
            raise
        # What another release of Mosaic wrote can still be read with no dialect, in the generic form.
        module = ir.Module.parse(code, _context(ir))
    options = {"enable_debug_info": True, "large_elements_limit": most_elements}
    text: bytes = module.operation.get_asm(binary=True, **options)
    return text.decode(errors="replace")


def _context(ir: Any) -> Any:
    context = ir.Context()
    context.enable_multithreading(False)
    context.allow_unregistered_dialects = True
    return context


def _in_own_syntax(compiler: str, code: bytes, context: Any) -> Any:
    ir = import_module("jaxlib.mlir.ir")
    upstream = "_jax_mlir_ext" if find_spec(f"{_LIBRARIES}._jax_mlir_ext") else "register_jax_dialects"
    dialects = ir.DialectRegistry()
    import_module(f"{_LIBRARIES}.{upstream}").register_dialects(dialects)
    context.append_dialect_registry(dialects)
    context.load_all_available_dialects()
    import_module(f"{_LIBRARIES}.{_EXTENSIONS[compiler]}").register_dialect(context)
    module = ir.Module.parse(code, context)
    if name := _DESERIALIZERS.get(compiler):
        # Mosaic gives each op a versioned name, under which it has only the generic form.
        manager = import_module("jaxlib.mlir.passmanager").PassManager
        manager.parse(f"builtin.module({name}{{serialize=false}})", context).run(module.operation)
    return module


def main() -> None:
    try:
        sys.stdout.buffer.write(printed(sys.argv[1], sys.stdin.buffer.read(), None).encode())
    except ImportError:
        sys.exit("it lacks this kernel's dialect")
    except Exception as error:
        sys.exit(" ".join(str(error).split()))


if __name__ == "__main__":
    main()
