"""The private interfaces of JAX that the live rewrite needs. Checked on jax 0.10.2 and 0.12.1."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from irlens_instrument.record.patching import patched

# Imports are local, so that a JAX which has moved one of these gives a warning and not an ImportError.


def around_lowered(around: Callable[..., Any]) -> AbstractContextManager[None]:
    """The constructor of what every lowering ends in. That object's `compile` keeps the executable."""
    from jax._src.interpreters import pxla

    return patched(pxla.MeshComputation, "__init__", around, parameters=("self", "name", "hlo"))


def with_frontend_attribute(module: Any, key: str, value: str) -> Any:
    """A copy of a StableHLO module. XLA carries the attribute along, and JAX's persistent cache hashes it."""
    from jaxlib.mlir import ir

    with module.context, ir.Location.unknown():
        copy = ir.Module.create()
        for operation in module.body.operations:
            operation.operation.clone(ir.InsertionPoint(copy.body))
        attributes = module.operation.attributes
        for name in attributes:
            copy.operation.attributes[name] = attributes[name]
        known = attributes["mhlo.frontend_attributes"] if "mhlo.frontend_attributes" in attributes else ()  # noqa: SIM401
        entries = {each.name: each.attr for each in known} | {key: ir.StringAttr.get(value)}
        copy.operation.attributes["mhlo.frontend_attributes"] = ir.DictAttr.get(entries)
    return copy


def hlo_text(proto: bytes, *, constants: bool) -> str:
    from jaxlib import _hlo

    options = _hlo.HloPrintOptions()
    options.print_large_constants = constants
    return str(_hlo.HloModule.from_serialized_hlo_module_proto(proto).to_string(options))


def hlo_proto(text: str) -> bytes:
    from jaxlib import _hlo

    return bytes(_hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto())
