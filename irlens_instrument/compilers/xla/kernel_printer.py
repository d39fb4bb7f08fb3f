"""Printing the module of a Pallas kernel with jaxlib. Checked on jaxlib 0.6.2 to 0.12.2.

The adapter calls `printed`. For a dump, `pallas.py` runs this file as a script, since MLIR may abort on damaged
bytecode. It starts no backend, and changes no context but its own.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any

_EXTENSIONS = {"triton": "_triton_ext", "mosaic-gpu": "_mosaic_gpu_ext", "mosaic": "_tpu_ext"}
_DESERIALIZERS = {"mosaic-gpu": "mosaic_gpu-serde", "mosaic": "mosaic-serde"}
_LIBRARIES = "jaxlib.mlir._mlir_libs"


def printed(compiler: str, code: bytes, locations: bytes, most_elements: int | None) -> str:
    """With its locations. A constant of more than `most_elements` is left out."""
    ir = import_module("jaxlib.mlir.ir")
    try:
        module = _in_own_syntax(compiler, code, locations, _context(ir))
    except ir.MLIRError:
        if compiler not in _DESERIALIZERS:
            raise
        # What another release of Mosaic wrote can still be read with no dialect, in the generic form.
        module = _parsed(code, locations, _context(ir))
    options = {"enable_debug_info": True, "large_elements_limit": most_elements}
    text: bytes = module.operation.get_asm(binary=True, **options)
    return text.decode(errors="replace")


def _context(ir: Any) -> Any:
    context = ir.Context()
    context.enable_multithreading(False)
    context.allow_unregistered_dialects = True
    return context


def _in_own_syntax(compiler: str, code: bytes, locations: bytes, context: Any) -> Any:
    ir = import_module("jaxlib.mlir.ir")
    upstream = "_jax_mlir_ext" if find_spec(f"{_LIBRARIES}._jax_mlir_ext") else "register_jax_dialects"
    dialects = ir.DialectRegistry()
    import_module(f"{_LIBRARIES}.{upstream}").register_dialects(dialects)
    context.append_dialect_registry(dialects)
    context.load_all_available_dialects()
    import_module(f"{_LIBRARIES}.{_EXTENSIONS[compiler]}").register_dialect(context)
    module = _parsed(code, locations, context)
    if name := _DESERIALIZERS.get(compiler):
        # Mosaic gives each op a versioned name, under which it has only the generic form.
        manager = import_module("jaxlib.mlir.passmanager").PassManager
        manager.parse(f"builtin.module({name}{{serialize=false}})", context).run(module.operation)
    return module


def _parsed(code: bytes, locations: bytes, context: Any) -> Any:
    ir = import_module("jaxlib.mlir.ir")
    module = ir.Module.parse(code, context)
    if locations:
        # An older jaxlib cannot set a location, and a newer one may list them in another way.
        with suppress(AttributeError, ValueError, ir.MLIRError):
            listed = _listed(ir.Module.parse(locations, context))
            for owner, location in list(zip(_located(module.operation), listed, strict=True)):
                if isinstance(owner, ir.Operation):
                    owner.location = location
                else:
                    owner.set_location(location)
    return module


def _listed(holder: Any) -> list[Any]:
    """Its one attribute has the locations, in the order of the text. Python can get at them only as those of ops."""
    aliases, _, rest = holder.operation.get_asm().partition("module attributes {tpu.locs = [")
    ops = (f'"irlens.at"() : () -> () loc({alias})\n' for alias in rest.partition("]")[0].split(", "))
    module = type(holder).parse(aliases + "".join(ops), holder.context)
    return [op.location for op in module.body.operations]


def _located(operation: Any) -> Iterator[Any]:
    yield operation
    for region in operation.regions:
        for block in region.blocks:
            yield from block.arguments
            for inner in block.operations:
                yield from _located(inner.operation)


def main() -> None:
    compiler, size, given = sys.argv[1], int(sys.argv[2]), sys.stdin.buffer.read()
    try:
        sys.stdout.buffer.write(printed(compiler, given[:size], given[size:], None).encode())
    except ImportError:
        sys.exit("it lacks this kernel's dialect")
    except Exception as error:
        sys.exit(" ".join(str(error).split()))


if __name__ == "__main__":
    main()
