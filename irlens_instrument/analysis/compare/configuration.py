"""The options, versions and variables in which compiles differ."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile


def differing_settings(compiles: Sequence[Compile]) -> Iterator[tuple[str, Sequence[str | None]]]:
    """Each key with its value in each compile. What a dump does not record is no difference."""
    for read in (_options, _platform, _raw_target):
        tables = [read(compile) for compile in compiles]
        known = [table for table in tables if table is not None]
        for key in sorted({key for table in known for key in table}):
            # A compile that was killed may not have got as far as to record a setting.
            pairs = zip(tables, compiles, strict=True)
            values = {own.get(key) for own, each in pairs if own is not None and (key in own or not each.is_cut_short)}
            if len(values) > 1:
                yield key, tuple(table.get(key) if table else None for table in tables)


def _options(compile: Compile) -> Mapping[str, str] | None:
    options = compile.configuration.options
    return options and {key: value for key, value in options.items() if _matters(key, compile)}


def _platform(compile: Compile) -> Mapping[str, str] | None:
    """Only irlens's own recordings hold this."""
    if not compile.configuration.versions:
        return None
    settings = {
        key: " ".join(word for word in value.split() if _matters(word, compile))
        for key, value in compile.configuration.platform.items()
    }
    return {key: value for key, value in settings.items() if value}


def _raw_target(compile: Compile) -> Mapping[str, str] | None:
    """A raw dump names its target in other words than a recording does."""
    configuration = compile.configuration
    return {"target": configuration.target} if configuration.target and not configuration.versions else None


def _matters(setting: str, compile: Compile) -> bool:
    return not re.search(compiler_of(compile).options.incidental, setting)
