"""Spelling out what TVM's printer hides behind `metadata[...]`: layouts, constants and long strings.

Asking the printer for it, with `show_meta`, can crash the process. So the module is walked in the order in
which it is printed, and the objects found are matched to the references in the text.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import Any

from irlens_tvm.internals import address, ffi, fields, tvm, type_key

_REFERENCE = re.compile(r'metadata\["([^"\n]+)"\]\[(\d+)\]')
_PRINTED_LAST = ("body", "then_case", "else_case")
# Nothing below these is hidden, and they are most of a module.
_NEVER_HIDDEN = {"span", "struct_info", "struct_info_", "ty", "checked_type_", "op", "dtype", "source_map"}
_NEVER_HIDDEN |= {"indices", "condition", "predicate", "extent", "min", "reads", "writes", "buffer", "buffer_map"}


class HiddenValues:
    def __init__(self) -> None:
        self._described: dict[int, tuple[Any, str]] = {}
        """By address. Holding the object keeps its address from being used again."""
        self._texts: dict[int, tuple[Any, list[Any]]] = {}
        """The hidden strings of each assertion's message, likewise."""

    def comments(self, mod: Any, text: str) -> str:
        """A comment for each `metadata[...]` in `text`, which is `mod` as printed."""
        references: dict[str, dict[int, None]] = {}
        for key, index in _REFERENCE.findall(text):
            references.setdefault(key, {})[int(index)] = None
        if not references:
            return ""
        found: dict[str, dict[int, Any]] = {key: {} for key in references}
        for node in self._walk(_in_printed_order(mod, text), found):
            found[type_key(node)].setdefault(address(node), node)
        described = {
            at: self._described.get(at) or (node, _describe(node))
            for nodes in found.values()
            for at, node in nodes.items()
        }
        self._described = described or self._described
        lines: list[str] = []
        for key, indices in references.items():
            values = [described[at][1] for at in found[key]]
            if len(values) == len(indices):
                lines += (
                    f'# metadata["{key}"][{i}] = {value}\n' for i, value in sorted(zip(indices, values, strict=True))
                )
            else:
                # It is not certain which is which, but a change in any of them still shows.
                lines += (f"# hidden {key}: {value}\n" for value in values)
        return "".join(lines)

    def _walk(self, roots: list[Any], wanted: Collection[str]) -> Iterator[Any]:
        texts, self._texts = self._texts, {}
        pending = roots[::-1]
        while pending:
            node = pending.pop()
            kind: Any = type(node)
            key, getters = _plan(kind)
            if key in wanted:
                yield from [node] if _is_hidden(node) else ()
            elif key.endswith(".AssertStmt") and (parts := getattr(node, "message_parts", None)) is not None:
                # Most of a lowered module is such checks, and their messages stay from pass to pass.
                known = texts.get(address(parts)) or (parts, [each for each in parts if _is_hidden(each)])
                self._texts[address(parts)] = known
                yield from (each for each in known[1] if type_key(each) in wanted)
            elif getters:
                pending += [get(node) for get in getters]
            elif isinstance(node, ffi.Array):
                pending += reversed(list(node))
            elif isinstance(node, ffi.Map):
                # The printer sorts a map only if its keys are strings.
                items = sorted(node.items(), key=lambda item: item[0] if isinstance(item[0], str) else "")
                pending += (value for _, value in reversed(items))


def _in_printed_order(mod: Any, text: str) -> list[Any]:
    if not isinstance(mod, tvm.IRModule):
        return [mod]
    order = {name: position for position, name in enumerate(re.findall(r"^    def (\w+)", text, re.MULTILINE))}
    functions = sorted(mod.functions.items(), key=lambda item: order.get(item[0].name_hint, len(order)))
    return [mod.attrs, *(function for _, function in functions)]


@cache
def _plan(kind: Any) -> tuple[str, list[Callable[[Any], Any]]]:
    """A class's type key, and the getters of the fields worth visiting, from the last printed to the first."""
    if issubclass(kind, str) or not hasattr(kind, "__tvm_ffi_type_info__"):
        return "", []
    named = [(name, field.getter) for name, field in fields(kind).items() if name not in _NEVER_HIDDEN]
    named.sort(key=lambda item: (item[0] in _PRINTED_LAST, item[0] != "attrs"))
    return type_key(kind), [getter for _, getter in reversed(named)]


def _is_hidden(node: Any) -> bool:
    """Strings of one line, and constants that are scalars or types, are printed in place."""
    if type_key(node).endswith("StringImm"):
        return "\n" in node.value
    return not type_key(node).endswith(("Const", "Constant")) or "metadata[" in str(node)


def _tensor(node: Any) -> Any:
    candidates = (node, *(field.getter(node) for field in fields(node).values()))
    return next((each for each in candidates if isinstance(each, ffi.Tensor)), None)


def _describe(node: Any) -> str:
    if type_key(node).endswith("StringImm"):
        return repr(str(node.value))
    if (tensor := _tensor(node)) is not None:
        digest = hashlib.sha256(tensor.numpy().tobytes()).hexdigest()[:32]
        return f"constant {tuple(map(int, tensor.shape))} {tensor.dtype} sha256={digest}"
    text = " ".join(repr(node).split())
    if "metadata[" in text or re.search(r"0x[0-9a-f]{6}", text):
        try:
            return f"{type_key(node)} hash={ffi.structural_hash(node) & (1 << 64) - 1:016x}"
        except Exception:  # Such as a compiled module, which has no structure to hash.
            return type_key(node)
    return text
