"""The types of a manifest's fields, at every depth, so that no analysis has to doubt them."""

from __future__ import annotations

import json
from typing import Any, NamedTuple


class _Table(NamedTuple):
    """An object with any keys."""

    values: Any


# A shape is the types that a value may have, a list of one shape, a `_Table`, or the shapes of an object's fields.
# A field may be null or absent, and one that is not listed may be anything, since a later version may add it.
_TEXT, _INTEGER, _NUMBER, _FLAG, _OBJECT = (str,), (int,), (float, int), (bool,), (dict,)
_SCALAR = (str, int, float, bool, type(None))

_ARGUMENT = {
    **dict.fromkeys(("name", "ir_name", "dtype", "sharding"), _TEXT),
    **dict.fromkeys(("weak_type", "donated"), _FLAG),
    "shape": [(int, str, type(None))],
}
_SIGNATURE = {
    "arguments": [_ARGUMENT],
    **dict.fromkeys(("function", "wrapper"), _TEXT),
    "definition": _SCALAR,
    "object": _INTEGER,
    "devices": [(int, type(None))],
    **dict.fromkeys(("static", "static_objects", "fields"), _OBJECT),
    **dict.fromkeys(("layouts", "structure"), _Table(_TEXT)),
}
_PASS = {
    **dict.fromkeys(("id", "parent", "name", "pipeline", "follows", "branch", "kind", "stage"), _TEXT),
    **dict.fromkeys(("input", "output", "log"), _TEXT),
    "seconds": _NUMBER,
}
_MEASUREMENT = {**dict.fromkeys(("id", "key", "error"), _TEXT), "config": _OBJECT, "seconds": _NUMBER, "chosen": _FLAG}
_MANIFEST = {
    **dict.fromkeys(("format", "process"), _INTEGER),
    **dict.fromkeys(("irlens", "name", "label", "compiler", "status", "error", "level"), _TEXT),
    **dict.fromkeys(("target", "frontend", "site"), _TEXT),
    **dict.fromkeys(("lists_no_ops", "cache_bypassed"), _FLAG),
    **dict.fromkeys(("seconds", "codegen_seconds", "assembler_seconds"), _NUMBER),
    **dict.fromkeys(("options", "config"), _OBJECT),
    **dict.fromkeys(("versions", "environment"), _Table(_SCALAR)),
    **dict.fromkeys(("sources", "languages", "roles"), _Table(_TEXT)),
    **{key: [_TEXT] for key in ("device_flags", "device_includes", "code", "warnings", "notes")},
    "source_digests": _Table((str, type(None))),
    "signature": _SIGNATURE,
    "grid": [_INTEGER],
    "reproducer": {"adapter": _TEXT, "files": [_TEXT]},
    "replay_of": {"path": _TEXT, "flags": _Table(_SCALAR), "versions": _Table(_SCALAR)},
    "trial": {"key": _TEXT, "switches": _OBJECT, "workarounds": [_TEXT]},
    "parent": dict.fromkeys(("directory", "name", "op"), _TEXT),
    "tuning": [_MEASUREMENT],
    **{key: [dict.fromkeys(("reason", "source", "advice"), _TEXT)] for key in ("breaks", "guards")},
    "passes": [_PASS],
}
_NAMES = {
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


def wrong_type(fields: object) -> str | None:
    """A phrase on the first field of a manifest that has one."""
    found = _wrong(fields, _MANIFEST)
    if found is None:
        return None
    path, problem = found
    return f"`{path.removeprefix('.')}` {problem}" if path else f"it {problem}"


def _wrong(value: Any, shape: Any) -> tuple[str, str] | None:
    """The path to the first wrong value, and what is wrong with it."""
    types = shape if type(shape) is tuple else (list,) if type(shape) is list else _OBJECT
    if type(value) not in types:
        actual = _NAMES[type(value)] if isinstance(value, str | list | dict) else json.dumps(value)
        return "", f"should be {_NAMES[types[0]]}, not {actual}"
    if isinstance(shape, list):
        for index, item in enumerate(value):
            if found := _wrong(item, shape[0]):
                return f"[{index}]{found[0]}", found[1]
    elif isinstance(shape, _Table):
        for key, item in value.items():
            if found := _wrong(item, shape.values):
                return f".{key}{found[0]}", found[1]
    elif isinstance(shape, dict):
        for key, item in value.items():
            if item is not None and key in shape and (found := _wrong(item, shape[key])):
                return f".{key}{found[0]}", found[1]
    return None
