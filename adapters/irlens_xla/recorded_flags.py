"""The flags of a recorded compile, by name, without those that a dump cannot be trusted with.

The serialized options hold every flag with the defaults of the release that recorded them. Only names let another
release use its own defaults, and tell a flag that names a file or a program from one that does not.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from irlens.plugin import xla_dump

EXTRA_OPTIONS = "xla_backend_extra_options"
"""A map, which only `XLA_FLAGS` can set. XLA hands the keys that do not start with `xla_` to LLVM."""

_FLAG = re.compile(r'^(xla_\w++):? (?:\{\n\s*+key: "(.*)"\n\s*+value: "(.*)"|(.*))$', re.MULTILINE)
_INCIDENTAL = re.compile(r"dump|cache|cuda_data_dir|device_count")
_PLACE = re.compile(r"_(?:to|from|dir|directory|file|files|path|prefix)$")
_PLAIN = re.compile(r"(?:[\w,:=+-]|(?<=\d)\.(?=\d))*", re.ASCII)


class Flags(NamedTuple):
    kept: dict[str, Any]
    extra_options: list[str]
    refused: list[str]


def in_force(asked: Mapping[str, Any], report: str | None) -> Mapping[str, Any]:
    """`report` is XLA's own list of the flags that were not at their default.

    It beats what was `asked`, since `XLA_FLAGS` can be set too late to count. But it cannot show an empty list.
    """
    return asked if report is None else {name: "" for name, value in asked.items() if value == ""} | _parse(report)


def harmless(recorded: Mapping[str, Any]) -> Flags:
    flags = {name: value for name, value in recorded.items() if not _INCIDENTAL.search(name)}
    extras = [each for each in str(flags.pop(EXTRA_OPTIONS, "")).split(",") if each]
    own = [each for each in extras if each.startswith("xla_") and _PLAIN.fullmatch(each)]
    kept = {name: typed(value) for name, value in flags.items() if _is_harmless(name, value)}
    refused = [*(flags.keys() - kept.keys()), *(f"{EXTRA_OPTIONS}={each}" for each in extras if each not in own)]
    return Flags(kept, own, sorted(refused))


def typed(value: Any) -> Any:
    """XLA reads a number from text, but a boolean only in Python's spelling."""
    return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value


def _parse(report: str) -> dict[str, str]:
    repeated: dict[str, list[str]] = {}
    for name, key, value, plain in _FLAG.findall(report):
        repeated.setdefault(name, []).append("=".join(filter(None, [key, value])) or plain.strip('"'))
    return {name: ",".join(values) for name, values in repeated.items()}


def _is_harmless(name: str, value: Any) -> bool:
    """Should an unknown flag take its plain value for a file, that is in the replay's own working directory."""
    if name in xla_dump.PASS_LISTS or isinstance(value, bool):
        return isinstance(value, str | bool)
    return isinstance(value, str | int | float) and not _PLACE.search(name) and bool(_PLAIN.fullmatch(str(value)))
